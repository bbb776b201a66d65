"""In a process of its own, since the tests' own has loaded the whole SDK."""

import subprocess
import sys

SCRIPT = """
import sys
import doorward.daemon
from doorward.sources.upstream.connection.sign_in import asks_for_sign_in

assert not asks_for_sign_in(ValueError())
assert not {"cryptography", "mcp.server.mcpserver"} & sys.modules.keys()

from mcp import Client
from mcp.client import oauth
from mcp.server import MCPServer
from pydantic import BaseModel

assert asks_for_sign_in(oauth.AuthorizationRequiredError())
assert not hasattr(oauth, "no_such_name") and not BaseModel.model_config
"""


def test_the_daemon_loads_the_sdks_server_framework_and_oauth_only_when_they_are_used():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
