"""One checked call to a bot. The gate asks it where it acts and how to word it, and then tells it to run."""

import asyncio
import re
from contextlib import suppress

from doorward.api.messages import JsonObject
from doorward.errors import OutcomeUnknown, Refusal
from doorward.gate.policy.chats import ChatScope
from doorward.gate.source import Action, Context, Description
from doorward.redaction import Cleaned, Redactor
from doorward.sources.bots.catalog import changes
from doorward.sources.bots.catalog.cards import FREE_TEXT_LABELS, BotCardWriter
from doorward.sources.bots.catalog.images import SEND_IMAGE, read_image
from doorward.sources.bots.catalog.locations import (
    CallLocation,
    location_for_rules,
    remembered_location,
    stated_location,
)
from doorward.sources.bots.catalog.results import ResultPage
from doorward.sources.bots.catalog.scope import check_inside
from doorward.sources.bots.catalog.sending import outgoing_segments
from doorward.sources.bots.catalog.specs import BotCall
from doorward.sources.bots.catalog.uploads import UPLOAD_FILE, file_content
from doorward.sources.bots.fields import objects
from doorward.sources.bots.undo import facts_for_undo
from doorward.words import phrase

_NAME_SECONDS = 1  # a call goes on without a name
# Controls other than tab and line breaks, and Unicode's default-ignorable characters.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    r"\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e0fff]+"
)


class BotAction(Action):
    """Its methods stand in the order in which the gate calls them."""

    def __init__(self, call: BotCall) -> None:
        spec, arguments = call.spec, call.arguments
        scene = arguments["scene_type"] if spec.scenes else None
        super().__init__(operation=spec.operations[scene], arguments=arguments, summary="", like=_chat_in(arguments))
        self.native = spec.gives_content
        self._call = call
        self._has_looked_before_sending = False
        self._max_result_chars: int | None = None
        self._bot = call.bot
        self._card = BotCardWriter(spec, call.bot, arguments)
        self._set_summary_and_target(stated_location(arguments), with_names=False)

    async def finish_checking(self) -> None:
        if self._call.spec is SEND_IMAGE:
            await read_image(self._call)

    async def confine(self, chats: ChatScope) -> None:
        await check_inside(self._bot, self.operation.name, self.arguments, chats)

    async def locate(self) -> JsonObject:
        return await location_for_rules(self._bot, self.arguments)

    def as_received(self) -> list[JsonObject]:
        """The texts as people will read them, so that no face or invisible character hides a word from a rule."""
        arguments = self.arguments
        texts = {key: arguments[key] for key in FREE_TEXT_LABELS if key in arguments}
        if "message" in arguments:
            texts["message"] = "".join(part["data"].get("text", "") for part in outgoing_segments(arguments["message"]))
        if self._call.spec is UPLOAD_FILE:
            texts["content"] = file_content(arguments).decode(errors="replace")
        elif "content" in arguments:
            texts["content"] = arguments["content"]
        visible = {key: _INVISIBLE.sub("", text).strip() for key, text in texts.items()}
        if all(text == arguments[key] for key, text in visible.items()):
            return []
        return [visible]

    def admit(self) -> None:
        self._set_summary_and_target(self._card.location, with_names=True)

    def check_source(self) -> None:
        spec, connection = self._call.spec, self._bot.connection
        if spec.needs_link:
            connection.check_reachable()
        if connection.identity.account and spec.name not in connection.dialect.actions:
            raise Refusal(
                phrase("The bot {name} cannot serve {operation}.", name=self._bot.name, operation=spec.name),
                code="unsupported",
            )
        if spec.check_bot is not None:
            spec.check_bot(self._call)

    async def why_person_must_decide(self, operators: frozenset[str]) -> str | None:
        """With no card, nothing else would find the names for the record and the report."""
        if "group_id" in self.arguments:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._bot.learn_name("group", self.arguments["group_id"]), _NAME_SECONDS)
        cause = await changes.why_person_must_decide(self._bot, self._call.spec.name, self.arguments, operators)
        self.admit()
        return cause

    def describe(self) -> Description:
        return self._card.describe()

    async def look_up(self) -> Description:
        description = await self._card.look_up()
        self.admit()  # the summary can now use the names that were found
        return description

    async def note_facts(self) -> JsonObject | None:
        return await changes.facts_of(self._bot, self.arguments)

    async def changes_since(self, facts: JsonObject) -> list[str]:
        return await changes.changes_since(self._bot, self.arguments, facts)

    @property
    def is_ready(self) -> bool:
        must_look_first = self._call.spec.before_sending is not None and not self._has_looked_before_sending
        return not (must_look_first or self._bot.connection.is_connecting)

    async def ready(self) -> None:
        await self._bot.connection.wait_while_connecting()
        self.check_source()
        look = self._call.spec.before_sending
        if look is not None and not self._has_looked_before_sending:
            await look(self._call)
            self._has_looked_before_sending = True

    async def facts_for_undo(self) -> JsonObject:
        return await facts_for_undo(self._bot, self.operation.name, self.arguments)

    async def run(self, context: Context) -> JsonObject:
        call = self._call._replace(chats=context.chats)
        self._max_result_chars = context.max_result_chars
        try:
            async with asyncio.timeout(call.seconds):
                return await call.spec.run(call)
        except TimeoutError:
            raise OutcomeUnknown(phrase("The bot did not answer within {seconds:g} s.", seconds=call.seconds)) from None

    def origin_of(self, result: JsonObject) -> JsonObject:
        """The chat of a message's id may be known only now."""
        chats = set()
        if self.operation.name == "list_requests":
            flags = {row.get("flag") for row in objects(result.get("data"))}
            chats = {request.chat for request in self._bot.requests.of(self._bot.account) if request.flag in flags}
        elif "message_id" in self.arguments or "id" in self.arguments:
            chats = set(remembered_location(self._bot, self.arguments).chats)
        gave = sorted(str(chat) for chat in chats if str(chat) != self.target)
        return {"gave": gave} if gave else {}

    def clean(self, result: JsonObject, redactor: Redactor) -> Cleaned:
        if self.native:
            return redactor.clean_result(result)
        if not isinstance(result, ResultPage):
            return redactor.clean(result)
        cleaned = redactor.clean(dict(result))
        return cleaned._replace(value=result.fitted(cleaned.value, self._max_result_chars))

    def _set_summary_and_target(self, location: CallLocation, *, with_names: bool) -> None:
        self.summary = self._card.summary(location, with_names=with_names)
        self.target = str(location.chats[0]) if len(location.chats) == 1 else None
        self.subjects = (f"user:{location.user}",) if location.user else ()


def _chat_in(arguments: JsonObject) -> JsonObject:
    """The arguments that name the call's chat, for a rule about calls like it."""
    for keys in ("scene_type", "scene_id"), ("group_id",), ("user_id",):
        if all(key in arguments for key in keys):
            return {key: arguments[key] for key in keys}
    return {}
