"""Chats and messages. Inside Doorward, a message's content is always a list of OneBot 11 segments with known keys."""

from typing import NamedTuple

from doorward.api.messages import JsonObject

HEADING = "Doorward:"  # the first line of every card, answer and alert that an operator gets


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
