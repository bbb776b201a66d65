"""A chat, and what a bot has been seen to know about chats, people and messages."""

from collections.abc import Callable
from typing import NamedTuple

from doorward.api.messages import JsonObject
from doorward.expiring import ExpiringDict
from doorward.sources.bots.content import ids_in, received
from doorward.sources.bots.fields import as_id, as_object, as_text, nickname_of

_NAME_SECONDS = 86400
_MESSAGE_SECONDS = 7 * 86400
_MOST_REMEMBERED = 8192
_LONGEST_NAME = 24
_QUOTES = dict.fromkeys(map(ord, '"“”„‟″＂〃〝〞'), "'")


class Chat(NamedTuple):
    kind: str  # "group", "private" or "channel"
    id: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.id}"


class ChatMessage(NamedTuple):
    id: str
    chat: Chat | None
    sender: str
    sender_name: str
    segments: list[JsonObject]


class BotCache:
    """Bounded, and kept only in memory: chat is never stored."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self.names: ExpiringDict[str] = ExpiringDict(
            _NAME_SECONDS, _MOST_REMEMBERED
        )  # by kind ("user", "group", ...) and id
        self.message_chats: ExpiringDict[Chat] = ExpiringDict(_MESSAGE_SECONDS, _MOST_REMEMBERED)
        self.forward_chats: ExpiringDict[frozenset[Chat]] = ExpiringDict(_MESSAGE_SECONDS)
        self.channel_guilds: ExpiringDict[str] = ExpiringDict(_NAME_SECONDS)
        self._redact = redact

    def learn(self, kind: str, key: str, name: str) -> None:
        if key and name and self.names.get((kind, key)) != name:
            self.names.put((kind, key), name)

    def learn_names(self, rows: list[JsonObject]) -> None:
        """From what a client has read, so that later cards and notices need no look-up."""
        for row in rows:
            self.learn("user", as_id(row.get("user_id")), nickname_of(row))
            self.learn("group", as_id(row.get("group_id")), as_text(row.get("group_name")))

    def read_message(self, raw: JsonObject, account: str, known_chat: Chat | None = None) -> ChatMessage:
        """Reads a message of either protocol, and remembers where it and its forwards belong."""
        sender = as_object(raw.get("sender"))
        message_id, user_id = as_text(raw.get("message_id")), as_id(sender.get("user_id") or raw.get("user_id"))
        chat = _chat_of(raw, user_id, account) or known_chat or self.message_chats.get(message_id)
        segments = received(raw.get("message", raw.get("content")))
        is_temporary = raw.get("sub_type") == "group"  # NapCat gives every such sender the same made-up name
        nickname = (is_temporary and self.names.get(("user", user_id))) or nickname_of(sender)
        if not is_temporary:
            self.learn("user", user_id, nickname)
        if chat is not None:
            self.message_chats.put(message_id, chat)
            self.learn_forwards(segments, frozenset({chat}))
            if chat.kind == "group":
                self.learn("group", chat.id, as_text(raw.get("group_name")))
        return ChatMessage(message_id, chat, user_id, as_text(sender.get("card")) or nickname, segments)

    def learn_forwards(self, segments: list[JsonObject], chats: frozenset[Chat]) -> None:
        for forward_id in ids_in(segments, "forward"):
            self.forward_chats.put(forward_id, chats | (self.forward_chats.get(forward_id) or frozenset()))

    def label(self, kind: str, key: str) -> str:
        """`"Alice" (20002)`, or `user 20002` while the name is not known."""
        name = self.names.get((kind, key))
        return f"{self.quote(name)} ({key})" if name else f"{kind} {key}"

    def quote(self, text: str) -> str:
        """A stranger's words, so that they cannot pose as part of a summary or push the rest of it out of sight."""
        plain = " ".join(self._redact(text).split()).translate(_QUOTES)
        shown = "".join(character if character.isprintable() else "\ufffd" for character in plain[:_LONGEST_NAME])
        return f'"{shown}{"…" if len(plain) > _LONGEST_NAME else ""}"'


def _chat_of(raw: JsonObject, sender: str, account: str) -> Chat | None:
    # By type alone: a temporary private chat also carries a group's id.
    kind = as_text(raw.get("message_type") or raw.get("detail_type"))
    if kind == "private":
        is_own = sender == account or not account
        key = as_id(raw.get("target_id")) if is_own else sender
    else:
        key = as_id(raw.get(f"{kind}_id")) if kind in ("group", "channel") else ""
    return Chat(kind, key) if key else None
