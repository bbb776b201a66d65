"""An operator's private chat with one of the guarded bots."""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import suppress

from doorward.api.messages import JsonObject
from doorward.config.model import OPERATOR
from doorward.control.phone.channel import PhoneButton, PhoneChannel, PhoneReply, ReplyListener
from doorward.errors import CallFailed, DoorwardError
from doorward.expiring import ExpiringDict
from doorward.gate.caller import Caller
from doorward.gate.execution.limits import Budgets
from doorward.gate.source import Context
from doorward.sources.bots import BotSource
from doorward.sources.bots.fields import as_number
from doorward.sources.bots.messages import Chat, ids_in
from doorward.sources.managed import BotEvent, Services
from doorward.sources.manager import SourceManager
from doorward.words import phrase

_MOST_CHARACTERS = 3000
_OLDEST_APPROVAL_SECONDS = 300
_HEARD_SECONDS = 30 * 86400
_MOST_MISSED_MESSAGES = 20
_CLOCK_SLACK_SECONDS = 5
_TYPED_SEGMENTS = ("text", "reply", "at")  # some apps put a mention beside a quote
_CQ_CODE = re.compile(r"\[(?=CQ:)", re.IGNORECASE)
_SENDER = Caller(OPERATOR, "alert")


class BotChat(PhoneChannel):
    name = "bot"
    has_buttons = False

    def __init__(self, bot: str, user_id: str, sources: SourceManager, budgets: Budgets, services: Services) -> None:
        self._bot = bot
        self._user_id = user_id
        self._chat = Chat("private", user_id)
        self._sources = sources
        self._budgets = budgets
        self._services = services
        self._opened_at = time.time()
        self._heard: ExpiringDict[bool] = ExpiringDict(_HEARD_SECONDS)

    async def listen(self, listener: ReplyListener) -> None:
        gaps: asyncio.Queue[int] = asyncio.Queue()  # when each began

        def hear(event: BotEvent) -> None:
            data = event.data
            if event.kind == "gap" and event.bot == self._bot:
                gaps.put_nowait(data["since"])
            elif event.is_from_friend and (event.bot, event.chat) == (self._bot, str(self._chat)):
                is_late = data["timestamp"] < time.time() - _OLDEST_APPROVAL_SECONDS
                self._pass_on(listener, data["message_id"], data["timestamp"], data["message"], is_late=is_late)

        stop = self._services.events.listen(hear)
        try:
            while True:
                since = await gaps.get()
                with suppress(DoorwardError):  # a reply that gets no answer tells the operator to send it again
                    await self._catch_up(listener, since)
        finally:
            stop()

    @property
    def problem(self) -> str | None:
        bot = self._sources.sources.get(self._bot)
        if self.is_a_bots_account:
            return own_account_fault(self._user_id)
        if not isinstance(bot, BotSource) or bot.status()["state"] != "online":
            return phrase("The bot {bot} is not online.", bot=self._bot)
        for other in self._guarded_bots():
            if other is not bot and other.account == bot.account:
                return phrase(
                    "The bots {bot} and {other} are the same account, so a client could use your chat through"
                    " {other}. Remove one of them.",
                    bot=self._bot,
                    other=other.name,
                )
        if not bot.hears_events:
            return phrase("The link to {bot} brings no events, so no reply would be heard.", bot=self._bot)
        return None

    @property
    def is_a_bots_account(self) -> bool:
        """A client could then write the operator's replies."""
        return any(bot.account == self._user_id for bot in self._guarded_bots())

    def fits(self, text: str, buttons: Sequence[PhoneButton] = ()) -> bool:
        return len(text) + len(_CQ_CODE.findall(text)) <= _MOST_CHARACTERS

    def seconds_until_free(self) -> float:
        return self._budgets.wait_to_tell_operator(self._bot)

    async def send(self, text: str, buttons: Sequence[PhoneButton] = ()) -> str | None:
        bot = self._sources.get(self._bot)
        if "send_message" not in bot.tools:
            raise CallFailed(phrase("{name} cannot send messages.", name=bot.name))
        # A bot refuses text that looks like a CQ code, and a stranger's words could hold one.
        arguments = {"scene_type": "private", "scene_id": self._user_id, "message": _CQ_CODE.sub("[ ", text)}
        action = bot.prepare("send_message", arguments, _SENDER)
        self._budgets.spend_on_operator(self._bot)
        sent = await action.run(Context(_SENDER, None))
        message_id: str | None = sent["data"].get("message_id")
        return message_id

    def _guarded_bots(self) -> list[BotSource]:
        return [source for source in self._sources.sources.values() if isinstance(source, BotSource)]

    async def _catch_up(self, listener: ReplyListener, since: int) -> None:
        """Reads from the chat's history what the operator wrote while the link was down, such as `lock`."""
        source = self._sources.get(self._bot)
        if not isinstance(source, BotSource) or "get_message_history" not in source.bot.dialect.actions:
            return
        bot = source.bot
        earliest = max(since - _CLOCK_SLACK_SECONDS, int(self._opened_at))
        page = await bot.dialect.fetch_history(bot.send_action, self._chat, None, _MOST_MISSED_MESSAGES)
        for raw in page[-_MOST_MISSED_MESSAGES:]:
            message, sent_at = bot.cache.skim_message(raw, bot.account), as_number(raw.get("time"))
            if message.chat == self._chat and message.sender == self._user_id and sent_at >= earliest:
                # Late however young it is, since a history does not say which came by a temporary chat.
                self._pass_on(listener, message.id, sent_at, message.segments, is_late=True)

    def _pass_on(
        self, listener: ReplyListener, message_id: str, sent_at: int, segments: list[JsonObject], *, is_late: bool
    ) -> None:
        if self.is_a_bots_account or not all(part["type"] in _TYPED_SEGMENTS for part in segments):
            return
        # A bot may report a message again, and `lock` has no code that could be used up.
        if self._heard.get((message_id, sent_at)):
            return
        self._heard.put((message_id, sent_at), True)
        text = "".join(part["data"].get("text", "") for part in segments)
        listener(PhoneReply(text, next(iter(ids_in(segments, "reply")), None), is_late))


def own_account_fault(user_id: str) -> str:
    return phrase("{account} is the account of a guarded bot, so it cannot be an operator's.", account=user_id)
