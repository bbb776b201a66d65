"""Puts off loading the parts of the SDK that a usual daemon never needs, which saves it 17 MB.

Import this before anything that uses the SDK. Every name stays where it was, and is loaded at its first use.
"""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

from pydantic import BaseModel

# Importing any module of these packages would load the SDK's whole server framework, and `cryptography` with it.
_LAZY_PACKAGES = ("mcp", "mcp.server", "mcp.client", "mcp.client.oauth")
# These define over 500 models, of which a daemon uses a few dozen.
_MODULES_WITH_MODELS = ("mcp_types.methods", "mcp.server.lowlevel", "mcp.client.session")


def _add_lazy_package(name: str) -> None:
    """Its `__init__.py` runs at the first use of one of its names. `LazyLoader` would run it for any submodule too."""
    spec = find_spec(name)
    assert spec is not None
    package = sys.modules[name] = module_from_spec(spec)

    def load_and_get(attribute: str) -> Any:
        assert spec.loader is not None
        del vars(package)["__getattr__"]
        spec.loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = load_and_get
    if "." in name:
        parent, _, child = name.rpartition(".")
        setattr(sys.modules[parent], child, package)


def _import_without_compiling_models() -> None:
    """A model copies this config when its class is made. The SDK has no setting of its own for it."""
    BaseModel.model_config["defer_build"] = True
    try:
        for name in _MODULES_WITH_MODELS:
            import_module(name)
    finally:
        del BaseModel.model_config["defer_build"]


if "mcp" not in sys.modules:
    for _name in _LAZY_PACKAGES:
        _add_lazy_package(_name)
    _import_without_compiling_models()
