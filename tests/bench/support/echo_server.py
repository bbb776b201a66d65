"""A stdio MCP server of both eras with three tools. It uses no SDK and no disk, so that it is never the bottleneck."""

import json
import os
import sys
from pathlib import Path

MODERN = "2026-07-28"
SERVER = {"name": "echo", "version": "1"}
CAPABILITIES = {"tools": {}}
CACHING = {"ttlMs": 3_600_000, "cacheScope": "public"}
FILE_SIZE = 64 << 10
# By name, the start of each module of Python's library that is large enough. Files differ tenfold in redaction's cost.
SOURCE_FILES = {
    path.name: path.read_text(encoding="utf-8")[:FILE_SIZE]
    for path in sorted(Path(os.__file__).parent.glob("*.py"))
    if path.stat().st_size >= FILE_SIZE
}


def tool(name, description, *arguments):
    properties = {argument: {"type": "string"} for argument in arguments}
    schema = {"type": "object", "properties": properties, "required": list(arguments)}
    return {"name": name, "description": description, "inputSchema": schema}


TOOLS = [
    tool("echo", "Gives its text back.", "text"),
    tool("read_file", "Gives 64 KiB of a module of Python's library.", "path"),
    tool("write_file", "Writes nothing.", "path", "content"),
]


def text_for(name, arguments):
    if name == "read_file":
        return SOURCE_FILES[arguments["path"].rpartition("/")[2]]
    if name == "write_file":
        return f"Wrote {arguments['path']}"
    return arguments["text"]


def result_of(method, params, is_modern):
    caching = CACHING if is_modern else {}
    match method:
        case "tools/call":
            text = text_for(params["name"], params["arguments"])
            return {"content": [{"type": "text", "text": text}], "isError": False}
        case "tools/list":
            return {"tools": TOOLS, **caching}
        case "initialize":
            return {"protocolVersion": params["protocolVersion"], "capabilities": CAPABILITIES, "serverInfo": SERVER}
        case "server/discover":
            meta = {"io.modelcontextprotocol/serverInfo": SERVER}
            return {"supportedVersions": [MODERN], "capabilities": CAPABILITIES, "_meta": meta, **caching}
        case "ping":
            return {}
    return None


def reply_to(request):
    params = request.get("params", {})
    is_modern = "io.modelcontextprotocol/protocolVersion" in params.get("_meta", ())
    if (result := result_of(request["method"], params, is_modern)) is None:
        outcome = {"error": {"code": -32601, "message": "Method not found"}}
    else:
        outcome = {"result": {"resultType": "complete", **result} if is_modern else result}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}) + "\n"


def main():
    begun = b""
    while chunk := os.read(0, 1 << 16):
        *lines, begun = (begun + chunk).split(b"\n")
        sys.stdout.write("".join(reply_to(message) for message in map(json.loads, lines) if "id" in message))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
