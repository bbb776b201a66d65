"""What the bridge says in the daemon's place. The MCP SDK takes too long to load, so the messages are written out."""

import json
from typing import Any, NamedTuple

from doorward import __version__
from doorward.errors import DoorwardError
from doorward.instructions import INSTRUCTIONS

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN_VERSION = "2026-07-28"
LISTEN = "subscriptions/listen"
ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_SERVER_INFO = {"name": "doorward", "version": __version__}
_KINDS = ("tools", "prompts", "resources")
_LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
_UNAVAILABLE = 503  # the code that the port gives for the same cause
_INVALID_REQUEST = -32600

Message = dict[str, Any]


class ClientMessage(NamedTuple):
    id: str | int | None  # None for a notification
    method: str
    params: Message

    @classmethod
    def parse(cls, line: bytes) -> "ClientMessage | None":
        """None if it cannot be read. Saying what is wrong with it is left to the daemon."""
        try:
            body = json.loads(line)
        except (ValueError, RecursionError):
            return None
        if not isinstance(body, dict) or not isinstance(body.get("method"), str):
            return None
        if "id" in body and type(body["id"]) not in (str, int):
            return None
        params = body.get("params")
        return cls(body.get("id"), body["method"], params if isinstance(params, dict) else {})

    @property
    def version(self) -> str | None:
        """The version of MCP that it opens or names, if it does."""
        if self.method == "initialize":
            wanted = self.params.get("protocolVersion")
            return wanted if wanted in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
        meta = self.params.get("_meta")
        return MODERN_VERSION if isinstance(meta, dict) and _VERSION_KEY in meta else None


def encode(message: Message) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def allows_null_id(version: str | None) -> bool:
    """An error for an unreadable request has a null id in JSON-RPC, and none at all in MCP from 2025-11-25."""
    return version is None or version < "2025-11-25"


def answer(request: ClientMessage, cause: DoorwardError, tools: list[Message], *, was_sent: bool) -> Message:
    """An app gives up on a server whose handshake or lists fail, so those succeed. `tools` is the last list seen."""
    result: Message
    if request.method == "tools/call":
        result = _failed_call(cause, was_sent=was_sent)
    elif request.method == "initialize":
        result = {"protocolVersion": request.version, "serverInfo": _SERVER_INFO, **_introduction(subscribe=False)}
    elif request.method == "server/discover":
        result = {"supportedVersions": [MODERN_VERSION], **_introduction(subscribe=True)}
    elif request.method == "tools/list":
        result = {"tools": tools}
    elif request.method in _LISTS:
        result = {_LISTS[request.method]: []}
    elif request.method in ("ping", "logging/setLevel"):
        result = {}
    else:
        error = {"code": _UNAVAILABLE, "message": cause.message, "data": {"error": cause.code}}
        return {"id": request.id, "error": error}
    if request.version == MODERN_VERSION:
        result |= {"resultType": "complete", "_meta": {"io.modelcontextprotocol/serverInfo": _SERVER_INFO}}
        if request.method != "tools/call":
            result |= {"ttlMs": 0, "cacheScope": "private"}
    return {"id": request.id, "result": result}


def unreadable(version: str | None) -> Message:
    error = {"code": _INVALID_REQUEST, "message": "The message is not a JSON-RPC request. Nothing ran."}
    if allows_null_id(version):
        return {"id": None, "error": error}
    return {"error": error}


def acknowledgement(listen: ClientMessage) -> Message:
    honoured = {f"{kind}ListChanged": True for kind in _kinds_wanted(listen)}
    return {"method": ACKNOWLEDGED, "params": {"notifications": honoured, "_meta": {SUBSCRIPTION_ID: listen.id}}}


def list_changes(opening: ClientMessage) -> list[Message]:
    """Makes a client ask for its lists again. `opening` is its `initialize`, or one of its listen requests."""
    if opening.method != LISTEN:
        return [{"method": f"notifications/{kind}/list_changed"} for kind in _KINDS]
    params = {"_meta": {SUBSCRIPTION_ID: opening.id}}
    return [{"method": f"notifications/{kind}/list_changed", "params": params} for kind in _kinds_wanted(opening)]


def _kinds_wanted(listen: ClientMessage) -> list[str]:
    wanted = listen.params.get("notifications")
    return [kind for kind in _KINDS if isinstance(wanted, dict) and wanted.get(f"{kind}ListChanged")]


def _introduction(*, subscribe: bool) -> Message:
    capabilities: Message = {"completions": {}, "logging": {}} | {kind: {"listChanged": True} for kind in _KINDS}
    capabilities["resources"]["subscribe"] = subscribe
    return {"capabilities": capabilities, "instructions": INSTRUCTIONS}


def _failed_call(cause: DoorwardError, *, was_sent: bool) -> Message:
    body: Message
    if was_sent:
        message = (
            f"{cause.message} The call may have run or been queued, and it is not sent again. "
            "Check list_call_history before you repeat it."
        )
        body = {"interrupted": True, "executionMayHaveStarted": True, "retrySafe": False, "message": message}
    else:
        body = {"error": cause.code, "message": f"Nothing ran. {cause.message}"}
    return {"content": [{"type": "text", "text": json.dumps(body)}], "structuredContent": body, "isError": True}
