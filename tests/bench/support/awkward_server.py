"""A stdio MCP server with what the fairness benchmark needs: a recursive filter, a slow read, and many tools.

Its one argument is the number of further tools.
"""

import json
import sys
import threading

SLOW_SECONDS = 1
FILTER = {"$ref": "#/$defs/filter"}


def node(name, value):
    return {"type": "object", "properties": {name: value}, "required": [name], "additionalProperties": False}


def tool(name, properties, **more):
    schema = {"type": "object", "properties": properties, **more}
    return {"name": name, "description": f"The tool {name}.", "inputSchema": schema}


def tools(further):
    filters = {"type": "array", "items": FILTER}
    nodes = [node("and", filters), node("or", filters), node("not", FILTER), node("equals", {"type": "string"})]
    text = {"text": {"type": "string"}}
    return [
        tool("echo", text),
        tool("slow", text),
        tool("search", {"filter": FILTER}, **{"$defs": {"filter": {"anyOf": nodes}}}),
        *(tool(f"tool_{number}", text) for number in range(further)),
    ]


def main():
    listed, writing = tools(int(sys.argv[1])), threading.Lock()

    def send(id, **outcome):
        with writing:
            print(json.dumps({"jsonrpc": "2.0", "id": id, **outcome}), flush=True)

    for request in map(json.loads, sys.stdin):
        method, params = request["method"], request.get("params", {})
        done = {"result": {"content": [{"type": "text", "text": "done"}]}}
        if "id" not in request:
            continue
        if method == "initialize":
            server = {"capabilities": {"tools": {}}, "serverInfo": {"name": "awkward", "version": "1"}}
            send(request["id"], result={"protocolVersion": params["protocolVersion"], **server})
        elif method == "tools/list":
            send(request["id"], result={"tools": listed})
        elif method == "tools/call" and params["name"] == "slow":
            threading.Timer(SLOW_SECONDS, send, [request["id"]], done).start()
        elif method in ("tools/call", "ping"):
            send(request["id"], **done)
        else:
            send(request["id"], error={"code": -32601, "message": "Method not found"})


if __name__ == "__main__":
    main()
