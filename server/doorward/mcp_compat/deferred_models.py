"""Imports the SDK so that each of its models is compiled at its first use. Import this before anything that uses it.

The SDK has over 500 models, and a daemon uses a few dozen. Compiling them all at the start takes 7 MB.
"""

from importlib import import_module

from pydantic import BaseModel

# A model copies this config when its class is made, and the SDK has no setting of its own for it.
BaseModel.model_config["defer_build"] = True
try:
    import_module("mcp")
finally:
    del BaseModel.model_config["defer_build"]
