"""A chat's history, from newest to oldest, on implementations that each page it differently."""

from contextlib import suppress
from math import inf
from typing import NamedTuple

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed
from doorward.sources.bots.cache import Chat, ChatMessage
from doorward.sources.bots.catalog.arguments import MESSAGE_ID, MOMENT, ArgumentSpec, choice, integer, moment_of
from doorward.sources.bots.catalog.specs import SCENE_ID, BotCall, OperationSpec, in_scene
from doorward.sources.bots.content import as_words
from doorward.sources.bots.fields import ResultShape, as_number, as_object, as_text, objects, rows_that_fit
from doorward.times import iso_time

_MOST_FETCHES = 30  # a search for an old `until` goes on in the next call
_FETCHED_AT_ONCE = 100
_LAST_SECOND = 253402214400  # the year 9999
_MESSAGE = ResultShape(("time", "message_type", "sub_type", "message_id", "real_id", "group_id"), {})
_SENDER = ResultShape(("user_id", "nickname", "card", "role"), {})
_LIMIT = ArgumentSpec(integer(1, 500), "The most messages to give.")


class _Found(NamedTuple):
    raw: JsonObject
    message: ChatMessage
    anchor: str
    time: int


def native_message(raw: JsonObject, message: ChatMessage) -> JsonObject:
    sender = _SENDER.project(as_object(raw.get("sender")), native=True)
    row = _MESSAGE.project(raw, native=True) | {"user_id": sender.get("user_id"), "sender": sender}
    if message.chat is None or message.chat.kind != "group":
        row.pop("group_id", None)  # a temporary chat names the group that it began in
    with suppress(ValueError):
        row |= {"message_id": int(message.id), "message_seq": int(_anchor(raw))}
    return row | {"message": message.segments, "raw_message": as_words(message.segments)}


def _anchor(raw: JsonObject) -> str:
    """What each implementation pages by: its `message_seq`, or on Lagrange, which has none, the id."""
    return as_text(raw.get("message_seq") or raw.get("message_id"))


def _sequence(raw: JsonObject) -> int:
    """The true one, or 0."""
    sequence = as_text(
        raw.get("real_seq") or (raw.get("message_seq") != raw.get("message_id") and raw.get("message_seq"))
    )
    return int(sequence) if sequence.isdecimal() else 0


def _oldest_first(raws: list[JsonObject], chat: Chat) -> list[JsonObject]:
    """A group is paged by its sequence, which times need not follow. Ties stay as they came: ids are hashes."""
    if chat.kind == "group" and all(map(_sequence, raws)):
        return sorted(raws, key=_sequence)
    return sorted(raws, key=lambda raw: (as_number(raw.get("time")), _sequence(raw)))


async def _check_cursor(call: BotCall, cursor: str) -> None:
    """Lagrange reads the private chat that the anchor is in, whichever was asked for."""
    if call.scene.kind == "private" and call.bot.runs_on("Lagrange"):
        chat = call.bot.cache.message_chats.get(cursor)
        with suppress(CallFailed):
            chat = chat or (await call.bot.fetch_message(cursor))[1].chat
        if chat != call.scene:
            raise CallFailed(
                "That cursor is not known to be from this chat. Start again without one.", code="not_found"
            )


async def _fetch(call: BotCall, anchor: str | None, count: int) -> list[_Found]:
    """Messages older than the anchor, newest first."""
    chat, bot = call.scene, call.bot
    action, key = (
        ("get_group_msg_history", "group_id") if chat.kind == "group" else ("get_friend_msg_history", "user_id")
    )
    params: JsonObject = {key: chat.id, "count": count + 1}
    if anchor is not None:  # each implementation reads its own two of these
        params |= {"message_seq": anchor, "message_id": anchor, "reverse_order": True, "reverseOrder": True}
    try:
        raws = _oldest_first(objects(as_object(await call.send(params, action)).get("messages")), chat)
    except CallFailed as failure:
        # NapCat fails when it finds nothing, and in the same words for a cursor that it has forgotten.
        is_callers = anchor is not None and anchor == call.arguments.get("cursor")
        if not is_callers and "消息" in failure.message and "不存在" in failure.message:
            return []
        raise
    anchors = [_anchor(raw) for raw in raws]
    found = []
    for raw in raws[: anchors.index(anchor) if anchor in anchors else None]:
        message = bot.cache.read_message(raw, bot.account, chat)
        found.append(_Found(raw, message, _anchor(raw), as_number(raw.get("time"))))
    return [each for each in reversed(found) if each.message.chat == chat and each.anchor.lstrip("-").isdecimal()]


async def _collect(call: BotCall) -> tuple[list[_Found], str | None]:
    """Newest first, and where to go on if the search was broken off. One more than the limit shows that more exist."""
    arguments, cursor = call.arguments, call.arguments.get("cursor")
    anchor = None if cursor == "0" else cursor
    if anchor is not None:
        await _check_cursor(call, anchor)
    since = moment_of(arguments["since"]) if "since" in arguments else -inf
    until = moment_of(arguments["until"]) if "until" in arguments else inf
    kept: list[_Found] = []
    seen = set()
    for _ in range(_MOST_FETCHES):
        wanted = _FETCHED_AT_ONCE if until < inf else min(arguments["limit"] + 1 - len(kept), _FETCHED_AT_ONCE + 1)
        fresh = [each for each in await _fetch(call, anchor, wanted) if each.message.id not in seen]
        seen |= {each.message.id for each in fresh}
        kept += [each for each in fresh if since <= each.time <= until]
        if not fresh or fresh[-1].time < since or len(kept) > arguments["limit"]:
            return kept, None
        anchor = fresh[-1].anchor
    return kept, anchor


def _compact(found: _Found) -> JsonObject:
    message = found.message
    return {
        "id": message.id,
        "time": iso_time(min(max(found.time, 0), _LAST_SECOND)).replace(".000", ""),
        "sender": {"id": message.sender, "name": message.sender_name},
        "text": as_words(message.segments),
    }


async def _run(call: BotCall) -> JsonObject:
    found, cursor = await _collect(call)
    shown = found[: call.arguments["limit"]]
    rows = [native_message(each.raw, each.message) if call.native else _compact(each) for each in shown]
    del rows[rows_that_fit(rows) :]
    if len(rows) < len(found):
        cursor = found[len(rows) - 1].anchor
    rows.reverse()
    return {"data": {"messages": rows} if call.native else rows, "next_cursor": cursor}


_PAGE = {
    "message_seq": ArgumentSpec(MESSAGE_ID, "Gives the messages before the one with this `message_seq`.").optional(),
    "count": _LIMIT.optional(20),
}

HISTORY = OperationSpec(
    name="get_message_history",
    tier="read",
    about="The latest messages of a chat, oldest first. Pass `next_cursor` as `cursor` for the ones before them.",
    summary="Read the history of {chat}",
    run=_run,
    wire={11: ""},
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
    actions={
        "get_group_msg_history": in_scene("group", _PAGE, message_seq="cursor", count="limit"),
        "get_friend_msg_history": in_scene("private", _PAGE, message_seq="cursor", count="limit"),
    },
)
