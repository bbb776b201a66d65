"""A call's texts as people in the chat will read them, so that a respelling cannot slip past a deny or ask rule."""

import re

from doorward.api.messages import JsonObject
from doorward.sources.bots.catalog.writes import FREE_TEXTS, file_content
from doorward.sources.bots.content import outgoing

# Controls but tab and line breaks, and Unicode's default-ignorable characters.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    r"\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e0fff]"
)


def readings_of(arguments: JsonObject) -> list[JsonObject]:
    texts = {key: arguments[key] for key in FREE_TEXTS if key in arguments}
    if "message" in arguments:
        texts["message"] = "".join(segment["data"].get("text", "") for segment in outgoing(arguments["message"]))
    if "content" in arguments:
        texts["content"] = file_content(arguments).decode(errors="replace")
    plain = {key: _INVISIBLE.sub("", text).strip() for key, text in texts.items()}
    return [] if plain.items() <= arguments.items() else [plain]
