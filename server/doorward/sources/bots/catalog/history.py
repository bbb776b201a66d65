"""`get_message_history`: pages back through a chat, from its newest message or from a cursor."""

from contextlib import suppress
from math import inf
from typing import NamedTuple

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed
from doorward.sources.bots.catalog.arguments import MESSAGE_ID, MOMENT, ArgumentSpec, choice, integer, moment_of
from doorward.sources.bots.catalog.results import result_shape, rows_that_fit
from doorward.sources.bots.catalog.specs import SCENE_ID, BotCall, OperationSpec, form_in_scene
from doorward.sources.bots.fields import as_number, as_object
from doorward.sources.bots.messages import ChatMessage, as_words
from doorward.times import iso_time
from doorward.words import phrase

_MOST_FETCHES = 30  # a search for an old `until` goes on in the next call
_FETCHED_AT_ONCE = 100
_LAST_SECOND = 253402214400  # the year 9999
_MESSAGE = result_shape("time message_type sub_type message_id real_id group_id")
_SENDER = result_shape("user_id nickname card role")
_LIMIT = ArgumentSpec(integer(1, 500), "The most messages to give.")


class _FetchedMessage(NamedTuple):
    raw: JsonObject
    message: ChatMessage
    anchor: str  # fetches the messages before it; a client knows it as a cursor
    time: int


async def _read_history(call: BotCall) -> JsonObject:
    found, cursor = await _collect(call)
    time_slice = call.bot.time_slice()
    rows = []
    for each in found[: call.arguments["limit"]]:
        rows.append(native_message(call, each.raw, each.message) if call.native else _named_row(each))
        await time_slice.pause_if_spent()
    del rows[rows_that_fit(rows) :]
    if len(rows) < len(found):
        cursor = found[len(rows) - 1].anchor
    rows.reverse()
    return {"data": {"messages": rows} if call.native else rows, "next_cursor": cursor}


async def _collect(call: BotCall) -> tuple[list[_FetchedMessage], str | None]:
    """Newest first, and where to go on if the search was broken off. One more than the limit shows that more exist."""
    arguments = call.arguments
    anchor = arguments.get("cursor")
    if anchor == "0":  # OneBot's way of asking for the newest
        anchor = None
    if anchor is not None:
        await _check_cursor(call, anchor)
    since = moment_of(arguments["since"]) if "since" in arguments else -inf
    until = moment_of(arguments["until"]) if "until" in arguments else inf
    kept: list[_FetchedMessage] = []
    seen_ids = set()
    for _ in range(_MOST_FETCHES):
        wanted = min(arguments["limit"] - len(kept), _FETCHED_AT_ONCE) + 1
        if "until" in arguments:
            wanted = _FETCHED_AT_ONCE  # any number of newer messages may have to be passed over
        fetched = [each for each in await _fetch(call, anchor, wanted) if each.message.id not in seen_ids]
        seen_ids |= {each.message.id for each in fetched}
        kept += [each for each in fetched if since <= each.time <= until]
        if not fetched or fetched[-1].time < since or len(kept) > arguments["limit"]:
            return kept, None
        anchor = fetched[-1].anchor
    return kept, anchor


async def _check_cursor(call: BotCall, cursor: str) -> None:
    """Where the cursor picks the chat, one from another chat would read that chat."""
    if call.chat.kind != "private" or not call.bot.dialect.cursor_picks_private_chat:
        return
    chat = call.bot.cache.message_chats.get(cursor)
    if chat is None:
        with suppress(CallFailed):
            _, message = await call.bot.fetch_message(cursor)
            chat = message.chat
    if chat != call.chat:
        raise CallFailed("That cursor is not known to be from this chat. Start again without one.", code="not_found")


async def _fetch(call: BotCall, anchor: str | None, count: int) -> list[_FetchedMessage]:
    """Messages older than the anchor, newest first."""
    bot, chat, dialect = call.bot, call.chat, call.bot.dialect
    try:
        raws = await dialect.fetch_history(call.send_action, chat, anchor, count + 1)  # the anchor's own comes too
    except CallFailed as failure:
        # A bot fails in the same words for a cursor that it has forgotten, and of that the client must be told.
        is_clients_cursor = anchor is not None and anchor == call.arguments.get("cursor")
        if dialect.means_no_history(failure.message) and not is_clients_cursor:
            return []
        raise
    time_slice = bot.time_slice()
    older = []
    for raw in raws:
        own_anchor = dialect.history_anchor(raw)
        if own_anchor == anchor:
            break
        message = bot.cache.read_message(raw, bot.account, chat)
        if message.chat == chat and own_anchor.lstrip("-").isdecimal():
            older.append(_FetchedMessage(raw, message, own_anchor, as_number(raw.get("time"))))
        await time_slice.pause_if_spent()
    older.reverse()
    return older


def _named_row(fetched: _FetchedMessage) -> JsonObject:
    message = fetched.message
    seconds = min(max(fetched.time, 0), _LAST_SECOND)
    return {
        "id": message.id,
        "time": iso_time(seconds).replace(".000", ""),
        "sender": {"id": message.sender, "name": message.sender_name},
        "text": as_words(message.segments),
    }


def native_message(call: BotCall, raw: JsonObject, message: ChatMessage) -> JsonObject:
    """A message as `call_action` gives it."""
    sender = _SENDER.project(as_object(raw.get("sender")), call)
    row = _MESSAGE.project(raw, call) | {"user_id": sender.get("user_id"), "sender": sender}
    if message.chat is None or message.chat.kind != "group":
        row.pop("group_id", None)  # a temporary chat names the group that it began in
    with suppress(ValueError):
        row |= {"message_id": int(message.id), "message_seq": int(call.bot.dialect.history_anchor(raw))}
    return row | {"message": message.segments, "raw_message": as_words(message.segments)}


_ACTION_PARAMETERS = {
    "message_seq": ArgumentSpec(MESSAGE_ID, "Gives the messages before the one with this `message_seq`.").optional(),
    "count": _LIMIT.optional(20),
}

GET_HISTORY = OperationSpec(
    name="get_message_history",
    tier="read",
    about="The latest messages of a chat, oldest first. Pass `next_cursor` as `cursor` for the ones before them.",
    summary=lambda words: phrase("Read the history of {chat}", chat=words.chat),
    run=_read_history,
    scenes=("group", "private"),
    arguments={
        "scene_type": ArgumentSpec(choice("group", "private"), "The kind of chat."),
        "scene_id": SCENE_ID,
        "since": ArgumentSpec(
            MOMENT, "No older than this: an ISO time, Unix seconds, or a duration like 2h."
        ).optional(),
        "until": ArgumentSpec(MOMENT, "No newer than this.").optional(),
        "cursor": ArgumentSpec(MESSAGE_ID, "The `next_cursor` of the page before.").optional(),
        "limit": _LIMIT.optional(100),
    },
    action_forms={
        "get_group_msg_history": form_in_scene("group", _ACTION_PARAMETERS, message_seq="cursor", count="limit"),
        "get_friend_msg_history": form_in_scene("private", _ACTION_PARAMETERS, message_seq="cursor", count="limit"),
    },
)
