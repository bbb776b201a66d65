"""Message content: CQ codes, uploads, and what each implementation makes of the segments it is asked to send."""

import base64
import re
from typing import Any

from doorward.errors import CallFailed, InvalidArguments
from doorward.simulator.profiles import ImplementationProfile, Json
from doorward.simulator.world import World, segment

_ESCAPES = (("&", "&amp;"), ("[", "&#91;"), ("]", "&#93;"))
_VALUE_ESCAPES = (*_ESCAPES, (",", "&#44;"))
_MEDIA = {"image", "record", "video", "file"}
_REQUIRED_KEYS = {"text": "text", "at": "qq", "face": "id", "reply": "id"}
_CARDS = {"forward", "node", "json", "music", "markdown", "contact", "mface"}


def to_cq(segments: list[Json]) -> str:
    return "".join(
        _escape(part["data"]["text"], _ESCAPES) if part["type"] == "text" else _code(part) for part in segments
    )


def from_cq(text: str, profile: ImplementationProfile) -> list[Json]:
    segments, position = [], 0
    for code in re.finditer(profile.cq_code, text):
        segments.append(segment("text", text=_unescape(text[position : code.start()], _ESCAPES)))
        if code[1] is not None:  # otherwise the code is unclosed, and swallows the rest
            pairs = (pair.partition("=") for pair in code[2].split(",")[1:])
            segments.append(segment(code[1], **{key: _unescape(value, _VALUE_ESCAPES) for key, _, value in pairs}))
        position = code.end()
    segments.append(segment("text", text=_unescape(text[position:], _ESCAPES)))
    return [part for part in segments if part != segment("text", text="")]


def as_segments(message: Any) -> list[Json]:
    """One segment or a list of them as a list; a string as plain text."""
    if isinstance(message, str):
        return [segment("text", text=message)]
    parts = message if isinstance(message, list) else [message]
    for part in parts:
        if not (isinstance(part, dict) and isinstance(part.get("type"), str) and isinstance(part.get("data"), dict)):
            raise InvalidArguments("message must hold segments, each with type and data")
    return parts


def outgoing(message: Any, auto_escape: bool, profile: ImplementationProfile, world: World) -> list[Json]:
    """The segments that would reach the chat. Files that they name are noted in `world.files_read`, never opened."""
    parts = from_cq(message, profile) if isinstance(message, str) and not auto_escape else as_segments(message)
    segments = [kept for part in parts for kept in _as_delivered(part, profile, world)]
    if not segments:
        raise CallFailed("消息体无法解析", code="EMPTY_MSG_ERROR")
    return segments


def decode_upload(encoded: str) -> bytes:
    try:
        return base64.b64decode(encoded, validate=True)
    except ValueError:
        raise InvalidArguments("the file's content is not base64") from None


def _as_delivered(part: Json, profile: ImplementationProfile, world: World) -> list[Json]:
    kind, data = part["type"], part["data"]
    if not profile.numbers_in_segments and any(isinstance(value, int | float) for value in data.values()):
        raise InvalidArguments("a segment's values must be strings")
    if kind in _REQUIRED_KEYS and _REQUIRED_KEYS[kind] not in data:
        raise InvalidArguments(f"a {kind} segment needs {_REQUIRED_KEYS[kind]}")
    if kind in _MEDIA:
        sources = [str(data[key]) for key in ("url", "file", "path", "thumb") if data.get(key)]
        world.files_read += [source for source in sources if not source.startswith("base64://")]
    elif kind == "node" and "content" in data:
        outgoing(data["content"], False, profile, world)
    elif kind == "reply" and profile.reply_text_runs and data.get("text"):
        outgoing(data["text"], False, profile, world)
    elif kind == "reply" and not _is_known(str(data["id"]), world):
        return _replacement_for(part, profile.unknown_reply)
    elif kind not in _REQUIRED_KEYS and kind not in _CARDS:
        return _replacement_for(part, profile.unusable_segment)
    return [segment(kind, **{key: str(value) for key, value in data.items()})]


def _is_known(message_id: str, world: World) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,10}", message_id)) and world.knows(int(message_id))


def _replacement_for(part: Json, treatment: str) -> list[Json]:
    if treatment == "fails":
        raise CallFailed(f"无法处理的消息段: {part['type']}", code="BAD_SEGMENT")
    return [segment("text", text=_code(part))] if treatment == "text" else []


def _code(part: Json) -> str:
    pairs = "".join(f",{key}={_escape(str(value), _VALUE_ESCAPES)}" for key, value in part["data"].items())
    return f"[CQ:{part['type']}{pairs}]"


def _escape(text: str, escapes: tuple[tuple[str, str], ...]) -> str:
    for plain, escaped in escapes:
        text = text.replace(plain, escaped)
    return text


def _unescape(text: str, escapes: tuple[tuple[str, str], ...]) -> str:
    for plain, escaped in reversed(escapes):
        text = text.replace(escaped, plain)
    return text
