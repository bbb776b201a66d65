"""One bot as the catalog uses it: calls in its own protocol, and the look-ups that several operations share."""

from contextlib import suppress
from typing import Any

from doorward.api.messages import JsonObject
from doorward.config.model import BotConfig
from doorward.errors import CallFailed, DoorwardError
from doorward.gate.policy.chats import ChatScope
from doorward.sources.bots.cache import BotCache, ChatMessage
from doorward.sources.bots.connection import BotConnection
from doorward.sources.bots.fields import as_id, as_object, as_text, nickname_of, objects
from doorward.sources.bots.requests import OpenRequest, OpenRequestStore

ACTION_SECONDS = 60
LOOK_UP_SECONDS = 10
_NUMERIC_IN_ONEBOT_11 = ("user_id", "group_id", "message_id", "message_seq")


class Bot:
    def __init__(
        self, name: str, config: BotConfig, connection: BotConnection, cache: BotCache, requests: OpenRequestStore
    ) -> None:
        self.name = name
        self.config = config
        self.connection = connection
        self.cache = cache
        self.requests = requests

    @property
    def account(self) -> str:
        return self.connection.identity.account

    def runs_on(self, *implementations: str) -> bool:
        return self.connection.identity.implementation.startswith(implementations)

    async def call(self, action: str, params: JsonObject, seconds: float = LOOK_UP_SECONDS) -> Any:
        if self.config.protocol == 11:
            params = {key: int(value) if key in _NUMERIC_IN_ONEBOT_11 else value for key, value in params.items()}
        return await self.connection.call(action, params, seconds)

    async def fetch_message(self, message_id: str, seconds: float = LOOK_UP_SECONDS) -> tuple[JsonObject, ChatMessage]:
        raw = as_object(await self.call("get_msg", {"message_id": message_id}, seconds))
        if "message" not in raw:
            raise CallFailed(f"The bot does not know the message {message_id}.", code="bot_error")
        return raw, self.cache.read_message({**raw, "message_id": message_id}, self.account)

    def request_with(self, flag: str, *, to_group: bool) -> OpenRequest | None:
        """NapCat's flag for a friend request is its time, so two may share one; then neither can be named."""
        found = [
            each for each in self.requests.of(self.account) if each.flag == flag and bool(each.group_id) == to_group
        ]
        return found[0] if len(found) == 1 else None

    async def guild_of(self, channel_id: str) -> str:
        """OneBot 12 wants a guild beside each channel, and the named tools have no argument for it."""
        if guild_id := self.cache.channel_guilds.get(channel_id):
            return guild_id
        homes: dict[str, list[str]] = {}
        for guild in objects(await self.call("get_guild_list", {})):
            self.cache.learn("guild", guild_id := as_id(guild.get("guild_id")), as_text(guild.get("guild_name")))
            for channel in objects(await self.call("get_channel_list", {"guild_id": guild_id})):
                self.cache.learn(
                    "channel", key := as_id(channel.get("channel_id")), as_text(channel.get("channel_name"))
                )
                homes.setdefault(key, []).append(guild_id)
        for key, guild_ids in homes.items():
            if len(guild_ids) == 1:
                self.cache.channel_guilds.put(key, guild_ids[0])
        if len(found := homes.get(channel_id, [])) != 1:
            raise CallFailed(f"{len(found)} of the bot's guilds have a channel {channel_id}. See get_channel_list.")
        return found[0]

    async def member(self, group_id: str, user_id: str) -> JsonObject | None:
        """None if the bot says that there is no such member."""
        try:
            found = as_object(await self.call("get_group_member_info", {"group_id": group_id, "user_id": user_id}))
        except CallFailed:
            return None
        self.cache.learn("user", user_id, nickname_of(found))
        return found if as_id(found.get("user_id")) == user_id else None

    async def learn_name(self, kind: str, key: str) -> None:
        """If it is not known, and can be had."""
        if self.cache.names.get((kind, key)):
            return
        with suppress(DoorwardError):
            if kind == "channel":
                await self.guild_of(key)
            elif kind == "group":
                group = as_object(await self.call("get_group_info", {"group_id": key}))
                self.cache.learn(kind, key, as_text(group.get("group_name")))
            else:
                action = "get_stranger_info" if self.config.protocol == 11 else "get_user_info"
                self.cache.learn(kind, key, nickname_of(as_object(await self.call(action, {"user_id": key}))))

    async def guilds_with(self, chats: ChatScope) -> set[str]:
        """The guilds that have one of these chats as a channel."""
        guilds = set()
        for kind, _, key in (chat.partition(":") for chat in chats.open_chats() or ()):
            if kind == "channel":
                with suppress(CallFailed):
                    guilds.add(await self.guild_of(key))
        return guilds
