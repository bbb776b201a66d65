"""The operations that change something, other than sending a message or a file."""

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, InvalidArguments
from doorward.sources.bots.catalog.arguments import NAME, OPAQUE_ID, SWITCH, TEXT, ArgumentSpec, choice, integer
from doorward.sources.bots.catalog.effects import check_took_effect
from doorward.sources.bots.catalog.locations import request_of
from doorward.sources.bots.catalog.sending import renew_message_ids
from doorward.sources.bots.catalog.specs import (
    ACCEPTED,
    GROUP_ID,
    ONE_MEMBER,
    ONE_MESSAGE,
    SCENE_HINTS,
    USER_ID,
    ActionForm,
    BotCall,
    OperationSpec,
)
from doorward.sources.bots.catalog.summaries import SummaryWords
from doorward.sources.bots.fields import as_object, as_text
from doorward.sources.bots.request_checks import check_can_be_answered
from doorward.words import phrase

_LONGEST_MUTE_SECONDS = 30 * 86400
_ANSWER = {
    "flag": ArgumentSpec(OPAQUE_ID, "From list_requests or a request event."),
    "approve": ArgumentSpec(SWITCH, "False turns it down."),
}
_REASON = ArgumentSpec(TEXT, "Shown to someone who is turned down.").optional("")
_SUB_TYPE = ArgumentSpec(choice("add", "invite"), "A join request, or an invitation. Required, as sub_type or type.")


async def _send_arguments(call: BotCall) -> JsonObject:
    await call.send(call.arguments)
    await check_took_effect(call)
    return {"data": ACCEPTED}


async def _rename_group(call: BotCall) -> JsonObject:
    await call.send(call.arguments)
    call.bot.cache.names.forget(("group", call.arguments["group_id"]))
    await check_took_effect(call)
    return {"data": ACCEPTED}


def _check_kind_of_request(call: BotCall) -> None:
    """Most bots go by the flag alone, so a wrong `type` would only mislead a rule."""
    request = request_of(call.bot, call.arguments)
    if request is None:
        return
    kind = "invitation" if request.is_invitation else "request"
    if call.arguments["type"] != kind:
        raise InvalidArguments(f"Invalid arguments: the type of that flag is {kind}. See list_requests.")


async def _check_request_is_open(call: BotCall) -> None:
    await check_can_be_answered(call.bot, call.arguments["flag"])
    _check_kind_of_request(call)  # the bot's list may have brought it only now


async def _answer_request(call: BotCall) -> JsonObject:
    params = dict(call.arguments)
    to_group = "type" in params
    if to_group:
        sub_type = "add" if params["type"] == "request" else "invite"
        params |= {"type": sub_type, "sub_type": sub_type}  # OneBot 11 allows either name, so a bot may read either
    await call.send(params)
    await check_took_effect(call)
    key_of, requests = call.bot.dialect.request_key, call.bot.requests
    key = key_of(params["flag"])
    requests.close(lambda each: key_of(each.flag) == key and bool(each.group_id) == to_group)
    requests.just_answered.put(key, True)
    return {"data": ACCEPTED}


def _arguments_of_set_group_add_request(params: JsonObject) -> JsonObject:
    sub_types = {params.pop(key) for key in ("sub_type", "type") if key in params}
    if len(sub_types) != 1:
        raise InvalidArguments("Invalid arguments: give sub_type, as add or invite. Correct them and retry.")
    return {**params, "type": "request" if sub_types == {"add"} else "invitation"}


async def _delete_friend(call: BotCall) -> JsonObject:
    answer = as_object(await call.send(call.arguments))
    if answer.get("valid") is False:  # a failure, inside a reply that says `ok`
        raise CallFailed(f"The bot failed delete_friend: {as_text(answer.get('message'))}", code="bot_error")
    return {"data": ACCEPTED}


def _card_summary(words: SummaryWords) -> str:
    if words.arguments["card"]:
        return phrase(
            "Set the card of {user} in {chat} to {card}", user=words.user, chat=words.chat, card=words.quoted("card")
        )
    return phrase("Erase the card of {user} in {chat}", user=words.user, chat=words.chat)


def _title_summary(words: SummaryWords) -> str:
    user, chat = words.user, words.chat
    if not words.arguments["special_title"]:
        return phrase("Erase the title of {user} in {chat}", user=user, chat=chat)
    title = words.quoted("special_title")
    if words.arguments["duration"] < 0:
        return phrase("Give {user} the title {title} in {chat}", user=user, title=title, chat=chat)
    return phrase(
        "Give {user} the title {title} in {chat} for {duration}",
        user=user,
        title=title,
        chat=chat,
        duration=words.duration,
    )


def _kick_summary(words: SummaryWords) -> str:
    if words.arguments["reject_add_request"]:
        return phrase("Kick {user} from {chat} and bar them from rejoining", user=words.user, chat=words.chat)
    return phrase("Kick {user} from {chat}", user=words.user, chat=words.chat)


def _mute_summary(words: SummaryWords) -> str:
    if words.arguments["duration"]:
        return phrase("Mute {user} in {chat} for {duration}", user=words.user, chat=words.chat, duration=words.duration)
    return phrase("Unmute {user} in {chat}", user=words.user, chat=words.chat)


def _mute_all_summary(words: SummaryWords) -> str:
    if words.arguments["enable"]:
        return phrase("Mute everyone in {chat}", chat=words.chat)
    return phrase("Unmute everyone in {chat}", chat=words.chat)


def _admin_summary(words: SummaryWords) -> str:
    if words.arguments["enable"]:
        return phrase("Make {user} an admin of {chat}", user=words.user, chat=words.chat)
    return phrase("Remove {user} as an admin of {chat}", user=words.user, chat=words.chat)


def _leave_summary(words: SummaryWords) -> str:
    if words.arguments["is_dismiss"]:
        return phrase("Leave {chat} and ask to dissolve it", chat=words.chat)
    return phrase("Leave {chat}", chat=words.chat)


def _answer_summary(words: SummaryWords) -> str:
    if words.arguments["approve"]:
        return phrase("Accept {request}", request=words.request)
    return phrase("Turn down {request}", request=words.request)


WRITES = (
    OperationSpec(
        name="send_like",
        tier="write",
        about="Like a friend's profile.",
        summary=lambda words: phrase(
            "Like the profile of {user} ({times}×)", user=words.user, times=words.arguments["times"]
        ),
        run=_send_arguments,
        arguments={"user_id": USER_ID, "times": ArgumentSpec(integer(1, 20), "How many likes.").optional(1)},
        action="send_like",
        is_tool=False,
    ),
    OperationSpec(
        name="set_group_card",
        tier="write",
        about="Set the name that a member shows in a group.",
        summary=_card_summary,
        run=_send_arguments,
        arguments={**ONE_MEMBER, "card": ArgumentSpec(TEXT, "Empty erases it.")},
        action="set_group_card",
    ),
    OperationSpec(
        name="set_group_name",
        tier="write",
        about="Rename a group.",
        summary=lambda words: phrase("Rename {chat} to {name}", chat=words.chat, name=words.quoted("group_name")),
        run=_rename_group,
        arguments={"group_id": GROUP_ID, "group_name": ArgumentSpec(NAME)},
        action="set_group_name",
    ),
    OperationSpec(
        name="set_group_special_title",
        tier="write",
        about="Give a member a title. The bot must own the group.",
        summary=_title_summary,
        run=_send_arguments,
        arguments={
            **ONE_MEMBER,
            "special_title": ArgumentSpec(TEXT, "The title. Empty erases it."),
            "duration": ArgumentSpec(integer(-1, 2**31 - 1), "Seconds, or -1 for good. Bots ignore it.").optional(-1),
        },
        action="set_group_special_title",
        is_tool=False,
    ),
    OperationSpec(
        name="delete_message",
        tier="dangerous",
        about="Recall a message.",
        summary=lambda words: phrase("Recall {message}", message=words.message),
        run=_send_arguments,
        before_sending=renew_message_ids,
        arguments=ONE_MESSAGE,
        action="delete_msg",
        ignored=SCENE_HINTS,
    ),
    OperationSpec(
        name="kick_group_member",
        tier="dangerous",
        about="Remove a member from a group.",
        summary=_kick_summary,
        run=_send_arguments,
        arguments={
            **ONE_MEMBER,
            "reject_add_request": ArgumentSpec(SWITCH, "Also bar them from rejoining.").optional(False),
        },
        action="set_group_kick",
    ),
    OperationSpec(
        name="mute_group_member",
        tier="dangerous",
        about="Mute or unmute a member of a group.",
        summary=_mute_summary,
        run=_send_arguments,
        arguments={**ONE_MEMBER, "duration": ArgumentSpec(integer(0, _LONGEST_MUTE_SECONDS), "Seconds. 0 unmutes.")},
        action="set_group_ban",
    ),
    OperationSpec(
        name="mute_group_all",
        tier="dangerous",
        about="Mute or unmute everyone in a group.",
        summary=_mute_all_summary,
        run=_send_arguments,
        arguments={"group_id": GROUP_ID, "enable": ArgumentSpec(SWITCH, "Mute, or lift the mute.")},
        action="set_group_whole_ban",
    ),
    OperationSpec(
        name="set_group_admin",
        tier="dangerous",
        about="Make a member an admin of a group, or undo that.",
        summary=_admin_summary,
        always_needs_person=True,
        run=_send_arguments,
        arguments={**ONE_MEMBER, "enable": ArgumentSpec(SWITCH, "Promote, or demote.")},
        action="set_group_admin",
    ),
    OperationSpec(
        name="leave_group",
        tier="dangerous",
        about="Make the bot leave a group. If it is the owner, this may dissolve the group.",
        summary=_leave_summary,
        always_needs_person=True,
        run=_send_arguments,
        arguments={
            "group_id": GROUP_ID,
            "is_dismiss": ArgumentSpec(SWITCH, "Ask to dissolve it. Most bots ignore this.").optional(False),
        },
        action="set_group_leave",
    ),
    OperationSpec(
        name="handle_friend_request",
        tier="dangerous",
        about="Answer a friend request.",
        summary=_answer_summary,
        run=_answer_request,
        arguments={**_ANSWER, "remark": ArgumentSpec(TEXT, "The bot's own name for the new friend.").optional("")},
        action="set_friend_add_request",
    ),
    OperationSpec(
        name="handle_group_request",
        tier="dangerous",
        about="Answer a request to join a group, or an invitation to the bot.",
        summary=_answer_summary,
        run=_answer_request,
        check_bot=_check_kind_of_request,
        before_sending=_check_request_is_open,
        arguments={
            **_ANSWER,
            "type": ArgumentSpec(choice("request", "invitation"), "Someone asks to join, or the bot is invited."),
            "reason": _REASON,
        },
        action_forms={
            "set_group_add_request": ActionForm(
                {**_ANSWER, "sub_type": _SUB_TYPE.optional(), "type": _SUB_TYPE.optional(), "reason": _REASON},
                _arguments_of_set_group_add_request,
            )
        },
    ),
    OperationSpec(
        name="delete_friend",
        tier="dangerous",
        about="Remove a friend of the bot.",
        summary=lambda words: phrase("Remove {user} from the bot's friends", user=words.user),
        run=_delete_friend,
        always_needs_person=True,
        arguments={"user_id": USER_ID},
    ),
)
