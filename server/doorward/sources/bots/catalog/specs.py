"""The form in which the catalog defines an operation, and the arguments that many share."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from doorward.api.messages import JsonObject, Tier
from doorward.gate.policy.chats import ChatScope
from doorward.gate.source import Operation
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.cache import Chat
from doorward.sources.bots.catalog.arguments import (
    ACCOUNT_ID,
    MESSAGE_ID,
    OPAQUE_ID,
    ArgumentSignature,
    ArgumentSpec,
    choice,
)

SCENES = ("group", "private", "channel")
GROUP_ID = ArgumentSpec(ACCOUNT_ID, "The group's id.")
USER_ID = ArgumentSpec(ACCOUNT_ID, "The user's id.")
GUILD_ID = ArgumentSpec(OPAQUE_ID, "The guild's id.")
CHANNEL_ID = ArgumentSpec(ACCOUNT_ID, "The channel's id.")
SCENE_ID = ArgumentSpec(ACCOUNT_ID, "The id of the group, user or channel.")
ONE_MESSAGE = {"message_id": ArgumentSpec(MESSAGE_ID, "The message's id, from the history, an event or a send.")}
# Accepted for programs written for OneBots, and never believed.
SCENE_HINTS = {
    "scene_type": ArgumentSpec(choice(*SCENES, "direct"), "Not needed: the id alone picks the chat.").optional(),
    "scene_id": ArgumentSpec(OPAQUE_ID, "Not needed.").optional(),
}
_NAME_A_CHAT = frozenset({"scene_id", "group_id", "user_id", "channel_id", "message_id", "flag", "id"})
_LOCATED: dict[str, JsonObject] = {
    "scene_type": choice(*SCENES).schema,
    **dict.fromkeys(("scene_id", "group_id", "user_id", "channel_id", "guild_id"), ACCOUNT_ID.schema),
}


class BotCall(NamedTuple):
    """One call, as its operation's `run` sees it."""

    spec: "OperationSpec"
    bot: Bot
    arguments: JsonObject
    chats: ChatScope | None
    native: bool  # through `call_action`, so the result has OneBot 11's keys
    seconds: float

    async def send(self, params: JsonObject | None = None, action: str | None = None) -> Any:
        action = action or self.spec.wire[self.bot.config.protocol]
        return await self.bot.call(action, self.arguments if params is None else params, self.seconds)

    def may_see(self, kind: str, key: object) -> bool:
        return self.chats is None or f"{kind}:{key}" in self.chats

    @property
    def scene(self) -> Chat:
        return Chat(self.arguments["scene_type"], self.arguments["scene_id"])


@dataclass(frozen=True)
class ActionForm:
    """An action that `call_action` takes, where its parameters are not simply its operation's arguments."""

    arguments: Mapping[str, ArgumentSpec]
    canonical: Callable[[JsonObject], JsonObject] = dict
    scenes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class OperationSpec:
    name: str
    tier: Tier
    about: str  # for the model
    summary: str | Callable[[JsonObject], str]  # for the operator; {chat}, {user} and any argument are filled in
    run: Callable[[BotCall], Awaitable[JsonObject]]
    wire: Mapping[int, str]  # by protocol: the action sent, or "" where `run` picks it
    arguments: Mapping[str, ArgumentSpec] = field(default_factory=dict)
    ignored: Mapping[str, ArgumentSpec] = field(default_factory=dict)  # checked, then dropped
    actions: Mapping[str, ActionForm | None] = field(default_factory=dict)
    is_tool: bool = True
    needs_link: bool = True
    impossible_on: tuple[str, ...] = ()  # implementations that would misread it, by the start of their name
    also: tuple[str, ...] = ()  # another operation that this one is a part of
    scenes: tuple[str, ...] = ()  # for one that takes `scene_type`: each is an operation of its own
    check: Callable[[JsonObject], object] | None = None  # of arguments that depend on each other

    @cached_property
    def forms(self) -> dict[str, tuple[ArgumentSignature, ActionForm]]:
        forms = {name: form or ActionForm(self.arguments) for name, form in self.actions.items()}
        return {name: (ArgumentSignature(form.arguments), form) for name, form in forms.items()}

    @cached_property
    def operations(self) -> dict[str | None, Operation]:
        """By scene."""
        scenes: tuple[str | None, ...] = self.scenes or (None,)
        return {scene: self._operation(scene) for scene in scenes}

    def _operation(self, scene: str | None) -> Operation:
        actions = [name for name, (_, form) in self.forms.items() if scene is None or scene in form.scenes]
        parameters = {name: argument.kind.schema for name, argument in self.arguments.items()}
        if not _NAME_A_CHAT.isdisjoint(parameters):
            parameters = _LOCATED | parameters
        if scene is not None:
            parameters["scene_type"] = choice(scene).schema
        return Operation(self.name, self.tier, frozenset({self.name, *self.also, *actions}), parameters)


def in_scene(scene: str, arguments: Mapping[str, ArgumentSpec], **renamed: str) -> ActionForm:
    """An action that names its chat by `group_id` or `user_id`."""
    key, argument = ("group_id", GROUP_ID) if scene == "group" else ("user_id", USER_ID)
    names = {key: "scene_id", **renamed}

    def canonical(params: JsonObject) -> JsonObject:
        return {"scene_type": scene} | {names.get(name, name): value for name, value in params.items()}

    return ActionForm({key: argument, **arguments}, canonical, (scene,))
