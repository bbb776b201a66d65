"""What Doorward has seen of a bot's world: names, and which chat each message and forward belongs to."""

from typing import cast

from doorward.api.messages import JsonObject
from doorward.expiring import ExpiringDict
from doorward.redaction import Redactor
from doorward.sources.bots.fields import as_id, as_object, as_text, nickname_of
from doorward.sources.bots.messages import Chat, ChatMessage, ids_in
from doorward.sources.bots.received import content_of, received_segments, unless_to_operator
from doorward.words import phrase

_NAME_SECONDS = 86400
_MESSAGE_SECONDS = 7 * 86400
_MEMBER_LAG_SECONDS = 90
_MOST_REMEMBERED = 8192
_LONGEST_QUOTE = 24
_MOST_REDACTED_CHARACTERS = 2048
_NO_DOUBLE_QUOTES = dict.fromkeys(map(ord, '"“”„‟″＂〃〝〞'), "'")


class BotCache:
    """Bounded, and kept only in memory: chat is never stored."""

    def __init__(self, redactor: Redactor) -> None:
        # By kind ("user", "group", "guild" or "channel") and id.
        self.names: ExpiringDict[str] = ExpiringDict(_NAME_SECONDS, _MOST_REMEMBERED)
        self.message_chats: ExpiringDict[Chat] = ExpiringDict(_MESSAGE_SECONDS, _MOST_REMEMBERED)
        self.recalled: ExpiringDict[bool] = ExpiringDict(_MESSAGE_SECONDS)  # by message id
        # From notices, by group and user. SnowLuma answers from a member list up to a minute old, whatever it is asked.
        self.new_admins: ExpiringDict[bool] = ExpiringDict(_MEMBER_LAG_SECONDS)
        self.new_mute_ends: ExpiringDict[int] = ExpiringDict(_MEMBER_LAG_SECONDS)
        self.departures: ExpiringDict[bool] = ExpiringDict(_MEMBER_LAG_SECONDS)
        self.forward_chats: ExpiringDict[frozenset[Chat]] = ExpiringDict(_MESSAGE_SECONDS)
        self.channel_guilds: ExpiringDict[str] = ExpiringDict(_NAME_SECONDS)
        self.redactor = redactor

    def learn(self, kind: str, key: str, name: str) -> None:
        if key and name and self.names.get((kind, key)) != name:
            self.names.put((kind, key), name)

    def learn_names(self, rows: list[JsonObject]) -> None:
        """From what a client has read, so that later cards and notices need no look-up."""
        for row in rows:
            self.learn("user", as_id(row.get("user_id")), nickname_of(row))
            self.learn("group", as_id(row.get("group_id")), as_text(row.get("group_name")))

    def read_message(self, raw: JsonObject, account: str, known_chat: Chat | None = None) -> ChatMessage:
        """Reads a message in OneBot 11's form, and remembers where it and its forwards belong."""
        message = self.skim_message(raw, account, known_chat)
        self.remember(message)
        return message

    def skim_message(self, raw: JsonObject, account: str, known_chat: Chat | None = None) -> ChatMessage:
        """For a search, whose thousands of messages would push out the ids that clients hold."""
        sender = as_object(raw.get("sender"))
        message_id = as_text(raw.get("message_id"))
        user_id = as_id(sender.get("user_id") or raw.get("user_id"))
        chat = _chat_of(raw, user_id, account) or known_chat or self.message_chats.get(message_id)
        segments = received_segments(content_of(raw))
        if user_id == account and (chat is None or chat.kind == "private"):
            # Cards outlast the config that closed their chat, and the chat that gets alerts is never closed.
            segments = unless_to_operator(segments)
        nickname = nickname_of(sender)
        if raw.get("sub_type") == "group":
            # A temporary private chat. The name that comes with one can be a placeholder, so it is not learnt.
            nickname = self.names.get(("user", user_id)) or nickname
        else:
            self.learn("user", user_id, nickname)
        if chat is not None and chat.kind == "group":
            self.learn("group", chat.id, as_text(raw.get("group_name")))
        return ChatMessage(message_id, chat, user_id, as_text(sender.get("card")) or nickname, segments)

    def remember(self, message: ChatMessage) -> None:
        if message.chat is not None:
            self.message_chats.put(message.id, message.chat)
            self.learn_forwards(message.segments, frozenset({message.chat}))

    def learn_forwards(self, segments: list[JsonObject], chats: frozenset[Chat]) -> None:
        for forward_id in ids_in(segments, "forward"):
            known = self.forward_chats.get(forward_id) or frozenset()
            self.forward_chats.put(forward_id, known | chats)

    def new_mute_ends_in(self, group_id: str) -> dict[str, int]:
        """By user. 0 for a mute that was lifted."""
        members = cast(list[tuple[tuple[str, str], int]], self.new_mute_ends.items())
        return {user_id: until for (its_group, user_id), until in members if its_group == group_id}

    def label(self, kind: str, key: str) -> str:
        """`"Alice" (20002)`, or `user 20002` while the name is not known."""
        name = self.names.get((kind, key))
        if name:
            return f"{self.quote(name)} ({key})"
        return nameless_label(kind, key)

    def quote(self, text: str, longest: int = _LONGEST_QUOTE) -> str:
        """A stranger's words, so that they cannot pose as part of a summary or push the rest of it out of sight."""
        plain = " ".join(self.redacted_start(text).split()).translate(_NO_DOUBLE_QUOTES)
        shown = "".join(character if character.isprintable() else "\ufffd" for character in plain[:longest])
        if len(plain) > longest:
            shown += "…"
        return f'"{shown}"'

    def redacted_start(self, text: str) -> str:
        """For showing how a text begins, without the cost of redacting a huge one whole."""
        if len(text) <= _MOST_REDACTED_CHARACTERS:
            return self.redactor.text(text)
        return str(self.redactor.excerpt(text).value)


def nameless_label(kind: str, key: str) -> str:
    match kind:
        case "user":
            return phrase("user {id}", id=key)
        case "group":
            return phrase("group {id}", id=key)
        case "guild":
            return phrase("guild {id}", id=key)
        case _:
            return phrase("channel {id}", id=key)


def _chat_of(raw: JsonObject, sender: str, account: str) -> Chat | None:
    # The type decides, because a temporary private chat also carries a group's id.
    kind = as_text(raw.get("message_type"))
    if kind in ("group", "channel"):
        key = as_id(raw.get(f"{kind}_id"))
    elif kind != "private":
        return None
    elif account and sender != account:
        key = sender
    else:
        key = as_id(raw.get("target_id"))  # the bot's own message belongs to the chat with whoever received it
    return Chat(kind, key) if key else None
