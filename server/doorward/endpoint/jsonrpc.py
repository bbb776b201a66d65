"""One JSON-RPC message, in and out, with the limits that hold on every transport."""

from codecs import BOM_UTF8
from collections.abc import Container
from math import isfinite
from typing import Any, NamedTuple

from mcp_types import INVALID_REQUEST, PARSE_ERROR, PROTOCOL_VERSION_META_KEY, RequestId
from pydantic_core import from_json, to_json

from doorward.api.messages import JsonObject
from doorward.bridge.stand_in import allows_null_id
from doorward.errors import DoorwardError
from doorward.mcp_compat.wire import edge_fields

LARGEST_MESSAGE = 1024 * 1024
_DEEPEST = 32
# Parsing cannot be paused, and its time and memory go by values: 1 MiB of empty lists takes 0.3 s and 30 MB.
_MOST_VALUES = 50_000


class Rejection(DoorwardError):
    """A message answered with a JSON-RPC error. Where JSON-RPC has no code for the cause, the HTTP status is one."""

    def __init__(
        self,
        status: int,
        message: str,
        rpc_code: int | None = None,
        data: Any = None,
        reply_to: RequestId | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.rpc_code = status if rpc_code is None else rpc_code
        self.data = data
        self.reply_to = reply_to  # the request's id, where it could be made out

    @classmethod
    def of(cls, status: int, error: DoorwardError) -> "Rejection":
        return cls(status, error.message, data={"error": error.code})

    def encode(self, request_id: RequestId | None, version: str | None) -> bytes:
        """`version` is the client's version of MCP, if that is known."""
        error = {"code": self.rpc_code, "message": self.message}
        if self.data is not None:
            error["data"] = self.data
        if request_id is None:
            request_id = self.reply_to
        if request_id is None and not allows_null_id(version):
            return to_json({"jsonrpc": "2.0", "error": error})
        return to_json({"jsonrpc": "2.0", "id": request_id, "error": error})


class RpcMessage(NamedTuple):
    id: RequestId | None  # None for a notification
    method: str
    params: JsonObject | None

    @property
    def has_envelope(self) -> bool:
        """Whether it is of the 2026-07-28 era, where each request names its own version."""
        meta = self.params and self.params.get("_meta")
        return isinstance(meta, dict) and PROTOCOL_VERSION_META_KEY in meta and self.method != "initialize"


class EncodedFields(NamedTuple):
    """Fields of a result that are JSON already. They bypass the SDK, which would copy every value in them."""

    names: Container[str]  # the result's own fields of these names are left out
    json: bytes  # one object

    @classmethod
    def of(cls, name: str, value: bytes) -> "EncodedFields":
        return cls((name,), b'{"%b":%b}' % (name.encode(), value))


def too_large(head: bytes = b"", tail: bytes = b"") -> Rejection:
    """On a stream, only its id tells a client which request was refused. The message's two ends give it."""
    message = "The message is larger than 1 MiB. Send less in one call."
    return Rejection(413, message, INVALID_REQUEST, reply_to=edge_fields(head, tail).get("id"))


def busy(message: str) -> Rejection:
    return Rejection(429, message, data={"error": "busy"})


def decode(data: bytes | bytearray) -> RpcMessage:
    """Raises `Rejection`."""
    if _has_too_many_values(data):
        text = f"The message holds more than {_MOST_VALUES:,} values. Send less in one call."
        raise Rejection(413, text, INVALID_REQUEST, reply_to=edge_fields(data, data).get("id"))
    try:
        body = from_json(data.removeprefix(BOM_UTF8), allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        text = f"The message is not valid JSON in UTF-8: {error}."
        raise Rejection(400, text, PARSE_ERROR, reply_to=edge_fields(data, data).get("id")) from None
    if isinstance(body, list):
        raise Rejection(400, "JSON-RPC batches are not accepted. Send one message at a time.", INVALID_REQUEST)
    if not isinstance(body, dict) or not isinstance(body.get("method"), str):
        is_request = isinstance(body, dict) and body.keys().isdisjoint(("result", "error"))
        reply_to = body["id"] if is_request and type(body.get("id")) in (str, int) else None
        raise Rejection(400, "The message must be a JSON-RPC object with a method.", INVALID_REQUEST, reply_to=reply_to)
    request_id, method, params = body.get("id"), body["method"], body.get("params")
    if type(request_id) not in (str, int) and ("id" in body or not method.startswith("notifications/")):
        raise Rejection(400, "A request needs a string or integer id. Nothing ran.", INVALID_REQUEST)
    if body.get("jsonrpc") != "2.0":
        fault: str | None = 'The message must have "jsonrpc": "2.0".'
    elif params is not None and not isinstance(params, dict):
        fault = "params must be an object."
    elif data.count(b"{") + data.count(b"[") <= _DEEPEST and b"Infinity" not in to_json(body):
        fault = None  # it cannot be too deep, and has no number that is too large
    else:
        fault = _fault_within(body)
    if fault:
        raise Rejection(400, fault, INVALID_REQUEST, reply_to=request_id)
    return RpcMessage(request_id, method, params)


def encode_result(request_id: RequestId | None, result: JsonObject, encoded: EncodedFields | None) -> bytes:
    if encoded is None:
        return to_json({"jsonrpc": "2.0", "id": request_id, "result": result}, inf_nan_mode="null")
    whole = encoded.json
    others = {name: value for name, value in result.items() if name not in encoded.names}
    if others:
        whole = b"%b,%b" % (to_json(others, inf_nan_mode="null")[:-1], whole[1:])
    return b'{"jsonrpc":"2.0","id":%b,"result":%b}' % (to_json(request_id), whole)


def encode_notification(method: str, params: JsonObject | None) -> bytes:
    message: JsonObject = {"jsonrpc": "2.0", "method": method}
    if params:
        message["params"] = params
    return to_json(message, inf_nan_mode="null")


def _has_too_many_values(data: bytes | bytearray) -> bool:
    """Counts without parsing: outside strings, each value is followed by a comma or a closing bracket."""
    if len(data) <= _MOST_VALUES or _count_separators(data) <= _MOST_VALUES:
        return False
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * _MOST_VALUES:  # a value and its key have at most four
        return True
    outside_strings = b"_".join(unescaped.split(b'"')[::2])
    empty_containers = outside_strings.count(b"[]") + outside_strings.count(b"{}")
    return _count_separators(outside_strings) - empty_containers > _MOST_VALUES


def _count_separators(data: bytes | bytearray) -> int:
    return data.count(b",") + data.count(b"]") + data.count(b"}")


def _fault_within(body: JsonObject) -> str | None:
    """Looks at one level of nesting at a time."""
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
