"""`get_message_history`: pages back through a chat, from its newest message or from a cursor."""

from contextlib import suppress
from math import inf
from typing import Any, NamedTuple

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, Refusal
from doorward.sources.bots.catalog import digest
from doorward.sources.bots.catalog.arguments import (
    ACCOUNT_ID,
    MESSAGE_ID,
    MOMENT,
    STRING,
    SWITCH,
    ArgumentSpec,
    choice,
    integer,
    moment_of,
)
from doorward.sources.bots.catalog.results import ResultPage, plausible_time, result_shape, time_text
from doorward.sources.bots.catalog.specs import SCENE_ID, STRANGERS, BotCall, OperationSpec, form_in_scene
from doorward.sources.bots.fields import as_number, as_object
from doorward.sources.bots.messages import ChatMessage
from doorward.sources.bots.received import as_words
from doorward.words import phrase

_MOST_FETCHES = 30  # a search for an old `until` goes on in the next call
_FETCHED_AT_ONCE = 100
_MESSAGE = result_shape("time message_type sub_type message_id real_id group_id")
_SENDER = result_shape("user_id nickname card role")
_LIMIT = ArgumentSpec(integer(1, 500))


class _FetchedMessage(NamedTuple):
    raw: JsonObject
    message: ChatMessage
    anchor: str  # fetches the messages before it; a client knows it as a cursor
    time: int


class _Search(NamedTuple):
    found: list[_FetchedMessage]  # newest first; one more than the limit shows that more exist
    cursor: str | None  # where to go on, if the search was broken off
    seen: dict[str, ChatMessage]  # by id, also those that were passed over


async def _read_history(call: BotCall) -> JsonObject:
    await _check_is_one_chat(call)
    search = await _search(call)
    shown = search.found[: call.arguments["limit"]]
    is_compact = call.arguments.get("compact")
    time_slice = call.bot.time_slice()
    rows: list[Any] = []
    for each in shown:
        call.bot.cache.remember(each.message)
        if not is_compact:
            rows.append(native_message(call, each.raw, each.message) if call.native else _named_row(each))
        await time_slice.pause_if_spent()
    if is_compact:
        rows = await digest.rows_of(call, [each.message for each in shown], search.seen)

    def finish(kept: list[Any]) -> JsonObject:
        cursor = search.cursor
        if len(kept) < len(search.found):
            cursor = search.found[len(kept) - 1].anchor
        data = kept[::-1]
        if is_compact:
            data = digest.dated_lines(data, [plausible_time(each.time) for each in shown[: len(kept)]][::-1])
        return {"data": {"messages": data} if call.native else data, "next_cursor": cursor}

    return ResultPage(rows, finish)


async def _search(call: BotCall) -> _Search:
    arguments = call.arguments
    anchor = arguments.get("cursor")
    if anchor == "0":  # OneBot's way of asking for the newest
        anchor = None
    if anchor is not None:
        await _check_cursor(call, anchor)
    since = moment_of(arguments["since"]) if "since" in arguments else -inf
    until = moment_of(arguments["until"]) if "until" in arguments else inf
    may_pass_over_many = not arguments.keys().isdisjoint(("until", "query", "sender"))
    found: list[_FetchedMessage] = []
    seen: dict[str, ChatMessage] = {}
    for _ in range(_MOST_FETCHES):
        wanted = _FETCHED_AT_ONCE
        if not may_pass_over_many:
            wanted = min(arguments["limit"] - len(found), _FETCHED_AT_ONCE) + 1
        fetched = [each for each in await _fetch(call, anchor, wanted) if each.message.id not in seen]
        existing = [each for each in fetched if not call.bot.dialect.is_deleted(each.raw)]
        seen |= {each.message.id: each.message for each in fetched}
        found += await _matching(call, [each for each in existing if since <= each.time <= until])
        is_past_since = bool(existing) and existing[-1].time < since
        if not fetched or is_past_since or len(found) > arguments["limit"]:
            return _Search(found, None, seen)
        anchor = fetched[-1].anchor
    call.bot.cache.remember(fetched[-1].message)  # so that the cursor is known to be from this chat
    return _Search(found, anchor, seen)


async def _matching(call: BotCall, fetched: list[_FetchedMessage]) -> list[_FetchedMessage]:
    if "sender" in call.arguments:
        fetched = [each for each in fetched if each.message.sender == call.arguments["sender"]]
    query = call.arguments.get("query", "").strip().casefold()
    if not query:
        return fetched
    time_slice = call.bot.time_slice()
    matching = []
    for each in fetched:
        # The masked text decides, or a secret could be guessed a letter at a time. So every message is masked alike.
        text = await call.bot.cache.redactor.text_async(call.bot.name, as_words(each.message.segments))
        if query in text.casefold():
            matching.append(each)
        await time_slice.pause_if_spent()
    return matching


async def _check_is_one_chat(call: BotCall) -> None:
    """Such messages do not say whom they went to, and could be from a closed chat, or an operator's cards."""
    if call.chat.kind != "private":
        return
    await call.bot.connection.wait_while_connecting()  # the dialect and the account are known only then
    if call.chat.id == call.bot.account and call.bot.dialect.mixes_own_private_messages:
        raise Refusal("This bot mixes its other private chats into the one with its own account.", code="unsupported")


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
        message = bot.cache.skim_message(raw, bot.account, chat)
        if message.chat == chat and own_anchor.lstrip("-").isdecimal():
            older.append(_FetchedMessage(raw, message, own_anchor, as_number(raw.get("time"))))
        await time_slice.pause_if_spent()
    older.reverse()
    return older


def _named_row(fetched: _FetchedMessage) -> JsonObject:
    message = fetched.message
    return {
        "id": message.id,
        "time": time_text(fetched.time),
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
    about=f"A chat's latest messages, oldest first. {STRANGERS}",
    summary=lambda words: phrase("Read the history of {chat}", chat=words.chat),
    run=_read_history,
    scenes=("group", "private"),
    arguments={
        "scene_type": ArgumentSpec(choice("group", "private")),
        "scene_id": SCENE_ID,
        "since": ArgumentSpec(MOMENT, "ISO time, Unix seconds, or an age like 2h.").optional(),
        "until": ArgumentSpec(MOMENT, "As since.").optional(),
        "cursor": ArgumentSpec(MESSAGE_ID, "The last `next_cursor`, for older ones.").optional(),
        "query": ArgumentSpec(STRING, "Part of the text.").optional(),
        "sender": ArgumentSpec(ACCOUNT_ID, "A user's id.").optional(),
        "compact": ArgumentSpec(SWITCH, "One line each, without ids. Best for reading many.").optional(),
        "limit": _LIMIT.optional(100),
    },
    action_forms={
        "get_group_msg_history": form_in_scene("group", _ACTION_PARAMETERS, message_seq="cursor", count="limit"),
        "get_friend_msg_history": form_in_scene("private", _ACTION_PARAMETERS, message_seq="cursor", count="limit"),
    },
)
