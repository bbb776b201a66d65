"""`send_message`: what a message may hold, and how it is sent.

Once read, a message is one text, with each `at`, `face` and `reply` segment written as a CQ code. The caller's own text
may hold no CQ code, so two different messages are never the same text, and a rule's glob can test either form.
"""

import re
from contextlib import suppress
from typing import Any

from doorward.api.messages import JsonObject
from doorward.config.model import BotConfig
from doorward.errors import CallFailed, InvalidArguments, OutcomeUnknown, Refusal
from doorward.gate.arguments import json_in_text
from doorward.sources.bots.catalog.arguments import (
    SWITCH,
    ArgumentKind,
    ArgumentSpec,
    choice,
    read_account_id,
    read_message_id,
    read_text,
)
from doorward.sources.bots.catalog.specs import (
    ACCEPTED,
    GROUP_ID,
    SCENE_ID,
    SCENES,
    USER_ID,
    ActionForm,
    BotCall,
    OperationSpec,
    form_in_scene,
)
from doorward.sources.bots.catalog.summaries import SummaryWords
from doorward.sources.bots.dialects import dialect_for
from doorward.sources.bots.fields import as_id, as_object, as_text, objects
from doorward.sources.bots.messages import escape_cq, ids_in, segment, unescape_cq
from doorward.words import phrase

_MOST_SEGMENTS = 200
_DATA_KEYS = {"text": "text", "at": "qq", "face": "id", "reply": "id"}  # each kind of segment, with its one key
_OWN_CODE = re.compile(r"\[CQ:(at|face|reply),\w+=([^\]]*)\]")


async def _send(call: BotCall) -> JsonObject:
    return await send_segments(call, outgoing_segments(call.arguments["message"]))


async def send_segments(call: BotCall, segments: list[JsonObject]) -> JsonObject:
    bot, chat = call.bot, call.chat
    via = call.arguments.get("via_group", "")
    if chat.kind == "channel":
        try:
            via = await bot.guild_of(chat.id)
        except OutcomeUnknown as error:
            raise Refusal(f"Not sent, because the channel's guild could not be looked up. {error}") from None
    sent = await bot.dialect.send_message(call.send_action, chat, segments, via)
    message_id = as_object(sent).get("message_id")
    if not as_text(message_id):
        return {"data": ACCEPTED}
    bot.cache.message_chats.put(str(message_id), chat)
    return {"data": {"message_id": message_id if call.native else str(message_id)}}


async def _look_up_before_sending(call: BotCall) -> None:
    await renew_message_ids(call)
    group_id = call.arguments.get("via_group")
    if group_id is None:
        return
    if call.bot.dialect.ignores_temporary_chats(call.bot.connection.identity):
        await _check_is_friend(call)
        return
    # A bot that cannot find the user may post the message in that group instead.
    with suppress(OutcomeUnknown):
        if await call.bot.fetch_member(group_id, call.chat.id):
            return
    raise Refusal(f"Not sent: {call.chat.id} is not known to be in the group {group_id}.", code="not_found")


async def _check_is_friend(call: BotCall) -> None:
    with suppress(CallFailed, OutcomeUnknown):
        friends = objects(await call.bot.send("get_friend_list", {}))
        if any(as_id(friend.get("user_id")) == call.chat.id for friend in friends):
            return
    raise Refusal(
        f"Not sent: this bot has no temporary chats, and {call.chat.id} is not known to be its friend.",
        code="unsupported",
    )


async def renew_message_ids(call: BotCall) -> None:
    for message_id in named_message_ids(call.arguments):
        await call.bot.renew_message_id(message_id)


def named_message_ids(arguments: JsonObject) -> list[str]:
    """Of the message that a call acts on, or replies to."""
    if "message_id" in arguments:
        return [arguments["message_id"]]
    return ids_in(outgoing_segments(arguments.get("message", "")), "reply")


def outgoing_segments(message: str) -> list[JsonObject]:
    """The OneBot 11 segments of a message that `MESSAGE` has read."""
    segments = []
    position = 0
    for code in _OWN_CODE.finditer(message):
        if code.start() > position:
            segments.append(segment("text", text=message[position : code.start()]))
        kind, value = code.groups()
        segments.append(segment(kind, **{_DATA_KEYS[kind]: unescape_cq(value)}))
        position = code.end()
    if position < len(message):
        segments.append(segment("text", text=message[position:]))
    return segments


def _read_message(given: Any, config: BotConfig) -> str:
    given = _segments_in_string(given) or given
    if isinstance(given, str):
        parts = [("text", given)]
    elif not isinstance(given, list):
        parts = [_read_segment(given, config)]
    elif len(given) > _MOST_SEGMENTS:
        raise ValueError(f"may have at most {_MOST_SEGMENTS} segments")
    else:
        parts = [_read_segment(each, config) for each in given]
    replies = [(kind, value) for kind, value in parts if kind == "reply"]
    if len(replies) > 1:
        raise ValueError("may reply to only one message")
    # The texts are checked together, because a CQ code that is split over several segments is still a code.
    read_text("".join(value for kind, value in parts if kind == "text"), config)
    body = [(kind, value) for kind, value in parts if kind != "reply" and value]
    if not body:
        raise ValueError("must not be empty")
    # Where a reply stands makes no difference to a bot, so it always goes first.
    return "".join(_as_text_or_code(kind, value) for kind, value in replies + body)


def _segments_in_string(given: Any) -> list[Any] | None:
    """Models sometimes write the list as JSON in a string. Any other JSON is a text that they mean to send."""
    parts = json_in_text(given)
    if isinstance(parts, list) and all(isinstance(part, dict) and part.keys() == {"type", "data"} for part in parts):
        return parts
    return None


def _read_segment(given: Any, config: BotConfig) -> tuple[str, str]:
    """Its kind and its one value."""
    if not isinstance(given, dict) or given.keys() != {"type", "data"} or not isinstance(given["data"], dict):
        raise ValueError('must be a text, or a list of segments like {"type": "text", "data": {"text": "hi"}}')
    kind = as_text(given["type"])
    if kind not in _DATA_KEYS:
        raise ValueError("may hold only text, at, face and reply segments; media, cards and forwards are never sent")
    key = _DATA_KEYS[kind]
    if given["data"].keys() != {key}:
        raise ValueError(f"may have only `{key}` in the data of its {kind} segment")
    try:
        return kind, _read_segment_value(kind, given["data"][key], config)
    except ValueError as fault:
        raise ValueError(f"has a segment whose {kind}.{key} {fault}") from None


def _read_segment_value(kind: str, value: Any, config: BotConfig) -> str:
    if kind not in dialect_for(config.protocol).segment_kinds:
        raise ValueError(f"has no meaning in OneBot {config.protocol}")
    if kind == "text":
        return read_text(value, config)
    if kind == "at":
        return "all" if value == "all" else read_account_id(value, config)
    return read_message_id(value, config)


def _as_text_or_code(kind: str, value: str) -> str:
    if kind == "text":
        return value
    return f"[CQ:{kind},{_DATA_KEYS[kind]}={escape_cq(value)}]"


def _arguments_of_send_msg(params: JsonObject) -> JsonObject:
    chats = []
    for scene, key in ("group", "group_id"), ("private", "user_id"):
        if key in params and params.get("message_type", scene) == scene:
            chats.append({"scene_type": scene, "scene_id": params[key]})
    if len(chats) != 1:
        raise InvalidArguments(
            "Invalid arguments: give group_id or user_id; a message_type must agree with it. Correct them and retry."
        )
    arguments = {**chats[0], "message": params["message"]}
    if arguments["scene_type"] == "private" and "group_id" in params:
        # Not as `group_id`, or a rule that allows sends to that group would cover its members' private chats.
        arguments["via_group"] = params["group_id"]
    return arguments


def _summary(words: SummaryWords) -> str:
    if "via_group" in words.arguments:
        group = words.label("group", words.arguments["via_group"])
        return phrase("Send a message to {chat}, in a temporary chat from {group}", chat=words.chat, group=group)
    return phrase("Send a message to {chat}", chat=words.chat)


_SEGMENT_SCHEMA = {
    "type": "object",
    "properties": {
        "type": {"type": "string", "enum": list(_DATA_KEYS)},
        "data": {"type": "object", "properties": {key: {"type": "string"} for key in _DATA_KEYS.values()}},
    },
    "required": ["type", "data"],
}
MESSAGE = ArgumentKind({"anyOf": [{"type": "string"}, {"type": "array", "items": _SEGMENT_SCHEMA}]}, _read_message)
_MESSAGE = ArgumentSpec(MESSAGE, "Plain text, or segments. No CQ codes or media.")
_ACTION_PARAMETERS = {
    "message": _MESSAGE,
    "auto_escape": ArgumentSpec(SWITCH, "No effect: text is always sent as text.").optional(),
}
_VIA_GROUP = ArgumentSpec(GROUP_ID.kind, "For a temporary chat: a group that the user shares with the bot.").optional()

SEND_MESSAGE = OperationSpec(
    name="send_message",
    tier="write",
    about="Send a message to a chat.",
    summary=_summary,
    run=_send,
    before_sending=_look_up_before_sending,
    action_only={"via_group": GROUP_ID},
    scenes=SCENES,
    arguments={
        "scene_type": ArgumentSpec(choice(*SCENES)),
        "scene_id": SCENE_ID,
        "message": _MESSAGE,
    },
    action_forms={
        "send_group_msg": form_in_scene("group", _ACTION_PARAMETERS),
        "send_private_msg": form_in_scene(
            "private", {**_ACTION_PARAMETERS, "group_id": _VIA_GROUP}, group_id="via_group"
        ),
        "send_msg": ActionForm(
            {
                "message_type": ArgumentSpec(choice("group", "private"), "Needed if both ids are given.").optional(),
                "group_id": GROUP_ID.optional(),
                "user_id": USER_ID.optional(),
                **_ACTION_PARAMETERS,
            },
            to_arguments=_arguments_of_send_msg,
            scenes=("group", "private"),
        ),
    },
)
