"""One checked call to a bot, as the gate handles it."""

import asyncio
from dataclasses import dataclass

from doorward.api.messages import JsonObject
from doorward.errors import OutcomeUnknown, Refusal
from doorward.gate.source import Action, Context, Description
from doorward.sources.bots import places
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.cards import Wording
from doorward.sources.bots.entries import Entry, Job
from doorward.sources.bots.readings import readings_of

_LIKE = (("scene_type", "scene_id"), ("group_id",), ("user_id",))  # the first that a call has names its chat


class BotAction(Action):
    def __init__(self, entry: Entry, bot: Bot, arguments: JsonObject, *, native: bool, seconds: float) -> None:
        scene = arguments["scene_type"] if entry.scenes else None
        super().__init__(operation=entry.operations[scene], arguments=arguments, summary="")
        self._job = Job(entry, bot, arguments, None, native, seconds)
        self._wording = Wording(entry, bot, arguments)
        self._name(places.stated_place(arguments), with_names=False)
        self.like = next(
            ({key: arguments[key] for key in keys} for keys in _LIKE if all(key in arguments for key in keys)), {}
        )

    def admit(self) -> None:
        self._name(self._wording.place, with_names=True)

    def check_source(self) -> None:
        entry, bot = self._job.entry, self._job.bot
        if entry.needs_link:
            bot.connection.check_reachable()
        if bot.runs_on(*entry.impossible_on):
            raise Refusal(f"{bot.connection.identity.implementation} cannot take {entry.name}.", code="unsupported")

    @property
    def is_ready(self) -> bool:
        return not self._job.bot.connection.is_connecting

    async def ready(self) -> None:
        await self._job.bot.connection.settle()
        self.check_source()

    async def run(self, context: Context) -> JsonObject:
        job = self._job._replace(chats=context.chats)
        try:
            async with asyncio.timeout(job.seconds):
                return await job.entry.run(job)
        except TimeoutError:
            raise OutcomeUnknown(f"The bot did not answer within {job.seconds:g} s.") from None

    async def confine(self, chats: frozenset[str]) -> None:
        await places.confine(self._job.bot, self.operation.name, self.arguments, chats)

    async def locate(self) -> JsonObject:
        return await places.spellings(self._job.bot, self.arguments)

    def readings(self) -> list[JsonObject]:
        return readings_of(self.arguments)

    def describe(self) -> Description:
        return self._wording.describe()

    async def look_up(self) -> Description:
        description = await self._wording.look_up()
        self.admit()
        return description

    def _name(self, place: places.Place, *, with_names: bool) -> None:
        self.summary = self._wording.summary(place, with_names=with_names)
        self.target = str(place.chats[0]) if len(place.chats) == 1 else None
        self.subjects = (f"user:{place.user}",) if place.user else ()


@dataclass(eq=False, kw_only=True)
class Answer(Action):
    """A question about the catalog, which the bot never hears."""

    data: object

    async def run(self, context: Context) -> JsonObject:
        return {"data": self.data}
