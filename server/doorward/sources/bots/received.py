"""A received message's content, cut down to segments with known keys, and those as words."""

import re
from typing import Any

from pydantic_core import from_json

from doorward.api.messages import JsonObject
from doorward.sources.bots.fields import as_object, as_text, nickname_of, objects
from doorward.sources.bots.messages import HEADING, segment, unescape_cq

# No platform lets a person send this much. The rest of a longer message is replaced by one `truncated` segment.
MOST_RECEIVED_SEGMENTS = 1000
LEFT_OUT = "[left out: it begins like a message to an operator]"
_LONGEST_CQ_STRING = 1 << 16
_LONGEST_CARD = 1 << 15
_MOST_CARDS = 4
_DEEPEST_FORWARD = 3
_FORWARD_CHARACTERS = 4000  # the message that passes this is a forward's last

_CQ_CODE = re.compile(r"\[CQ:([\w.-]+)((?:,[^\[\]]*)?)\]")
_MEDIA_KEYS = ("name", "summary", "url", "file_id", "file_size")
_KEPT_KEYS = {
    "text": ("text",),
    "at": ("qq",),
    "face": ("id",),
    "forward": ("id",),
    "share": ("title", "url"),
    "markdown": ("content",),
    **dict.fromkeys(("image", "record", "voice", "audio", "video", "file", "mface"), _MEDIA_KEYS),
}
_PATH_OR_URL = re.compile(r"[/\\]")


def received_segments(content: Any) -> list[JsonObject]:
    """From a list of segments or a string with CQ codes, as a bot gave it."""
    return _ContentReader().read(content, depth=0)


class _ContentReader:
    """Reads one message. Its limits cover the messages inside its forwards too."""

    def __init__(self) -> None:
        self._segments_left = MOST_RECEIVED_SEGMENTS
        self._cards_left = _MOST_CARDS

    def read(self, content: Any, depth: int) -> list[JsonObject]:
        is_cut = False
        if isinstance(content, str):
            is_cut = len(content) > _LONGEST_CQ_STRING
            content = _parse_cq_string(content[:_LONGEST_CQ_STRING])
        if not isinstance(content, list):
            return []
        taken = content[: self._segments_left]
        self._segments_left -= len(taken)
        segments = [self._known_keys_of(part, depth) for part in objects(taken)]
        if is_cut or len(taken) < len(content):
            segments.append(segment("truncated"))
        return segments

    def _known_keys_of(self, part: JsonObject, depth: int) -> JsonObject:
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
        if kind == "file":
            kept |= _unless_empty("name", _file_name(data))
        elif kind == "json" and self._cards_left:
            self._cards_left -= 1
            kept |= _unless_empty("summary", _words_of_card(data.get("data")))
        elif kind == "forward" and depth < _DEEPEST_FORWARD:
            kept |= _unless_empty("text", self._words_of_forward(data.get("content"), depth + 1))
        return {"type": kind, "data": kept}

    def _words_of_forward(self, content: Any, depth: int) -> str:
        """Cut only between messages, because half of a secret would not be recognised and masked."""
        if not isinstance(content, list):
            return ""
        lines, length = [], 0
        for item in objects(content[:MOST_RECEIVED_SEGMENTS]):
            if length > _FORWARD_CHARACTERS or not self._segments_left:
                lines.append("[truncated]")
                break
            self._segments_left -= 1
            node = message_of_node(item)
            name = nickname_of(as_object(node.get("sender")) or node)
            words = as_words(self.read(content_of(node), depth))
            if is_message_to_operator(words):
                words = LEFT_OUT
            lines.append(f"{name}: {words}")
            length += len(lines[-1])
        return " | ".join(lines)


def is_message_to_operator(words: str) -> bool:
    """Inside a forward its sender tells nothing, since QQ may put a placeholder account there."""
    return words.startswith((f"{HEADING}\n", f"{HEADING}\r"))


def unless_to_operator(segments: list[JsonObject]) -> list[JsonObject]:
    if is_message_to_operator(as_words(segments)):
        return [segment("text", text=LEFT_OUT)]
    return segments


def message_of_node(item: JsonObject) -> JsonObject:
    """An item of a forward is either a message, or a `node` segment that holds one."""
    return as_object(item.get("data")) if item.get("type") == "node" else item


def content_of(message: JsonObject) -> Any:
    return message.get("message") or message.get("content")


def _unless_empty(key: str, text: str) -> dict[str, str]:
    return {key: text} if text else {}


def _file_name(data: JsonObject) -> str:
    name = as_text(data.get("name") or data.get("file_name"))
    if name:
        return name
    name_or_place = as_text(data.get("file"))
    return "" if _PATH_OR_URL.search(name_or_place) else name_or_place


def _words_of_card(card: Any) -> str:
    """What a share card shows. Its links are left out, since one may be an invitation that anybody could use."""
    if isinstance(card, str) and len(card) <= _LONGEST_CARD:
        try:
            card = from_json(card)
        except ValueError:
            return ""
    fields = as_object(card)
    details = as_object(next(iter(as_object(fields.get("meta")).values()), None))
    words = as_text(fields.get("prompt"))
    for key in "title", "desc":
        text = as_text(details.get(key))
        if text not in words:
            words = f"{words} - {text}" if words else text
    return words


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


def as_words(segments: list[JsonObject]) -> str:
    """For reading: `@20002 look [image]`."""
    words = []
    follows_mention = False
    for part in segments:
        text = _segment_as_words(part)
        if not text:
            continue
        if follows_mention and not text[0].isspace():
            words.append(" ")  # or digits would read as more of the id
        words.append(text)
        follows_mention = part["type"] == "at"
    return "".join(words)


def _segment_as_words(part: JsonObject) -> str:
    kind, data = part["type"], part["data"]
    if kind == "text":
        return str(data.get("text", ""))
    if kind == "at":
        return f"@{data.get('qq', '')}"
    if kind == "markdown" and "content" in data:
        return str(data["content"])
    if kind == "json" and "summary" in data:
        return f"[card {data['summary']}]"
    label = data.get("id") or data.get("name") or data.get("title")
    head = f"{kind} {label}" if label else kind
    if kind == "forward" and "text" in data:
        return f"[{head}: {data['text']}]"
    return f"[{head}]"
