"""Chats and messages. Inside Doorward, a message's content is always a list of OneBot 11 segments with known keys."""

import re
from typing import Any, NamedTuple

from doorward.api.messages import JsonObject
from doorward.sources.bots.fields import as_object, as_text, objects

# No platform lets a person send this much. The rest of a longer message is replaced by one `truncated` segment.
MOST_RECEIVED_SEGMENTS = 1000
_LONGEST_CQ_STRING = 1 << 16

_CQ_CODE = re.compile(r"\[CQ:([\w.-]+)((?:,[^\[\]]*)?)\]")
_MEDIA_KEYS = ("name", "summary", "url", "file_id", "file_size")
_KEPT_KEYS = {
    "text": ("text",),
    "at": ("qq",),
    "face": ("id",),
    "forward": ("id",),
    "share": ("title", "url"),
    **dict.fromkeys(("image", "record", "voice", "audio", "video", "file", "mface"), _MEDIA_KEYS),
}


class Chat(NamedTuple):
    kind: str  # "group", "private" or "channel"
    id: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.id}"

    @property
    def id_key(self) -> str:
        """The parameter by which an action names a chat of this kind."""
        return "user_id" if self.kind == "private" else f"{self.kind}_id"

    @property
    def name_kind(self) -> str:
        """Whose name the chat goes by: a private chat has its user's."""
        return "user" if self.kind == "private" else self.kind


class ChatMessage(NamedTuple):
    id: str
    chat: Chat | None  # None if the bot does not say, and the message has not been seen before
    sender: str
    sender_name: str
    segments: list[JsonObject]


def segment(kind: str, **data: str) -> JsonObject:
    return {"type": kind, "data": data}


def escape_cq(text: str) -> str:
    return text.replace("&", "&amp;").replace("[", "&#91;").replace("]", "&#93;").replace(",", "&#44;")


def unescape_cq(text: str) -> str:
    return text.replace("&#91;", "[").replace("&#93;", "]").replace("&#44;", ",").replace("&amp;", "&")


def ids_in(segments: list[JsonObject], kind: str) -> list[str]:
    """Whom or what the `at`, `reply` or `forward` segments point to."""
    return [value for part in segments if part["type"] == kind for value in part["data"].values()]


def received_segments(content: Any) -> list[JsonObject]:
    """From a list of segments or a string with CQ codes, as a bot gave it."""
    if isinstance(content, str):
        given = _parse_cq_string(content[:_LONGEST_CQ_STRING])
        is_cut = len(content) > _LONGEST_CQ_STRING
    elif isinstance(content, list):
        given = content
        is_cut = False
    else:
        return []
    segments = [_known_keys_of(part) for part in objects(given[:MOST_RECEIVED_SEGMENTS])]
    if is_cut or len(given) > MOST_RECEIVED_SEGMENTS:
        segments.append(segment("truncated"))
    return segments


def _parse_cq_string(text: str) -> list[JsonObject]:
    segments = []
    position = 0
    for code in _CQ_CODE.finditer(text):
        if code.start() > position:
            segments.append(segment("text", text=unescape_cq(text[position : code.start()])))
        pairs = (pair.partition("=") for pair in code[2].split(","))
        segments.append({"type": code[1], "data": {key: unescape_cq(value) for key, _, value in pairs}})
        position = code.end()
        if len(segments) > MOST_RECEIVED_SEGMENTS:
            return segments
    if position < len(text):
        segments.append(segment("text", text=unescape_cq(text[position:])))
    return segments


def _known_keys_of(part: JsonObject) -> JsonObject:
    kind = as_text(part.get("type"))
    data = as_object(part.get("data"))
    if kind == "reply":
        return segment(kind, id=as_text(data.get("id")))
    kept = {}
    for key in _KEPT_KEYS.get(kind, ()):
        text = as_text(data.get(key))
        is_local_path = key == "url" and not text.startswith("http")
        if text and not is_local_path:
            kept[key] = text
    return {"type": kind, "data": kept}


def as_words(segments: list[JsonObject]) -> str:
    """For reading: `@20002 look [image]`."""
    return "".join(map(_segment_as_words, segments))


def _segment_as_words(part: JsonObject) -> str:
    kind, data = part["type"], part["data"]
    if kind == "text":
        return str(data.get("text", ""))
    if kind == "at":
        return f"@{data.get('qq', '')}"
    label = data.get("id") or data.get("name") or data.get("title")
    return f"[{kind} {label}]" if label else f"[{kind}]"
