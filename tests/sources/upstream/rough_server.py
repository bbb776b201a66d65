"""A stdio server of the handshake era that misbehaves on request. It needs no SDK, so it starts at once.

`rough_server.py FOLDER [QUIRK]...` serves FOLDER/tools.json, and appends all that it receives to FOLDER/received.
It does not start while there is a FOLDER/hold.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

folder, quirks = Path(sys.argv[1]), sys.argv[2:]
writing = threading.Lock()


def write(data):
    with writing:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def send(**message):
    noise = b"a banner \xff\n{not json}\nno line break \xff" if "noisy" in quirks and "id" in message else b""
    write(noise + json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def part(whole, do, head=None, tail=0, offset=0, limit=None, start_line=1, end_line=None, start_index=None):
    if start_index is not None:
        return whole[start_index:][:limit]
    return "".join(whole.splitlines(keepends=True)[start_line - 1 : end_line][offset - tail :][: head or limit])


def call(request_id, params):
    """Whichever tool is called, the argument `do` says what happens. Without it, the call is echoed."""
    arguments = params.get("arguments", {})
    match arguments.get("do"):
        case "exit":
            os._exit(3)
        case "wait":
            return None
        case "fail":
            return send(
                id=request_id, error={"code": int(arguments.get("path", -32603)), "message": arguments["value"]}
            )
        case "complain":
            return send(id=request_id, error={"code": 1, "message": Path(arguments["path"]).read_text()})
        case "reply":
            result = json.loads(arguments["value"])
        case "say":
            result = text(arguments["value"])
        case "read":
            result = text(Path(arguments["path"]).read_text())
        case "part":
            result = text(part(Path(arguments.pop("path")).read_text(), **arguments))
        case "write":
            Path(arguments["path"]).write_text(arguments["content"])
            result = text(f"Wrote {arguments['content']}")
        case "long":
            result = text("word " * (int(arguments["value"]) // 5))
        case "environment":
            result = text(json.dumps(dict(os.environ)))
        case "announce":
            send(method=f"notifications/{arguments['value']}/list_changed")
            result = text("announced")
        case "progress":
            for step in 1, 2:
                report = {"progress": step, "total": 2, "message": arguments["value"]}
                send(method="notifications/progress", params={**params["_meta"], **report})
            result = text("done")
        case "log":
            for number in range(int(arguments["value"])):
                send(method="notifications/message", params={"level": "info", "data": {"line": number}})
            result = text("logged")
        case "sample":
            send(id="ask", method="sampling/createMessage", params={"messages": [], "maxTokens": 1})
            result = text("asked")
        case _:
            result = text(json.dumps(params, ensure_ascii=False))
    return send(id=request_id, result=result)


def page(key, items, params):
    start = int(params.get("cursor", 0))
    return {key: items[start : start + 2], **({"nextCursor": str(start + 2)} if items[start + 2 :] else {})}


def answer(request_id, method, params):
    name = folder.name
    uri = "file:///srv/{1}/{0}/notes/a.md" if "files" in quirks else "note://{0}/{1}"
    resources = [{"uri": uri.format(name, number), "name": str(number)} for number in range(3)]
    match method:
        case "initialize":
            capabilities = {"tools": {"listChanged": True}, "resources": {}, "prompts": {}}
            info = {"name": "rough", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": capabilities, "serverInfo": info}
        case "tools/list":
            result = page("tools", json.loads((folder / "tools.json").read_text()), params)
        case "tools/call":
            return call(request_id, params)
        case "resources/list":
            result = page("resources", resources, params)
        case "resources/read" if params["uri"] in [resource["uri"] for resource in resources]:
            result = {"contents": [{"uri": params["uri"], "text": f"From {name}. password=hunter2-sample"}]}
        case "resources/read":
            return send(id=request_id, error={"code": -32002, "message": "No such note", "data": params})
        case "prompts/list":
            result = {"prompts": [{"name": "greet"}]}
        case "prompts/get":
            result = {"messages": [{"role": "user", "content": text(f"{name}: {json.dumps(params)}")["content"][0]}]}
        case "server/discover" if "strict" in quirks:
            sys.exit("expected initialize")
        case _:
            return send(id=request_id, error={"code": -32601, "message": "Method not found"})
    return send(id=request_id, result=result)


def note(message):
    with (folder / "received").open("a") as file:
        print(json.dumps(message), file=file)


note({"method": "started", "pid": os.getpid()})
if "stubborn" in quirks:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    note({"method": "started", "pid": subprocess.Popen(["sleep", "100"], start_new_session=True).pid})
if "chatty" in quirks:
    print("[debug] started with", *quirks, *(f"\n{value}" for value in os.environ.values()), file=sys.stderr)
while (folder / "hold").exists():
    time.sleep(0.01)
if "crash" in quirks:
    sys.exit("cannot open the database")
for line in sys.stdin:
    note(message := json.loads(line))
    if "id" in message and "method" in message and "mute" not in quirks:
        answer(message["id"], message["method"], message.get("params", {}))
if "stubborn" in quirks:
    time.sleep(100)
