"""One bot as the catalog uses it: its connection, what is known of it, and the look-ups that operations share."""

from contextlib import suppress
from typing import Any

from doorward.api.messages import JsonObject
from doorward.config.model import BotConfig
from doorward.errors import CallFailed, DoorwardError
from doorward.sources.bots.cache import BotCache
from doorward.sources.bots.connection import BotConnection
from doorward.sources.bots.dialects import Dialect
from doorward.sources.bots.fields import as_id, as_object, as_text, nickname_of, objects
from doorward.sources.bots.messages import ChatMessage
from doorward.sources.bots.requests import OpenRequestStore
from doorward.turns import TimeSlice, Turns

ACTION_SECONDS = 60
LOOK_UP_SECONDS = 10


class Bot:
    def __init__(
        self, name: str, config: BotConfig, connection: BotConnection, cache: BotCache, requests: OpenRequestStore
    ) -> None:
        self.name = name
        self.config = config
        self.connection = connection
        self.cache = cache
        self.requests = requests
        self._turns = Turns()

    @property
    def account(self) -> str:
        return self.connection.identity.account

    @property
    def dialect(self) -> Dialect:
        return self.connection.dialect

    def time_slice(self) -> TimeSlice:
        """For a loop whose length the bot decides, so that it leaves the event loop to others now and then."""
        return TimeSlice(self._turns)

    async def send(self, operation: str, params: JsonObject, seconds: float = LOOK_UP_SECONDS) -> Any:
        """Sends the action that this bot has for one of the catalog's operations, and gives the reply's data."""
        action = self.dialect.actions[operation]
        assert action is not None, f"{operation} has no single action"
        return await self.connection.call(action, params, seconds)

    async def fetch_message(self, message_id: str, seconds: float = LOOK_UP_SECONDS) -> tuple[JsonObject, ChatMessage]:
        """As the bot gave it, and as it is read. Only if the dialect `can_fetch_messages`."""
        raw = as_object(await self.send("get_message", {"message_id": message_id}, seconds))
        if "message" not in raw:
            raise CallFailed(f"The bot does not know the message {message_id}.", code="bot_error")
        return raw, self.cache.read_message({**raw, "message_id": message_id}, self.account)

    async def fetch_member(self, group_id: str, user_id: str) -> JsonObject | None:
        """None if the bot says that there is no such member."""
        if self.dialect.has_numeric_ids and not group_id.isdecimal():
            return None  # a client's `chats` can name a group of another bot
        try:
            member = as_object(await self.send("get_group_member_info", {"group_id": group_id, "user_id": user_id}))
        except CallFailed:
            return None
        self.cache.learn("user", user_id, nickname_of(member))
        return member if as_id(member.get("user_id")) == user_id else None

    async def learn_name(self, kind: str, key: str) -> None:
        """Puts the name of a user, group or channel in the cache, if it is missing there and can be had."""
        if self.cache.names.get((kind, key)):
            return
        with suppress(DoorwardError):
            if kind == "channel":
                await self.guild_of(key)
            elif kind == "group":
                group = as_object(await self.send("get_group_info", {"group_id": key}))
                self.cache.learn(kind, key, as_text(group.get("group_name")))
            else:
                user = as_object(await self.send("get_user_info", {"user_id": key}))
                self.cache.learn(kind, key, nickname_of(user))

    async def guild_of(self, channel_id: str) -> str:
        """A bot wants a guild beside each channel, and the named tools have no argument for it."""
        known = self.cache.channel_guilds.get(channel_id)
        if known:
            return known
        guild_ids = (await self._list_channels()).get(channel_id, [])
        if len(guild_ids) != 1:
            raise CallFailed(f"{len(guild_ids)} of the bot's guilds have a channel {channel_id}. See get_channel_list.")
        return guild_ids[0]

    async def _list_channels(self) -> dict[str, list[str]]:
        """Each channel's id, with the guilds that have a channel of that id. It also fills the cache."""
        if "channel" not in self.dialect.chat_kinds:
            return {}
        guilds_by_channel: dict[str, list[str]] = {}
        time_slice = self.time_slice()
        for guild in objects(await self.send("get_guild_list", {})):
            guild_id = as_id(guild.get("guild_id"))
            self.cache.learn("guild", guild_id, as_text(guild.get("guild_name")))
            for channel in objects(await self.send("get_channel_list", {"guild_id": guild_id})):
                channel_id = as_id(channel.get("channel_id"))
                self.cache.learn("channel", channel_id, as_text(channel.get("channel_name")))
                guilds_by_channel.setdefault(channel_id, []).append(guild_id)
                await time_slice.pause_if_spent()
        for channel_id, guild_ids in guilds_by_channel.items():
            if len(guild_ids) == 1:
                self.cache.channel_guilds.put(channel_id, guild_ids[0])
            await time_slice.pause_if_spent()
        return guilds_by_channel
