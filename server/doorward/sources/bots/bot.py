"""One bot as the catalog uses it: its connection, what is known of it, and the look-ups that operations share."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from doorward.api.messages import JsonObject
from doorward.config.model import BotConfig
from doorward.errors import CallFailed, DoorwardError, Refusal
from doorward.sources.bots.cache import BotCache
from doorward.sources.bots.connection import BotConnection
from doorward.sources.bots.dialects import Dialect
from doorward.sources.bots.fields import as_id, as_object, as_text, nickname_of, objects
from doorward.sources.bots.messages import ChatMessage
from doorward.sources.bots.requests import OpenRequestStore
from doorward.turns import TimeSlice, Turns
from doorward.words import phrase

log = logging.getLogger(__name__)

ACTION_SECONDS = 60
LOOK_UP_SECONDS = 10
_MOST_BACKGROUND_JOBS = 200
_REREAD_PAGES, _REREAD_AT_ONCE = 10, 100


class Bot:
    def __init__(
        self,
        name: str,
        config: BotConfig,
        connection: BotConnection,
        cache: BotCache,
        requests: OpenRequestStore,
        data_folder: Path,
    ) -> None:
        self.name = name
        self.config = config
        self.connection = connection
        self.cache = cache
        self.requests = requests
        self.data_folder = data_folder
        self.background_jobs: set[asyncio.Task[None]] = set()
        self.hears_events_since: float | None = None  # without a gap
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

    def in_background(self, look_up: Coroutine[Any, Any, object]) -> None:
        """For a look-up that nobody waits for. It may fail, and it is dropped if the bot is behind with many."""

        async def run() -> None:
            try:
                await look_up
            except DoorwardError as error:
                log.debug("A look-up on %s failed: %s", self.name, error)

        if len(self.background_jobs) >= _MOST_BACKGROUND_JOBS:
            look_up.close()
            return
        job = asyncio.create_task(run())
        self.background_jobs.add(job)
        job.add_done_callback(self.background_jobs.discard)
        job.add_done_callback(lambda _: look_up.close())  # it may have been cancelled before it began

    async def send_action(self, action: str, params: JsonObject) -> Any:
        """For a look-up by a dialect's method that picks the action itself."""
        return await self.connection.call(action, params, LOOK_UP_SECONDS)

    async def send(self, operation: str, params: JsonObject, seconds: float = LOOK_UP_SECONDS) -> Any:
        """Sends the action that this bot has for one of the catalog's operations, and gives the reply's data."""
        await self.connection.wait_while_connecting()  # the dialect is known only then
        if operation not in self.dialect.actions:
            raise Refusal(
                phrase("The bot {name} cannot serve {operation}.", name=self.name, operation=operation),
                code="unsupported",
            )
        action = self.dialect.actions[operation]
        assert action is not None, f"{operation} has no single action"
        return await self.connection.call(action, params, seconds)

    async def fetch_message(self, message_id: str, seconds: float = LOOK_UP_SECONDS) -> tuple[JsonObject, ChatMessage]:
        """As the bot gave it, and as it is read. Only if the dialect `can_fetch_messages`."""
        try:
            raw = as_object(await self.send("get_message", {"message_id": message_id}, seconds))
        except CallFailed:
            if not await self._reread(message_id):
                raise
            raw = as_object(await self.send("get_message", {"message_id": message_id}, seconds))
        if "message" not in raw:
            raise CallFailed(
                phrase("The bot does not know the message {message_id}.", message_id=message_id), code="bot_error"
            )
        return raw, self.cache.read_message({**raw, "message_id": message_id}, self.account)

    async def renew_message_id(self, message_id: str) -> None:
        """Before an action that names a message, in case the bot has forgotten its id."""
        if self.dialect.forgets_message_ids and self.cache.message_chats.get(message_id):
            with suppress(DoorwardError):  # the action itself will say what is wrong
                await self.fetch_message(message_id)

    async def _reread(self, message_id: str) -> bool:
        """Has a bot that forgets ids meet the message again, in its chat's history. False if it was not there."""
        dialect, chat = self.dialect, self.cache.message_chats.get(message_id)
        if not dialect.forgets_message_ids or chat is None or self.cache.recalled.get(message_id):
            return False
        anchor = None
        with suppress(CallFailed):
            for _ in range(_REREAD_PAGES):
                messages = await dialect.fetch_history(self.send_action, chat, anchor, _REREAD_AT_ONCE)
                if any(as_text(each.get("message_id")) == message_id for each in messages):
                    return True
                if len(messages) < 2:  # only the anchor
                    break
                anchor = dialect.history_anchor(messages[0])
        return False

    async def group_ids(self) -> list[str]:
        return [as_id(group.get("group_id")) for group in objects(await self.send("get_group_list", {}))]

    async def fetch_member(self, group_id: str, user_id: str, *, fresh: bool = False) -> JsonObject | None:
        """None if the bot says that there is no such member."""
        if self.dialect.has_numeric_ids and not group_id.isdecimal():
            return None  # a client's `chats` can name a group of another bot
        params: JsonObject = {"group_id": group_id, "user_id": user_id}
        if fresh:
            params["no_cache"] = True
        try:
            member = as_object(await self.send("get_group_member_info", params))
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
