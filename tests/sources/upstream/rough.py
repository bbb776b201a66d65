"""Sets up rough_server.py as an upstream, and trusts what a config offers."""

import json
import re
import sys
from pathlib import Path

from tests.support import OPEN

SCRIPT = str(Path(__file__).with_name("rough_server.py"))
SCHEMA = {"type": "object", "properties": {name: {"type": "string"} for name in ("do", "value", "path")}}
ALLOW_WRITES = [{"then": "allow", "source": "up"}]


def tool(name, **fields):
    return {"name": name, "description": f"The tool {name}.", "inputSchema": SCHEMA, **fields}


class Rough:
    """It has the read `look` and the write `change`, unless it is given other tools."""

    def __init__(self, folder, *tools):
        self.folder = folder
        folder.mkdir()
        self.define(*tools or (tool("look"), tool("change")))

    def define(self, *tools):
        draft = self.folder / "draft"
        draft.write_text(json.dumps(tools))
        draft.replace(self.folder / "tools.json")

    def launch(self, *quirks):
        return {"command": sys.executable, "args": ["-S", SCRIPT, str(self.folder), *quirks]}

    def config(self, *quirks, **more):
        return {**self.launch(*quirks), "tiers": {"look": "read", "change": "write"}, **more}

    def received(self, method):
        path = self.folder / "received"
        messages = map(json.loads, path.read_text().split("\n")[:-1]) if path.exists() else ()
        return [message for message in messages if message.get("method") == method]

    @property
    def calls(self):
        return [message["params"] for message in self.received("tools/call")]

    @property
    def pids(self):
        return [message["pid"] for message in self.received("started")]


def trust(daemon, name):
    """Pins the tools named in `tiers`."""
    review = daemon.api.review(name)
    offered = [each for each in review["tools"] if each["tier"] and not each["problem"]]
    chosen = {each["name"]: {"tier": each["tier"], "digest": each["digest"]} for each in offered}
    return daemon.api.trust(name, review["launch_digest"], chosen)


def serve(daemon, trusted=None, *, clients=None, rules=(), **upstreams):
    """Replaces the daemon's upstreams, and trusts them all unless `trusted` names some."""
    daemon.configure(upstreams=upstreams, clients=clients or {"ai": {}}, policy=OPEN, rules=list(rules))
    for name in upstreams if trusted is None else trusted:
        trust(daemon, name)


def status(daemon, name="up"):
    return next(source for source in daemon.api.status()["sources"] if source["name"] == name)


def text(result):
    return result.content[0].text


def untagged(value):
    """A JSON value with its marks made plain, since their tags differ from run to run."""
    return json.loads(re.sub(r"\[REDACTED:\w+:\w+\]", "[REDACTED]", json.dumps(value)))


async def offered(client):
    """The upstreams' tools, by name."""
    return {each.name: each for each in (await client.list_tools()).tools if "__" in each.name}


async def approved(daemon, client, name, arguments, **terms):
    """The card of a call, and its result once the operator has approved it."""
    challenge = (await client.call_tool(name, arguments)).structured_content
    card = await daemon.card(tool=name)
    daemon.api.approve(card["id"], **terms)
    return card, await client.call_tool(name, {**arguments, "confirm_token": challenge["confirmToken"]})
