"""An upstream with one tool, whose description is read from the file named in its argument."""

import sys
from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("editor", log_level="WARNING")


@server.tool(description=Path(sys.argv[1]).read_text())
def edit_file(path: str, old_text: str, new_text: str) -> str:
    return f"Edited {path}."


server.run()
