"""One checked call to a bot, as the gate handles it."""

import asyncio
from dataclasses import dataclass

from doorward.api.messages import JsonObject
from doorward.errors import OutcomeUnknown, Refusal
from doorward.gate.policy.chats import ChatScope
from doorward.gate.source import Action, Context, Description
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.catalog import locations
from doorward.sources.bots.catalog.cards import CardWriter
from doorward.sources.bots.catalog.readings import readings_of
from doorward.sources.bots.catalog.specs import BotCall, OperationSpec

_LIKE = (("scene_type", "scene_id"), ("group_id",), ("user_id",))  # the first that a call has names its chat


class BotAction(Action):
    def __init__(self, spec: OperationSpec, bot: Bot, arguments: JsonObject, *, native: bool, seconds: float) -> None:
        scene = arguments["scene_type"] if spec.scenes else None
        super().__init__(operation=spec.operations[scene], arguments=arguments, summary="")
        self._call = BotCall(spec, bot, arguments, None, native, seconds)
        self._card = CardWriter(spec, bot, arguments)
        self._name(locations.stated_location(arguments), with_names=False)
        self.like = next(
            ({key: arguments[key] for key in keys} for keys in _LIKE if all(key in arguments for key in keys)), {}
        )

    def admit(self) -> None:
        self._name(self._card.location, with_names=True)

    def check_source(self) -> None:
        spec, bot = self._call.spec, self._call.bot
        if spec.needs_link:
            bot.connection.check_reachable()
        if bot.runs_on(*spec.impossible_on):
            raise Refusal(f"{bot.connection.identity.implementation} cannot take {spec.name}.", code="unsupported")

    @property
    def is_ready(self) -> bool:
        return not self._call.bot.connection.is_connecting

    async def ready(self) -> None:
        await self._call.bot.connection.settle()
        self.check_source()

    async def run(self, context: Context) -> JsonObject:
        call = self._call._replace(chats=context.chats)
        try:
            async with asyncio.timeout(call.seconds):
                return await call.spec.run(call)
        except TimeoutError:
            raise OutcomeUnknown(f"The bot did not answer within {call.seconds:g} s.") from None

    async def confine(self, chats: ChatScope) -> None:
        await locations.confine(self._call.bot, self.operation.name, self.arguments, chats)

    async def locate(self) -> JsonObject:
        return await locations.spellings(self._call.bot, self.arguments)

    def readings(self) -> list[JsonObject]:
        return readings_of(self.arguments)

    def describe(self) -> Description:
        return self._card.describe()

    async def look_up(self) -> Description:
        description = await self._card.look_up()
        self.admit()
        return description

    def _name(self, location: locations.CallLocation, *, with_names: bool) -> None:
        self.summary = self._card.summary(location, with_names=with_names)
        self.target = str(location.chats[0]) if len(location.chats) == 1 else None
        self.subjects = (f"user:{location.user}",) if location.user else ()


@dataclass(eq=False, kw_only=True)
class CatalogAnswer(Action):
    """A question about the catalog, which the bot never hears."""

    data: object

    async def run(self, context: Context) -> JsonObject:
        return {"data": self.data}
