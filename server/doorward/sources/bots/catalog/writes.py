"""The operations that change something: writes, and dangerous ones."""

import base64
from collections.abc import Callable
from typing import Any

from doorward.api.messages import JsonObject, Tier
from doorward.errors import CallFailed, InvalidArguments, OutcomeUnknown, Refusal
from doorward.sources.bots.catalog.arguments import (
    FILE_NAME,
    NAME,
    OPAQUE_ID,
    STRING,
    SWITCH,
    TEXT,
    ArgumentSpec,
    choice,
    integer,
)
from doorward.sources.bots.catalog.specs import (
    GROUP_ID,
    ONE_MESSAGE,
    SCENE_HINTS,
    SCENE_ID,
    SCENES,
    USER_ID,
    ActionForm,
    BotCall,
    OperationSpec,
    in_scene,
)
from doorward.sources.bots.content import MESSAGE, for_onebot_12, outgoing
from doorward.sources.bots.fields import as_object, as_text

# Arguments that people will read, each with its label on a card.
FREE_TEXTS = {
    "card": "New card",
    "group_name": "New name",
    "special_title": "New title",
    "remark": "Remark",
    "reason": "Reason",
    "name": "File name",
}
_LONGEST_MUTE = 30 * 86400
_MEMBER = {"group_id": GROUP_ID, "user_id": USER_ID}
_MESSAGE = ArgumentSpec(MESSAGE, "Plain text, or a list of text, at, face and reply segments. No CQ codes or media.")
_SENT = {"message": _MESSAGE, "auto_escape": ArgumentSpec(SWITCH, "No effect: text is always sent as text.").optional()}
_ANSWER = {
    "flag": ArgumentSpec(OPAQUE_ID, "From list_requests or a request event."),
    "approve": ArgumentSpec(SWITCH, "Accept it, or turn it down."),
}
_REASON = ArgumentSpec(TEXT, "Shown to someone who is turned down.").optional("")
_SUB_TYPE = ArgumentSpec(choice("add", "invite"), "A join request, or an invitation. Required, as sub_type or type.")
# Most implementations answer `ok` without looking at what the platform said.
_ACCEPTED = {
    "ok": True,
    "status": "accepted",
    "note": "The bot accepted the call, which does not prove that it took effect. Read the state to be sure.",
}


async def _plain(call: BotCall) -> JsonObject:
    await call.send()
    return {"data": _ACCEPTED}


async def _post(call: BotCall, segments: list[JsonObject]) -> Any:
    chat, bot = call.scene, call.bot
    params = {"user_id" if chat.kind == "private" else f"{chat.kind}_id": chat.id}
    if bot.config.protocol == 11:  # never send_msg, which each implementation routes in its own way
        return await call.send({**params, "message": segments}, f"send_{chat.kind}_msg")
    if chat.kind == "channel":
        try:
            params["guild_id"] = await bot.guild_of(chat.id)
        except OutcomeUnknown as error:
            raise Refusal(f"Not sent, because the channel's guild could not be looked up. {error}") from None
    return await call.send({"detail_type": chat.kind, **params, "message": segments}, "send_message")


async def _send(call: BotCall) -> JsonObject:
    segments = outgoing(call.arguments["message"])
    sent = await _post(call, segments if call.bot.config.protocol == 11 else list(map(for_onebot_12, segments)))
    message_id = as_object(sent).get("message_id")
    if not as_text(message_id):
        return {"data": _ACCEPTED}
    call.bot.cache.message_chats.put(str(message_id), call.scene)
    return {"data": {"message_id": message_id if call.native else str(message_id)}}


def _either_chat(params: JsonObject) -> JsonObject:
    named = [(scene, params[key]) for scene, key in (("group", "group_id"), ("private", "user_id")) if key in params]
    named = [pair for pair in named if params.get("message_type", pair[0]) == pair[0]]
    if len(named) != 1:
        raise InvalidArguments(
            "Invalid arguments: give group_id or user_id; a message_type must agree with it. Correct them and retry."
        )
    return {"scene_type": named[0][0], "scene_id": named[0][1], "message": params["message"]}


async def _mute(call: BotCall) -> JsonObject:
    longest = _LONGEST_MUTE - 1 if call.bot.runs_on("go-cqhttp") else _LONGEST_MUTE
    await call.send({**call.arguments, "duration": min(call.arguments["duration"], longest)})
    return {"data": _ACCEPTED}


async def _leave(call: BotCall) -> JsonObject:
    await call.send(None if call.bot.config.protocol == 11 else {"group_id": call.arguments["group_id"]})
    return {"data": _ACCEPTED}


async def _rename(call: BotCall) -> JsonObject:
    await call.send()
    call.bot.cache.names.forget(("group", call.arguments["group_id"]))
    return {"data": _ACCEPTED}


async def _answer(call: BotCall) -> JsonObject:
    params, to_group = dict(call.arguments), "type" in call.arguments
    if to_group:
        params["type"] = params["sub_type"] = "add" if params["type"] == "request" else "invite"
    await call.send(params)
    call.bot.requests.close(lambda each: each.flag == params["flag"] and bool(each.group_id) == to_group)
    return {"data": _ACCEPTED}


def _either_type(params: JsonObject) -> JsonObject:
    kinds = {params.pop(key) for key in ("sub_type", "type") if key in params}
    if len(kinds) != 1:
        raise InvalidArguments("Invalid arguments: give sub_type, as add or invite. Correct them and retry.")
    return {**params, "type": "request" if kinds == {"add"} else "invitation"}


async def _delete_friend(call: BotCall) -> JsonObject:
    if (answer := as_object(await call.send())).get("valid") is False:
        raise CallFailed(f"The bot failed delete_friend: {as_text(answer.get('message'))}", code="bot_error")
    return {"data": _ACCEPTED}


def file_content(arguments: JsonObject) -> bytes:
    try:
        content: str = arguments["content"]
        return base64.b64decode("".join(content.split()), validate=True) if arguments["base64"] else content.encode()
    except ValueError:
        raise InvalidArguments("Invalid arguments: content is not valid base64. Correct them and retry.") from None


async def _upload(call: BotCall) -> JsonObject:
    chat, name = call.scene, call.arguments["name"]
    encoded = base64.b64encode(file_content(call.arguments)).decode()
    if call.bot.config.protocol == 11:
        params = {
            "group_id" if chat.kind == "group" else "user_id": chat.id,
            "file": f"base64://{encoded}",
            "name": name,
        }
        file_id = as_text(as_object(await call.send(params, f"upload_{chat.kind}_file")).get("file_id"))
    else:
        file_id = as_text(as_object(await call.send({"type": "data", "name": name, "data": encoded})).get("file_id"))
        await _post(call, [{"type": "file", "data": {"file_id": file_id}}])
    return {"data": {"file_id": file_id, "file_name": name}}


def _by(key: str, on: str, off: str) -> Callable[[JsonObject], str]:
    return lambda arguments: on if arguments[key] else off


def _title_summary(arguments: JsonObject) -> str:
    if not arguments["special_title"]:
        return "Erase the title of {user} in {chat}"
    return "Give {user} the title {special_title} in {chat}" + (" for {duration}" if arguments["duration"] >= 0 else "")


def _entry(name: str, tier: Tier, action: str, **more: Any) -> OperationSpec:
    """One that is a OneBot 11 action with the same arguments, unless `more` says otherwise."""
    return OperationSpec(
        name=name, tier=tier, **{"run": _plain, "wire": {11: action}, "actions": {action: None}, **more}
    )


UPLOAD = OperationSpec(
    name="upload_file",
    tier="dangerous",
    about="Send a file to a chat, from content given here: never a path or URL.",
    summary="Upload the file {name} to {chat}",
    run=_upload,
    wire={11: "", 12: "upload_file"},
    check=file_content,
    impossible_on=("Lagrange", "go-cqhttp"),  # which upload only from their own disk
    arguments={
        "scene_type": ArgumentSpec(choice("group", "private"), "The kind of chat."),
        "scene_id": SCENE_ID,
        "name": ArgumentSpec(FILE_NAME, "The name that the file gets."),
        "content": ArgumentSpec(STRING, "The file's text, or with `base64` its encoded bytes."),
        "base64": ArgumentSpec(SWITCH, "Whether `content` is base64.").optional(False),
    },
)

WRITES = (
    OperationSpec(
        name="send_message",
        tier="write",
        about="Send a message to a chat.",
        summary="Send a message to {chat}",
        run=_send,
        wire={11: "", 12: ""},
        scenes=SCENES,
        arguments={
            "scene_type": ArgumentSpec(choice(*SCENES), "The kind of chat."),
            "scene_id": SCENE_ID,
            "message": _MESSAGE,
        },
        actions={
            "send_group_msg": in_scene("group", _SENT),
            "send_private_msg": in_scene("private", _SENT),
            "send_msg": ActionForm(
                {
                    "message_type": ArgumentSpec(
                        choice("group", "private"), "Needed if both ids are given."
                    ).optional(),
                    "group_id": GROUP_ID.optional(),
                    "user_id": USER_ID.optional(),
                    **_SENT,
                },
                _either_chat,
                ("group", "private"),
            ),
        },
    ),
    _entry(
        "send_like",
        "write",
        "send_like",
        is_tool=False,
        about="Like a friend's profile.",
        summary="Like the profile of {user} ({times}×)",
        arguments={"user_id": USER_ID, "times": ArgumentSpec(integer(1, 20), "How many likes.").optional(1)},
    ),
    _entry(
        "set_group_card",
        "write",
        "set_group_card",
        about="Set the name that a member shows in a group.",
        summary=_by("card", "Set the card of {user} in {chat} to {card}", "Erase the card of {user} in {chat}"),
        arguments={**_MEMBER, "card": ArgumentSpec(TEXT, "The new card. Empty erases it.")},
    ),
    _entry(
        "set_group_name",
        "write",
        "set_group_name",
        run=_rename,
        wire={11: "set_group_name", 12: "set_group_name"},
        about="Rename a group.",
        summary="Rename {chat} to {group_name}",
        arguments={"group_id": GROUP_ID, "group_name": ArgumentSpec(NAME, "The new name.")},
    ),
    _entry(
        "set_group_special_title",
        "write",
        "set_group_special_title",
        is_tool=False,
        about="Give a member a title. The bot must own the group.",
        summary=_title_summary,
        arguments={
            **_MEMBER,
            "special_title": ArgumentSpec(TEXT, "The title. Empty erases it."),
            "duration": ArgumentSpec(integer(-1, 2**31 - 1), "Seconds, or -1 for good. Bots ignore it.").optional(-1),
        },
    ),
    _entry(
        "delete_message",
        "dangerous",
        "delete_msg",
        wire={11: "delete_msg", 12: "delete_message"},
        about="Recall a message.",
        summary="Recall {message}",
        arguments=ONE_MESSAGE,
        ignored=SCENE_HINTS,
    ),
    _entry(
        "kick_group_member",
        "dangerous",
        "set_group_kick",
        about="Remove a member from a group.",
        summary=_by(
            "reject_add_request", "Kick {user} from {chat} and bar them from rejoining", "Kick {user} from {chat}"
        ),
        arguments={
            **_MEMBER,
            "reject_add_request": ArgumentSpec(SWITCH, "Also bar them from rejoining.").optional(False),
        },
    ),
    _entry(
        "mute_group_member",
        "dangerous",
        "set_group_ban",
        run=_mute,
        about="Mute or unmute a member of a group.",
        summary=_by("duration", "Mute {user} in {chat} for {duration}", "Unmute {user} in {chat}"),
        arguments={**_MEMBER, "duration": ArgumentSpec(integer(0, _LONGEST_MUTE), "Seconds. 0 unmutes.")},
    ),
    _entry(
        "mute_group_all",
        "dangerous",
        "set_group_whole_ban",
        about="Mute or unmute everyone in a group.",
        summary=_by("enable", "Mute everyone in {chat}", "Unmute everyone in {chat}"),
        arguments={"group_id": GROUP_ID, "enable": ArgumentSpec(SWITCH, "Mute, or lift the mute.")},
    ),
    _entry(
        "set_group_admin",
        "dangerous",
        "set_group_admin",
        about="Make a member an admin of a group, or undo that.",
        summary=_by("enable", "Make {user} an admin of {chat}", "Remove {user} as an admin of {chat}"),
        arguments={**_MEMBER, "enable": ArgumentSpec(SWITCH, "Promote, or demote.")},
    ),
    _entry(
        "leave_group",
        "dangerous",
        "set_group_leave",
        run=_leave,
        wire={11: "set_group_leave", 12: "leave_group"},
        about="Make the bot leave a group. If it is the owner, this may dissolve the group.",
        summary=_by("is_dismiss", "Leave {chat} and ask to dissolve it", "Leave {chat}"),
        arguments={
            "group_id": GROUP_ID,
            "is_dismiss": ArgumentSpec(SWITCH, "Ask to dissolve it. Most bots ignore this.").optional(False),
        },
    ),
    _entry(
        "handle_friend_request",
        "dangerous",
        "set_friend_add_request",
        run=_answer,
        about="Answer a friend request.",
        summary=_by("approve", "Accept {request}", "Turn down {request}"),
        arguments={**_ANSWER, "remark": ArgumentSpec(TEXT, "The bot's own name for the new friend.").optional("")},
    ),
    _entry(
        "handle_group_request",
        "dangerous",
        "set_group_add_request",
        run=_answer,
        about="Answer a request to join a group, or an invitation to the bot.",
        summary=_by("approve", "Accept {request}", "Turn down {request}"),
        arguments={
            **_ANSWER,
            "type": ArgumentSpec(choice("request", "invitation"), "Someone asks to join, or the bot is invited."),
            "reason": _REASON,
        },
        actions={
            "set_group_add_request": ActionForm(
                {**_ANSWER, "sub_type": _SUB_TYPE.optional(), "type": _SUB_TYPE.optional(), "reason": _REASON},
                _either_type,
            ),
        },
    ),
    _entry(
        "delete_friend",
        "dangerous",
        "delete_friend",
        run=_delete_friend,
        actions={},
        about="Remove a friend of the bot.",
        summary="Remove {user} from the bot's friends",
        arguments={"user_id": USER_ID},
    ),
    UPLOAD,
)
