"""Group notices, essence messages, reactions and the mute list. Each is off until a bot lists it in `extras`."""

import html
import re
import time
import unicodedata
from contextlib import suppress
from typing import Any

from doorward.api.messages import JsonObject
from doorward.config.model import BotConfig
from doorward.errors import CallFailed, OutcomeUnknown, Refusal
from doorward.sources.bots.catalog.arguments import NAME, SWITCH, ArgumentKind, ArgumentSpec, integer
from doorward.sources.bots.catalog.results import OFFSET, page_of, time_text
from doorward.sources.bots.catalog.specs import ACCEPTED, GROUP_ID, ONE_MESSAGE, STRANGERS, BotCall, OperationSpec
from doorward.sources.bots.catalog.summaries import SummaryWords
from doorward.sources.bots.dialects.base import MutedMember
from doorward.sources.bots.fields import as_id, as_number, as_object, as_text, objects
from doorward.sources.bots.received import as_words, received_segments
from doorward.words import phrase

_A_PAGE_OF_A_GROUP = {"group_id": GROUP_ID, "offset": OFFSET, "limit": ArgumentSpec(integer(1, 50)).optional(20)}
_MOST_FACE_DIGITS = 3  # a bot reads a longer id as an emoji's code point


def _slice_of(call: BotCall, rows: list[Any]) -> list[Any]:
    start = call.arguments["offset"]
    return rows[start : start + call.arguments["limit"]]


def _page_with_note(call: BotCall, rows: list[Any], total: int) -> JsonObject:
    result = page_of(call, rows, total)
    if not total and call.spec.name in call.bot.dialect.empty_on_failure:
        result["note"] = "This bot also gives an empty list when it fails, so it is unknown whether there are any."
    return result


async def _read_notices(call: BotCall) -> JsonObject:
    notices = objects(await call.send({"group_id": call.arguments["group_id"]}))
    rows = []
    for notice in _slice_of(call, notices):
        content = as_object(notice.get("message"))
        rows.append(
            {
                "time": time_text(as_number(notice.get("publish_time"))),
                "sender_id": as_id(notice.get("sender_id")),
                "text": html.unescape(as_text(content.get("text"))),  # it comes from a web page's API
                "images": len(objects(content.get("images"))),
            }
        )
    return page_of(call, rows, len(notices))


def _check_can_pin(call: BotCall) -> None:
    connection = call.bot.connection
    if call.arguments["pinned"] and connection.identity.account and connection.dialect.notice_options(True) is None:
        raise Refusal("This bot cannot pin a notice. Leave out `pinned`.", code="unsupported")


async def _post_notice(call: BotCall) -> JsonObject:
    arguments = call.arguments
    options = call.bot.dialect.notice_options(arguments["pinned"]) or {}
    await call.send({"group_id": arguments["group_id"], "content": arguments["content"], **options})
    return {"data": ACCEPTED}


async def _read_essence(call: BotCall) -> JsonObject:
    listed = objects(await call.send({"group_id": call.arguments["group_id"]}))
    time_slice = call.bot.time_slice()
    rows = []
    for raw in _slice_of(call, listed):
        rows.append(await _essence_row(call, call.bot.dialect.essence_row(raw)))
        await time_slice.pause_if_spent()
    return _page_with_note(call, rows, len(listed))


async def _essence_row(call: BotCall, raw: JsonObject) -> JsonObject:
    message_id = as_id(raw.get("message_id"))
    segments = received_segments(raw.get("content"))
    if not segments and message_id:  # some bots list only the ids
        with suppress(CallFailed):
            _, message = await call.bot.fetch_message(message_id)
            if str(message.chat) == f"group:{call.arguments['group_id']}":
                segments = message.segments
    return {
        "message_id": message_id or None,
        "sender": {"id": as_id(raw.get("sender_id")), "name": as_text(raw.get("sender_nick"))},
        "text": as_words(segments),
        "marked_by": as_id(raw.get("operator_id")),
        "marked_at": time_text(as_number(raw.get("operator_time"))),
    }


async def _check_is_in_a_group(call: BotCall) -> None:
    """This also has the bot renew the message's id, and puts its group in the cache."""
    try:
        _, message = await call.bot.fetch_message(call.arguments["message_id"])
    except (CallFailed, OutcomeUnknown) as error:
        raise Refusal(f"Not sent, because the message could not be looked up. {error}", code="not_found") from None
    if message.chat is None or message.chat.kind != "group":
        raise Refusal("Not sent: that is not known to be a message in a group.", code="not_found")


async def _set_essence(call: BotCall) -> JsonObject:
    action = "set_essence_msg" if call.arguments["enable"] else "delete_essence_msg"
    await call.send_action(action, {"message_id": call.arguments["message_id"]})
    return {"data": ACCEPTED}


def _read_emoji(value: Any, config: BotConfig) -> str:
    """An emoji as itself, or the id of a QQ face."""
    text = str(value).strip().removesuffix("\ufe0f") if type(value) in (str, int) else ""
    if re.fullmatch(r"[0-9]{1,6}", text):
        text = str(int(text))
        if len(text) <= _MOST_FACE_DIGITS:
            return text
        text = chr(int(text))
    if len(text) != 1 or unicodedata.category(text) != "So" or len(str(ord(text))) <= _MOST_FACE_DIGITS:
        raise ValueError("must be one plain emoji such as 👍, or the id of a QQ face such as 76")
    return text


async def _react(call: BotCall) -> JsonObject:
    message_id, emoji = call.arguments["message_id"], call.arguments["emoji"]
    chat = call.bot.cache.message_chats.get(message_id)
    if chat is None:
        raise Refusal("Not sent: it is no longer known which group that message is in.", code="not_found")
    emoji_id = emoji if emoji.isdecimal() else str(ord(emoji))
    await call.send(call.bot.dialect.reaction_parameters(chat.id, message_id, emoji_id, call.arguments["enable"]))
    return {"data": ACCEPTED}


async def _read_mutes(call: BotCall) -> JsonObject:
    bot, group_id, now = call.bot, call.arguments["group_id"], time.time()
    listed = {each.user_id: each for each in await bot.dialect.fetch_mutes(call.send_action, group_id)}
    if bot.dialect.has_old_member_lists:
        for user_id, until in bot.cache.new_mute_ends_in(group_id).items():
            listed[user_id] = MutedMember(user_id, bot.cache.names.get(("user", user_id)) or "", until)
    mutes = [each for each in listed.values() if each.until > now]
    rows = [
        {"user_id": each.user_id, "user_name": each.nickname, "until": time_text(each.until)}
        for each in _slice_of(call, mutes)
    ]
    return page_of(call, rows, len(mutes))


def _notice_summary(words: SummaryWords) -> str:
    if words.arguments["pinned"]:
        return phrase("Post and pin a notice in {chat}", chat=words.chat)
    return phrase("Post a notice in {chat}", chat=words.chat)


def _essence_summary(words: SummaryWords) -> str:
    if words.arguments["enable"]:
        return phrase("Add {message} to the essence messages", message=words.message)
    return phrase("Remove {message} from the essence messages", message=words.message)


def _reaction_summary(words: SummaryWords) -> str:
    emoji = words.arguments["emoji"]
    if emoji.isdecimal():
        emoji = phrase("the QQ face {id}", id=emoji)
    if words.arguments["enable"]:
        return phrase("React with {emoji} to {message}", emoji=emoji, message=words.message)
    return phrase("Take back the reaction {emoji} to {message}", emoji=emoji, message=words.message)


SEND_NOTICE = OperationSpec(
    name="send_group_notice",
    tier="write",
    extra="notices",
    about="Post a notice in a group, as text.",
    summary=_notice_summary,
    run=_post_notice,
    check_bot=_check_can_pin,
    arguments={"group_id": GROUP_ID, "content": ArgumentSpec(NAME), "pinned": ArgumentSpec(SWITCH).optional(False)},
)
EXTRAS = (
    OperationSpec(
        name="get_group_notices",
        tier="read",
        extra="notices",
        about=f"A group's notices. {STRANGERS}",
        summary=lambda words: phrase("Read the notices of {chat}", chat=words.chat),
        run=_read_notices,
        arguments=_A_PAGE_OF_A_GROUP,
    ),
    SEND_NOTICE,
    OperationSpec(
        name="get_essence_messages",
        tier="read",
        extra="essence",
        about=f"A group's essence (highlighted) messages. {STRANGERS}",
        summary=lambda words: phrase("Read the essence messages of {chat}", chat=words.chat),
        run=_read_essence,
        arguments=_A_PAGE_OF_A_GROUP,
    ),
    OperationSpec(
        name="set_essence_message",
        tier="write",
        extra="essence",
        about="Add a message to its group's essence messages, or remove it.",
        summary=_essence_summary,
        run=_set_essence,
        before_sending=_check_is_in_a_group,
        arguments={**ONE_MESSAGE, "enable": ArgumentSpec(SWITCH, "False removes it.")},
    ),
    OperationSpec(
        name="react_to_message",
        tier="write",
        extra="reactions",
        about="React to a message in a group.",
        summary=_reaction_summary,
        run=_react,
        before_sending=_check_is_in_a_group,
        arguments={
            **ONE_MESSAGE,
            "emoji": ArgumentSpec(ArgumentKind({"type": "string"}, _read_emoji), "One emoji, or a QQ face's id."),
            "enable": ArgumentSpec(SWITCH, "False takes it back.").optional(True),
        },
    ),
    OperationSpec(
        name="get_muted_members",
        tier="read",
        extra="mutes",
        about="The members of a group who are muted, and until when.",
        summary=lambda words: phrase("List the muted members of {chat}", chat=words.chat),
        run=_read_mutes,
        arguments={**_A_PAGE_OF_A_GROUP, "limit": ArgumentSpec(integer(1, 1000)).optional(200)},
    ),
)
