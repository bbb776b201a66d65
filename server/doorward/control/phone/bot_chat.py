"""An operator's private chat with one of the guarded bots."""

import asyncio
import re
import time
from collections.abc import Sequence

from doorward.config.model import OPERATOR
from doorward.control.phone.channel import PhoneButton, PhoneChannel, PhoneReply, ReplyListener
from doorward.errors import CallFailed
from doorward.expiring import ExpiringDict
from doorward.gate.caller import Caller
from doorward.gate.execution.limits import Budgets
from doorward.gate.source import Context
from doorward.sources.bots import BotSource
from doorward.sources.bots.messages import ids_in
from doorward.sources.managed import BotEvent, Services
from doorward.sources.manager import SourceManager
from doorward.words import phrase

_MOST_CHARACTERS = 3000
_OLDEST_REPLY_SECONDS = 300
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
        self._sources = sources
        self._budgets = budgets
        self._services = services
        self._opened_at = time.time()
        self._heard: ExpiringDict[bool] = ExpiringDict(2 * _OLDEST_REPLY_SECONDS)

    async def listen(self, listener: ReplyListener) -> None:
        def hear(event: BotEvent) -> None:
            if event.is_from_friend and self._is_operators(event) and self._is_new(event):
                segments = event.data["message"]
                text = "".join(part["data"].get("text", "") for part in segments)
                listener(PhoneReply(text, next(iter(ids_in(segments, "reply")), None)))

        stop = self._services.events.listen(hear)
        try:
            await asyncio.Event().wait()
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

    def _is_operators(self, event: BotEvent) -> bool:
        if (event.bot, event.chat) != (self._bot, f"private:{self._user_id}") or self.is_a_bots_account:
            return False
        return all(part["type"] in _TYPED_SEGMENTS for part in event.data["message"])

    def _is_new(self, event: BotEvent) -> bool:
        """A bot may report old messages again when it reconnects, and `lock` has no code that could be used up."""
        sent_at = event.data["timestamp"]
        key = event.data["message_id"], sent_at
        if self._heard.get(key):
            return False
        self._heard.put(key, True)
        if sent_at >= max(self._opened_at - _CLOCK_SLACK_SECONDS, time.time() - _OLDEST_REPLY_SECONDS):
            return True
        summary = phrase(
            "An old message from the operator's account {account} was ignored. If it was new, check this host's clock",
            account=self._user_id,
        )
        self._services.recorder.note("alert", summary, source=self._bot)
        return False


def own_account_fault(user_id: str) -> str:
    return phrase("{account} is the account of a guarded bot, so it cannot be an operator's.", account=user_id)
