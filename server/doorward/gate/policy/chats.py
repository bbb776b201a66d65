"""The chats that a client may see and act in on one bot. Every route to a chat asks this one type."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache

from doorward.api.messages import JsonObject
from doorward.gate.policy.conditions import CHAT_ID_KEYS, TARGET, Choices, Condition, Glob, Regex
from doorward.gate.policy.rules import CompiledRule, RuleSet

_CHAT_KEYS = CHAT_ID_KEYS | {"scene_type", TARGET}
CHAT_PREFIXES = ("group:", "private:", "channel:")
_REMEMBERED_CHATS = 4096


def closes_chats(rule: CompiledRule) -> bool:
    """Whether it denies every call in the chats that it matches, whatever the tool and its other arguments."""
    if rule.then != "deny" or rule.config.tool or not rule.config.when.keys() <= _CHAT_KEYS:
        return False
    return all(_is_about_chats(each) for each in rule.conditions if each.key == TARGET)


def _is_about_chats(target: Condition) -> bool:
    """A rule about files, such as `target = { glob = "*.env" }`, must not cost a client its bots' logs."""
    if isinstance(target, Choices):
        return any(text.startswith(CHAT_PREFIXES) for text in target.caseless)
    if isinstance(target, Glob):
        return target.glob.casefold().startswith(CHAT_PREFIXES)
    return isinstance(target, Regex) and any(prefix[:-1] in target.regex.casefold() for prefix in CHAT_PREFIXES)


def is_among(chat: str | None, listed: Collection[str]) -> bool:
    """In a list of chats, "group:*" stands for every group, and likewise for the other kinds."""
    return chat is not None and (chat in listed or f"{chat.partition(':')[0]}:*" in listed)


class ChatScope:
    """What a client's `chats` allows, less what deny rules close and the operators' chats with the bot.

    A chat is written like "group:30001". Where nothing limits a client, `Policy.chat_scope` gives None.
    """

    def __init__(
        self,
        listed: Iterable[str] | None,
        closing_rules: Sequence[CompiledRule] = (),
        operator_chats: Iterable[str] = (),
    ) -> None:
        # The client's own `chats`. None: it has every chat that no rule closes, and those cannot be listed.
        self.listed = None if listed is None else frozenset(listed)
        self.closing_rules = closing_rules
        # Cards and their replies pass here. A client that could write here could pass off a card of its own.
        self.operator_chats = frozenset(operator_chats)
        self._rules = RuleSet(closing_rules)
        self._closing_rule = lru_cache(_REMEMBERED_CHATS)(self._find_closing_rule)

    # A call is checked against these in turn, so that its refusal can name the cause.
    @cached_property
    def by_list(self) -> "ChatScope":
        return ChatScope(self.listed)

    @cached_property
    def by_operators(self) -> "ChatScope":
        return ChatScope(None, operator_chats=self.operator_chats)

    @cached_property
    def by_list_and_rules(self) -> "ChatScope":
        return ChatScope(self.listed, self.closing_rules)

    @property
    def lacks_only_operator_chats(self) -> bool:
        return self.listed is None and not self.closing_rules

    @property
    def needs_guild(self) -> bool:
        """Whether a rule closes a whole guild, so that `allows` should be told a channel's guild."""
        return "guild_id" in self._rules.keys

    def allows(self, chat: str | None, guild_id: str | None = None) -> bool:
        """None stands for what belongs to no chat, which only a list of `chats` or a closed guild keeps out."""
        if self.listed is not None and not is_among(chat, self.listed):
            return False
        if chat is not None and self.operator_chats and self._is_operators(chat):
            return False
        if chat is None:
            return guild_id is None or not self.closes_guild(guild_id)
        return not self.closing_rules or self._closing_rule(chat, guild_id) is None

    def __contains__(self, chat: str | None) -> bool:
        return self.allows(chat)

    def closes_guild(self, guild_id: str) -> bool:
        return self._rules.decide({"guild_id": guild_id}) is not None

    def open_chats(self) -> list[str] | None:
        """The listed chats that no rule closes, in order. None if the client has no list."""
        if self.listed is None:
            return None
        return sorted(filter(self.allows, self.listed))

    def _is_operators(self, chat: str) -> bool:
        """OneBot 12's ids are free text, which a bot may still read as a number."""
        kind, _, chat_id = chat.partition(":")
        return chat in self.operator_chats or f"{kind}:{chat_id.lstrip('+0')}" in self.operator_chats

    def _find_closing_rule(self, chat: str, guild_id: str | None) -> CompiledRule | None:
        kind, _, chat_id = chat.partition(":")
        id_key = "user_id" if kind == "private" else f"{kind}_id"
        arguments: JsonObject = {"scene_type": kind, "scene_id": chat_id, id_key: chat_id, "guild_id": guild_id}
        return self._rules.decide(arguments | {TARGET: chat})
