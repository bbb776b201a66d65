"""A stdio MCP server of both eras with one tool, `echo`. It uses no SDK, so that it is never the bottleneck."""

import json
import os
import sys

MODERN = "2026-07-28"
SERVER = {"name": "echo", "version": "1"}
CAPABILITIES = {"tools": {}}
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [{"name": "echo", "description": "Gives its text back.", "inputSchema": SCHEMA}]
CACHING = {"ttlMs": 3_600_000, "cacheScope": "public"}


def result_of(method, params, is_modern):
    caching = CACHING if is_modern else {}
    match method:
        case "tools/call":
            return {"content": [{"type": "text", "text": params["arguments"]["text"]}], "isError": False}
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
