"""An upstream's MCP result: masked and cut only in ways that leave it valid."""

import binascii
import codecs
import re
from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Any

from pydantic_core import to_json

from doorward.mcp_compat.wire import is_one_text
from doorward.redaction.limits import cut_to_bytes, fit_bytes
from doorward.redaction.marks import REDACTED, REDACTED_HOST, REDACTED_IN_URI, TAGGED_MARK, TRUNCATED, TRUNCATED_KEY
from doorward.redaction.utf16 import holds_utf16

MAX_TEXT_BYTES = 1 << 20
MAX_MEDIA_BYTES = 8 << 20
MAX_DEPTH = 32
_MAX_EXTRA_BYTES = 64 * 1024  # one field beside the lists, such as _meta
_ENVELOPE_BYTES = 4096  # what a structured copy may add around the text

Object = dict[str, Any]

_LISTS = ("content", "contents", "messages", "resources", "resourceTemplates", "prompts")
_WRAPPERS = ("content", "resource")  # a prompt message wraps a block, and a block may wrap a resource
_KEYWORD_FIELDS = ("type", "role")
_KEYWORDS = frozenset({"text", "image", "audio", "resource", "resource_link", "user", "assistant"})
_PROTOCOL_KEYS = frozenset({"text", "blob", "uri", "uriTemplate", "name", "mimeType", "isError", "structuredContent"})
_TEXT_TYPE = re.compile(r"(?i)^text/|json|ya?ml|[/+]xml\b")
_MEDIA_TYPE = re.compile(r"(?i)(?:image|audio)/")
_UTF32 = re.compile(rb"\xff\xfe\0\0|\0\0\xfe\xff|(?:\0\0\0)?(?:[\t\r\n -~]\0\0\0){8}")
_MASKED_HOST = re.compile(r"^([\w+.-]+://(?:[^/@]*@)?)\[?\[REDACTED\]\]?(?![^/]*@)")


def only_text(result: Object) -> str | None:
    """The text of the usual result, which has nothing else that could need masking or cutting."""
    has_flag = type(result.get("isError")) is bool
    if len(result) == 1 + has_flag and is_one_text(result.get("content")):
        text = result["content"][0]["text"]
        if type(text) is str and len(text) <= MAX_TEXT_BYTES // 4:
            return text
    return None


class ResultParts:
    """A result taken apart. The protocol's own structure, cursor and media stay here; `payloads` is all the rest."""

    def __init__(self, result: Object, is_own_secret: Callable[[str], bool]) -> None:
        self.payloads: list[Object] = []
        self.media: set[str] = set()
        self.text_blobs: dict[str, str] = {}  # the text that each spells
        self._objects: list[Object] = []
        self._is_own_secret = is_own_secret
        self._split(result, "")

    def fill(self, masked_payloads: list[Object]) -> Object:
        for fields, payload, masked in zip(self._objects, self.payloads, masked_payloads, strict=True):
            fields.update(_with_protocol_keys(masked, payload))
            for key in ("uri", "uriTemplate"):
                if isinstance(uri := masked.get(key), str) and uri != payload.get(key):
                    fields[key] = _valid_uri(uri)
        return self._objects[0]

    def _split(self, fields: Object, place: str) -> Object:
        kept: Object = {}
        payload: Object = {}
        self._objects.append(kept)
        self.payloads.append(payload)
        for key, value in fields.items():
            if not place and _is_item_list(key, value):
                kept[key] = [self._split(item, key) for item in value]
            elif place and key in _WRAPPERS and isinstance(value, dict):
                kept[key] = self._split(value, key)
            elif place and key == _media_key(fields) and isinstance(value, str) and value.isascii():
                self.media.add(value)
                if text := _blob_text(value, str(fields.get("mimeType"))):
                    self.text_blobs[value] = text
                    payload[key] = value
                else:
                    kept[key] = value
            elif isinstance(value, str) and (
                (key in _KEYWORD_FIELDS and value in _KEYWORDS)
                or (not place and key == "nextCursor" and value.isprintable() and not self._is_own_secret(value))
            ):
                kept[key] = value
            else:
                payload[key] = value
        return kept


def _with_protocol_keys(masked: Object, payload: Object) -> Object:
    """A short secret can be part of a key such as `text`, without which the result is not valid."""
    if masked.keys() == payload.keys() or len(masked) != len(payload):
        return masked
    pairs = zip(payload, masked, strict=True)  # masking keeps the order
    return {key if key in _PROTOCOL_KEYS else masked_key: masked[masked_key] for key, masked_key in pairs}


def masked_blobs(text_blobs: dict[str, str], mask: Callable[[str], str]) -> dict[str, str]:
    """The new form of each blob that needs one."""
    return {
        blob: b64encode(masked.encode()).decode() for blob, text in text_blobs.items() if (masked := mask(text)) != text
    }


def bound_result(result: Object) -> bool:
    """Cuts the copy that `ResultParts.fill` made, in place. True if anything was cut."""
    budget = _ResultBudget()
    for key in _LISTS:
        if _is_item_list(key, result.get(key)):
            result[key] = budget.items(key, result[key])
    for key, value in result.items():
        if not _is_item_list(key, value):
            size = len(to_json(value))
            limit = MAX_TEXT_BYTES if key == "structuredContent" else _MAX_EXTRA_BYTES
            if size > limit and key == "structuredContent":
                # A structured copy of what passed must pass too, escapes and all.
                limit = max(limit, budget.size_as_json() + _ENVELOPE_BYTES)
            if size > limit:
                result[key] = fit_bytes(value, limit)
                budget.cut = True
    if budget.cut:
        meta = result.get("_meta")
        result["_meta"] = {**(meta if isinstance(meta, dict) else {}), TRUNCATED_KEY: True}
    return budget.cut


class _ResultBudget:
    def __init__(self) -> None:
        self.cut = False
        self._passed: list[str] = []  # the texts and media
        self._text = MAX_TEXT_BYTES
        self._media = MAX_MEDIA_BYTES
        self._descriptions = MAX_TEXT_BYTES  # names, URIs and all else that is neither text nor media

    def size_as_json(self) -> int:
        return sum(len(to_json(body)) for body in self._passed)

    def items(self, key: str, items: list[Object]) -> list[Object]:
        kept = []
        for item in items:
            holder = _holder(item)
            media_key = _media_key(holder)
            body = {name: holder[name] for name in ("text", media_key) if name and isinstance(holder.get(name), str)}
            holder.update(dict.fromkeys(body, ""))
            self._descriptions -= len(to_json(item))
            holder.update(body)
            if self._descriptions < 0 or (self._text < 0 and "text" in body):
                self.cut = True
                continue
            if "text" in body:
                self._spend_text(holder)
            if media_key in body:
                self._spend_media(holder, media_key)
            kept.append(item)
        if key == "content" and len(kept) < len(items):
            kept.append({"type": "text", "text": f"{TRUNCATED} Blocks left out: {len(items) - len(kept)}."})
        return kept

    def _spend_text(self, holder: Object) -> None:
        size = len(holder["text"].encode())
        if size > self._text:
            holder["text"] = cut_to_bytes(holder["text"], self._text)
            self.cut = True
        self._text -= size
        self._passed.append(holder["text"])

    def _spend_media(self, holder: Object, key: str) -> None:
        size = len(holder[key]) * 3 // 4 - holder[key][-2:].count("=")
        if size <= self._media:
            self._media -= size
            self._passed.append(holder[key])
            return
        self.cut = True
        del holder[key]
        holder["text"] = f"{TRUNCATED} Left out {size:,} bytes of media: a result holds {MAX_MEDIA_BYTES >> 20} MiB."
        if key == "blob":
            holder["mimeType"] = "text/plain"
        else:
            holder["type"] = "text"
            holder.pop("mimeType", None)


def _is_item_list(key: str, value: Any) -> bool:
    return key in _LISTS and isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _holder(item: Object) -> Object:
    """The object that holds an item's text or media."""
    for key in _WRAPPERS:
        if isinstance(item.get(key), dict):
            item = item[key]
    return item


def _media_key(fields: Object) -> str | None:
    if fields.get("type") in ("image", "audio"):
        return "data"
    return "blob" if "uri" in fields else None


def _blob_text(blob: str, mime_type: str) -> str | None:
    """Servers call any file they do not know application/octet-stream, so the bytes have a say too.

    A text with comments in GBK or Latin-1 is no valid UTF-8. Unlike binary data, it has no zero byte.
    One in UTF-16 has many, but never three in a row. The scanner reads it as it does any text with such a part.
    """
    is_text = _TEXT_TYPE.search(mime_type)
    try:
        if not is_text and _MEDIA_TYPE.match(mime_type):  # a server may go by a file's name, so it may be a text
            _check_starts_as_text(b64decode(blob[:1024] + "=="))
        data = b64decode(blob + "==")
        if is_text or b"\0" not in data or (b"\0\0\0" not in data and holds_utf16(data)) or _UTF32.match(data):
            return data.decode(errors="replace")
        return data.decode()
    except (binascii.Error, UnicodeDecodeError):
        return None


def _check_starts_as_text(data: bytes) -> None:
    """Raises `UnicodeDecodeError`. Real media shows in its first bytes, so the rest need not be decoded."""
    if b"\0" in data and not holds_utf16(data[:32]):
        codecs.getincrementaldecoder("utf-8")().decode(data)


def _valid_uri(uri: str) -> str:
    uri = TAGGED_MARK.sub(REDACTED, uri)
    if uri.startswith(f"file://{REDACTED}"):
        uri = uri.replace("//", "///", 1)
    elif uri.startswith(REDACTED):
        uri = f"redacted:{uri}"
    return _MASKED_HOST.sub(rf"\1{REDACTED_HOST}", uri).replace(REDACTED, REDACTED_IN_URI)
