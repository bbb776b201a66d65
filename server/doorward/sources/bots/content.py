"""Message content: the little that may be sent, and the known parts of what is received.

An outgoing message is held as one text, with each `at`, `face` and `reply` segment written as a CQ code. The caller's
own text may hold no CQ code, so two different messages are never the same text, and a rule's glob can test either form.
"""

import re
from typing import Any

from doorward.api.messages import JsonObject
from doorward.config.model import BotConfig
from doorward.sources.bots.catalog.arguments import ArgumentKind, read_account_id, read_message_id, read_text
from doorward.sources.bots.fields import as_object, as_text, objects

_MOST_SEGMENTS = 200
_SENDABLE = {"text": "text", "at": "qq", "face": "id", "reply": "id"}
_OWN_CODE = re.compile(r"\[CQ:(at|face|reply),\w+=([^\]]*)\]")
_ANY_CODE = re.compile(r"\[CQ:([\w.-]+)((?:,[^\[\]]*)?)\]")
_MEDIA = ("name", "summary", "url", "file_id", "file_size")
_RECEIVED = {
    **{kind: (key,) for kind, key in _SENDABLE.items()},
    **dict.fromkeys(("image", "record", "voice", "audio", "video", "file", "mface"), _MEDIA),
    "forward": ("id",),
    "share": ("title", "url"),
}


def _segment(kind: str, **data: str) -> JsonObject:
    return {"type": kind, "data": data}


def _escape(value: str) -> str:
    return value.replace("&", "&amp;").replace("[", "&#91;").replace("]", "&#93;").replace(",", "&#44;")


def _unescape(text: str) -> str:
    return text.replace("&#91;", "[").replace("&#93;", "]").replace("&#44;", ",").replace("&amp;", "&")


def _read_segment(given: Any, config: BotConfig) -> tuple[str, str]:
    if not isinstance(given, dict) or given.keys() != {"type", "data"} or not isinstance(given["data"], dict):
        raise ValueError('must be a text, or a list of segments like {"type": "text", "data": {"text": "hi"}}')
    kind, data = as_text(given["type"]), given["data"]
    if kind not in _SENDABLE:
        raise ValueError("may hold only text, at, face and reply segments; media, cards and forwards are never sent")
    if data.keys() != {_SENDABLE[kind]}:
        raise ValueError(f"may have only `{_SENDABLE[kind]}` in the data of its {kind} segment")
    value = data[_SENDABLE[kind]]
    try:
        if kind == "text":
            return kind, read_text(value, config)
        if kind == "at":
            return kind, "all" if value == "all" else read_account_id(value, config)
        if kind == "face" and config.protocol == 12:
            raise ValueError("has no meaning in OneBot 12")
        return kind, read_message_id(value, config)
    except ValueError as fault:
        raise ValueError(f"has a segment whose {kind}.{_SENDABLE[kind]} {fault}") from None


def _read_message(given: Any, config: BotConfig) -> str:
    listed = given if isinstance(given, list) else [given]
    if len(listed) > _MOST_SEGMENTS:
        raise ValueError(f"may have at most {_MOST_SEGMENTS} segments")
    parts = (
        [("text", read_text(given, config))] if isinstance(given, str) else [_read_segment(s, config) for s in listed]
    )
    replies = [part for part in parts if part[0] == "reply"]
    if len(replies) > 1:
        raise ValueError("may reply to only one message")
    # A code split over several text segments is still a code. Where a reply stands makes no difference to a bot.
    read_text("".join(value for kind, value in parts if kind == "text"), config)
    body = [part for part in parts if part[0] != "reply" and part[1]]
    if not body:
        raise ValueError("must not be empty")
    return "".join(
        value if kind == "text" else f"[CQ:{kind},{_SENDABLE[kind]}={_escape(value)}]" for kind, value in replies + body
    )


_SEGMENT_SCHEMA = {
    "type": "object",
    "properties": {
        "type": {"type": "string", "enum": list(_SENDABLE)},
        "data": {"type": "object", "properties": {key: {"type": "string"} for key in _SENDABLE.values()}},
    },
    "required": ["type", "data"],
}
MESSAGE = ArgumentKind({"anyOf": [{"type": "string"}, {"type": "array", "items": _SEGMENT_SCHEMA}]}, _read_message)


def outgoing(message: str) -> list[JsonObject]:
    """The OneBot 11 segments of a message that `MESSAGE` has read."""
    segments, end = [], 0
    for code in _OWN_CODE.finditer(message):
        segments += [_segment("text", text=message[end : code.start()])]
        segments += [_segment(code[1], **{_SENDABLE[code[1]]: _unescape(code[2])})]
        end = code.end()
    return [part for part in (*segments, _segment("text", text=message[end:])) if part["data"] != {"text": ""}]


def for_onebot_12(segment: JsonObject) -> JsonObject:
    data = segment["data"]
    if segment["type"] == "at":
        return _segment("mention_all") if data["qq"] == "all" else _segment("mention", user_id=data["qq"])
    return _segment("reply", message_id=data["id"]) if segment["type"] == "reply" else segment


def ids_in(segments: list[JsonObject], kind: str) -> list[str]:
    """Whom or what the `at`, `reply` or `forward` segments point to."""
    return [value for part in segments if part["type"] == kind for value in part["data"].values()]


def received(content: Any) -> list[JsonObject]:
    """OneBot 11 segments with known keys, from segments of either protocol or a CQ string."""
    return [_project(part) for part in (_parse_codes(content) if isinstance(content, str) else objects(content))]


def _parse_codes(text: str) -> list[JsonObject]:
    segments = []
    pieces = _ANY_CODE.split(text)
    for index in range(0, len(pieces), 3):
        if pieces[index]:
            segments.append(_segment("text", text=_unescape(pieces[index])))
        if index + 1 < len(pieces):
            pairs = (pair.partition("=") for pair in pieces[index + 2].split(","))
            segments.append({"type": pieces[index + 1], "data": {key: _unescape(value) for key, _, value in pairs}})
    return segments


def _project(segment: JsonObject) -> JsonObject:
    kind, data = as_text(segment.get("type")), as_object(segment.get("data"))
    if kind in ("mention", "mention_all"):
        return _segment("at", qq=as_text(data.get("user_id", "all")))
    if kind == "reply":
        return _segment(kind, id=as_text(data.get("id", data.get("message_id"))))
    kept = {key: text for key in _RECEIVED.get(kind, ()) if (text := as_text(data.get(key)))}
    if not kept.get("url", "http").startswith("http"):  # a path on the bot's host
        del kept["url"]
    return {"type": kind, "data": kept}


def as_words(segments: list[JsonObject]) -> str:
    """For reading: `@20002 look [image]`."""
    return "".join(map(_words, segments))


def _words(segment: JsonObject) -> str:
    kind, data = segment["type"], segment["data"]
    if kind == "text":
        return str(data.get("text", ""))
    if kind == "at":
        return f"@{data.get('qq', '')}"
    label = data.get("id") or data.get("name") or data.get("title")
    return f"[{kind} {label}]" if label else f"[{kind}]"
