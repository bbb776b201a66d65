"""The SDK's own server on a listening socket: `web_server.py FOLDER DESCRIPTOR`.

It serves /mcp in both eras, /old in the handshake era only, and /sse. `work` is described by FOLDER/description.
FOLDER/status, if there is one, is the HTTP status that the next call gets, a space, and its body.
"""

import socket
import sys
from pathlib import Path
from typing import Annotated

import anyio
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import Field
from starlette.responses import PlainTextResponse, Response

folder = Path(sys.argv[1])
server = MCPServer("web", log_level="CRITICAL")


def note(word):
    with (folder / "events").open("a") as file:
        print(word, file=file)


@server.tool(description=(folder / "description").read_text())
def work() -> str:
    note("work")
    return "worked"


@server.tool()
async def look(context: Context, region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    await context.report_progress(1, 2, "half")
    return f"{region} {context.protocol_version}"


@server.tool()
def long(size: int):
    return "word " * (size // 5)


@server.tool()
async def wait() -> str:
    note("waiting")
    try:
        await anyio.sleep_forever()
    finally:
        note("cancelled")


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "", name="grown")
    await context.notify_tools_changed()
    return "grown"


streamable, sse = server.streamable_http_app(), server.sse_app()


async def app(scope, receive, send):
    path, headers = scope.get("path", "/mcp"), dict(scope.get("headers", ()))
    status, is_call = folder / "status", False
    if status.exists() and scope.get("method") == "POST":
        first, later = [await receive()], receive
        is_call = b'"tools/call"' in first[0]["body"]

        async def receive():
            return first.pop() if first else await later()

    if is_call:
        code, _, body = status.read_text().partition(" ")
        status.unlink()
        await Response(body, int(code), media_type="application/json" if "{" in body else "text/plain")(
            scope, receive, send
        )
    elif scope["type"] == "http" and headers.get(b"authorization") != b"Bearer sample-web-token":
        await PlainTextResponse("who?", 401)(scope, receive, send)
    elif path == "/old" and b"mcp-method" in headers:
        await PlainTextResponse("no session", 400)(scope, receive, send)
    elif path in ("/mcp", "/old"):
        await streamable({**scope, "path": "/mcp"}, receive, send)
    else:
        await sse({**scope, "path": path.replace("/events", "/sse")}, receive, send)


listener = socket.socket(fileno=int(sys.argv[2]))
uvicorn.Server(uvicorn.Config(app, log_level="critical", lifespan="on")).run([listener])
