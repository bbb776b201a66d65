"""One JSON-RPC message, in and out, with the limits that hold on every transport."""

from codecs import BOM_UTF8
from math import isfinite
from typing import Any, NamedTuple

from mcp_types import INVALID_REQUEST, PARSE_ERROR, PROTOCOL_VERSION_META_KEY, RequestId
from pydantic_core import from_json, to_json

from doorward.api.messages import JsonObject
from doorward.errors import DoorwardError
from doorward.mcp_compat.wire import edge_fields

LARGEST_MESSAGE = 1024 * 1024
_DEEPEST = 32


class Rejection(DoorwardError):
    """A message answered with a JSON-RPC error. Where JSON-RPC has no code for the cause, the HTTP status is one."""

    def __init__(
        self, status: int, message: str, rpc_code: int | None = None, data: Any = None, to: RequestId | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.rpc_code = status if rpc_code is None else rpc_code
        self.data = data
        self.to = to

    @classmethod
    def of(cls, status: int, error: DoorwardError) -> "Rejection":
        return cls(status, error.message, data={"error": error.code})

    def encode(self, request_id: RequestId | None = None) -> bytes:
        error = {"code": self.rpc_code, "message": self.message} | ({} if self.data is None else {"data": self.data})
        return to_json({"jsonrpc": "2.0", "id": self.to if request_id is None else request_id, "error": error})


class Message(NamedTuple):
    id: RequestId | None  # None for a notification
    method: str
    params: JsonObject | None

    @property
    def has_envelope(self) -> bool:
        """Whether it is of the 2026-07-28 era, where each request names its own version."""
        meta = self.params and self.params.get("_meta")
        return isinstance(meta, dict) and PROTOCOL_VERSION_META_KEY in meta and self.method != "initialize"


def too_large(head: bytes = b"", tail: bytes = b"") -> Rejection:
    """On a stream, only its id tells a client which request was refused. The message's two ends give it."""
    message = "The message is larger than 1 MiB. Send less in one call."
    return Rejection(413, message, INVALID_REQUEST, to=edge_fields(head, tail).get("id"))


def busy(message: str) -> Rejection:
    return Rejection(429, message, data={"error": "busy"})


def decode(data: bytes) -> Message:
    try:
        body = from_json(data.removeprefix(BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        text = f"The message is not valid JSON in UTF-8: {error}."
        raise Rejection(400, text, PARSE_ERROR, to=edge_fields(data, data).get("id")) from None
    if isinstance(body, list):
        raise Rejection(400, "JSON-RPC batches are not accepted. Send one message at a time.", INVALID_REQUEST)
    if not isinstance(body, dict) or not isinstance(method := body.get("method"), str):
        is_request = isinstance(body, dict) and body.keys().isdisjoint(("result", "error"))
        to = body["id"] if is_request and type(body.get("id")) in (str, int) else None
        raise Rejection(400, "The message must be a JSON-RPC object with a method.", INVALID_REQUEST, to=to)
    request_id, params = body.get("id"), body.get("params")
    if type(request_id) not in (str, int) and ("id" in body or not method.startswith("notifications/")):
        raise Rejection(400, "A request needs a string or integer id. Nothing ran.", INVALID_REQUEST)
    if body.get("jsonrpc") != "2.0":
        fault: str | None = 'The message must have "jsonrpc": "2.0".'
    elif params is not None and not isinstance(params, dict):
        fault = "params must be an object."
    else:
        fault = _fault_within(body)
    if fault:
        raise Rejection(400, fault, INVALID_REQUEST, to=request_id)
    return Message(request_id, method, params)


def encode_result(request_id: RequestId | None, result: JsonObject, structured: bytes = b"") -> bytes:
    """`structured` is JSON already. It becomes the `structuredContent` of a result that has other fields."""
    reply = to_json({"jsonrpc": "2.0", "id": request_id, "result": result}, inf_nan_mode="null")
    return b'%b,"structuredContent":%b}}' % (reply.removesuffix(b"}}"), structured) if structured else reply


def encode_notification(method: str, params: JsonObject | None) -> bytes:
    return to_json({"jsonrpc": "2.0", "method": method} | ({"params": params} if params else {}), inf_nan_mode="null")


def _fault_within(body: JsonObject) -> str | None:
    level: list[Any] = [body]
    for _ in range(_DEEPEST):
        below = []
        for container in level:
            for value in container.values() if type(container) is dict else container:
                kind = type(value)
                if kind is dict or kind is list:
                    below.append(value)
                elif kind is float and not isfinite(value):
                    return "The message holds a number that is too large."
        if not below:
            return None
        level = below
    return f"The message is nested more than {_DEEPEST} deep."
