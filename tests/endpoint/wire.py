"""Clients that show what is on the wire, for what an official one would hide or refuse to send."""

import http.client
import itertools
import json
import subprocess
from urllib.parse import urlsplit

from tests.support.daemon import DOORWARD

MODERN = "2026-07-28"
HANDSHAKE = "2025-11-25"
VERSIONS = [HANDSHAKE, MODERN]
_ENVELOPE = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
_ids = itertools.count(1000)


def request(method, params=None, *, id=None, version=HANDSHAKE):
    params = dict(params or {})
    if version == MODERN:
        params["_meta"] = {**_ENVELOPE, **params.get("_meta", {})}
    return {"jsonrpc": "2.0", "id": next(_ids) if id is None else id, "method": method, "params": params}


def call(tool, arguments=None, **options):
    return request("tools/call", {"name": tool, "arguments": arguments or {}}, **options)


def initialize(version=HANDSHAKE):
    client = {"name": "wire", "version": "1"}
    return request("initialize", {"protocolVersion": version, "capabilities": {}, "clientInfo": client})


def cancel(message):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": message["id"]}}


class Sent:
    """A request on a connection of its own."""

    def __init__(self, port, verb, path, body, headers):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        self.connection.request(verb, path, body, headers)
        self._response = None

    @property
    def response(self):
        if self._response is None:
            self._response = self.connection.getresponse()
        return self._response

    @property
    def status(self):
        return self.response.status

    def json(self):
        return json.loads(self.response.read())

    def event(self):
        """The data of the stream's next event, or None at its end."""
        while line := self.response.readline():
            if line.startswith(b"data: "):
                data = line[6:].strip().decode()
                return json.loads(data) if data.startswith("{") else data
        return None

    def close(self):
        if self._response is not None:
            self._response.close()
        self.connection.close()


class Http:
    def __init__(self, daemon, version=MODERN, name="ai", token=None):
        self.port = urlsplit(daemon.url).port
        self.version = version
        self.headers = {
            "Authorization": f"Bearer {token or daemon.token(name)}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        self._sent = []

    def __enter__(self):
        if self.version not in (None, MODERN):
            opened = self.post(initialize(self.version))
            assert opened.json()["result"]["protocolVersion"] == self.version
            self.headers["Mcp-Session-Id"] = opened.response.headers["Mcp-Session-Id"]
        if self.version:
            self.headers["MCP-Protocol-Version"] = self.version
        return self

    def __exit__(self, *_):
        for sent in self._sent:
            sent.close()

    def send(self, verb, path="/mcp", body=None, headers=None):
        headers = {name: value for name, value in {**self.headers, **(headers or {})}.items() if value is not None}
        self._sent.append(Sent(self.port, verb, path, body, headers))
        return self._sent[-1]

    def post(self, message, path="/mcp", headers=None):
        routing = {"Mcp-Method": message.get("method"), "Mcp-Name": message.get("params", {}).get("name")}
        return self.send("POST", path, json.dumps(message).encode(), {**routing, **(headers or {})})

    def call(self, tool, arguments=None, id=None, headers=None):
        return self.post(call(tool, arguments, id=id, version=self.version), headers=headers)

    def listen(self):
        """The stream on which this era announces changes."""
        if self.version != MODERN:
            stream = self.send("GET")
            assert stream.status == 200
            return stream
        wanted = {"notifications": {"toolsListChanged": True}}
        stream = self.post(request("subscriptions/listen", wanted, version=MODERN))
        assert stream.event()["params"]["notifications"] == wanted["notifications"]
        return stream

    def open_sse(self, base=""):
        """The stream, past its handshake, and the address to post to."""
        stream = self.send("GET", f"{base}/sse")
        address = stream.event()
        assert self.post(initialize("2024-11-05"), address).status == 202
        assert stream.event()["result"]["protocolVersion"] == "2024-11-05"
        return stream, address


class Bridge(subprocess.Popen):
    """`doorward mcp` with its pipes in the test's hands."""

    def __init__(self, daemon, command=(DOORWARD, "mcp", "--client", "ai"), stdin=subprocess.PIPE):
        super().__init__(command, env=daemon.env, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def __exit__(self, *details):
        self.kill()
        super().__exit__(*details)

    def write(self, *messages):
        for message in messages:
            self.stdin.write(message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n")
        self.stdin.flush()

    def read(self):
        return json.loads(self.stdout.readline())

    def ask(self, message):
        self.write(message)
        return self.read()

    def ending(self):
        """Its exit status, and what it said on stderr."""
        return self.wait(30), self.stderr.read().decode()
