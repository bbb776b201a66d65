"""A small MCP server on stdio, with a tool to read, to write and to run. Its notes live in memory, and it runs nothing.

Start it with `python -m doorward.simulator.notes`.
"""

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

TIERS = {"read_note": "read", "write_note": "write", "run_command": "exec"}
TARGETS = {"read_note": "title", "write_note": "title"}

_notes = {
    "welcome": "These are sample notes. Reading is free, writing asks the operator, and a command always does.",
    "deploy": "Staging database: mysql://app:sample-password@10.0.0.5:3306/notes\nRelease on Thursdays.",
}
_server = MCPServer("notes", version="1.0", log_level="WARNING")


@_server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
def read_note(title: str) -> str:
    """Read one note. To begin with there are `welcome` and `deploy`."""
    if title not in _notes:
        raise ToolError(f"There is no such note. There are: {', '.join(_notes)}.")
    return _notes[title]


@_server.tool(structured_output=False)
def write_note(title: str, text: str) -> str:
    """Make a note, or replace its text."""
    _notes[title] = text
    return f"Saved {title}."


@_server.tool(structured_output=False)
def run_command(command: str) -> str:
    """Run a command in a pretend shell over the notes: `ls`, `cat TITLE` or `rm TITLE`."""
    match command.split(maxsplit=1):
        case ["ls"]:
            return "\n".join(_notes)
        case ["cat", title]:
            return read_note(title)
        case ["rm", title]:
            read_note(title)
            del _notes[title]
            return f"Removed {title}."
    raise ToolError("This pretend shell knows only `ls`, `cat TITLE` and `rm TITLE`.")


if __name__ == "__main__":
    _server.run()
