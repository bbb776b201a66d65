"""What a client gets of a bot's objects: known keys only, and long lists a page at a time.

Keeping known keys leaves out phone numbers, paths and whatever a new version adds. Paging keeps each result under the
output cap, which would otherwise hide rows without a way to ask for them.
"""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_core import to_json

from doorward.api.messages import JsonObject
from doorward.gate.page_size import shown_size
from doorward.redaction import TOOL_BOUNDS
from doorward.redaction.limits import CONTAINERS
from doorward.sources.bots.catalog.arguments import STRING, ArgumentSpec, integer
from doorward.sources.bots.catalog.specs import BotCall
from doorward.times import iso_time

# Less than the output cap, because a mask can be longer than what it hides, and a batch adds its own wrapping.
_PAGE_BYTES = TOOL_BOUNDS.max_bytes // 2
_PAGE_NODES = TOOL_BOUNDS.max_nodes - 64
_LAST_SECOND = 253402214400  # the year 9999
_SCALARS = (str, int, float)
_SEARCHED_KEYS = (
    *("user_id", "user_name", "nickname", "card", "remark", "role", "title"),
    *("group_id", "group_name", "guild_id", "guild_name", "channel_id", "channel_name", "comment", "name"),
)

OFFSET = ArgumentSpec(integer(0, 10_000_000), "From next_offset.").optional(0)
PAGING = {
    "query": ArgumentSpec(STRING, "Part of an id, name or role.").optional(),
    "offset": OFFSET,
    "limit": ArgumentSpec(integer(1, 1000)).optional(200),
}


class ResultPage(dict[str, Any]):
    """A result whose `data` is a list of rows, and whose last form is known only once they are masked.

    A mask can be longer than what it hides, so only then can the page be fitted to a client's `max_result_chars`.
    """

    def __init__(self, rows: list[Any], finish: Callable[[list[Any]], JsonObject]) -> None:
        """`finish` makes the result, with its offset or cursor, from as many of the first rows as it is given."""
        super().__init__(data=rows[: rows_that_fit(rows)])
        self._finish = finish

    def fitted(self, masked: JsonObject, most_characters: int | None) -> JsonObject:
        """From this page's masked copy."""
        rows = masked["data"][: len(self["data"])]

        def with_rows(count: int) -> JsonObject:
            return masked | self._finish(rows[:count])

        count = len(rows)
        if most_characters is not None and count > 1:
            counts = range(1, count + 1)
            count = max(1, bisect_right(counts, most_characters, key=lambda each: shown_size(with_rows(each))))
        return with_rows(count)


class ResultShape(NamedTuple):
    """One kind of object. Each mapping gives the result's keys, with the OneBot 11 key that fills each."""

    native: Mapping[str, str]  # as `call_action` gives it
    named: Mapping[str, str]  # as the named tools do, whose ids are strings

    def project(self, raw: JsonObject, call: BotCall) -> JsonObject:
        aliases = call.bot.dialect.key_aliases
        is_native = call.native
        projected = {}
        for key, origin in (self.native if is_native else self.named).items():
            value = raw[origin] if origin in raw else raw.get(aliases.get(origin, origin))
            if not isinstance(value, _SCALARS):
                continue
            if not is_native and key.endswith("_id"):
                value = str(value)
            projected[key] = value
        return projected


def result_shape(native: str, named: str | None = None) -> ResultShape:
    """From keys separated by spaces."""
    named_keys = {key: key for key in (named or native).split()}
    if "user_name" in named_keys:
        named_keys["user_name"] = "nickname"
    return ResultShape({key: key for key in native.split()}, named_keys)


LOGIN = result_shape("user_id nickname", "user_id user_name")
USER = result_shape("user_id nickname sex age", "user_id user_name")
FRIEND = result_shape("user_id nickname remark", "user_id user_name remark")
GROUP = result_shape("group_id group_name member_count max_member_count", "group_id group_name member_count")
MEMBER = result_shape(
    "group_id user_id nickname card sex age area join_time last_sent_time level role unfriendly title "
    "title_expire_time card_changeable shut_up_timestamp is_robot",
    "user_id user_name card role",
)
GUILD = result_shape("guild_id guild_name")
CHANNEL = result_shape("channel_id channel_name channel_type")
GUILD_MEMBER = ResultShape({}, {"user_id": "user_id", "user_name": "user_name", "nickname": "card", "role": "role"})
VERSION = result_shape("app_name app_version protocol_version impl version onebot_version")
YES = result_shape("yes")
REQUEST = result_shape("flag request_type type user_id user_name invited_by group_id group_name comment time")


async def page(call: BotCall, rows: list[JsonObject], shape: ResultShape) -> JsonObject:
    """For an operation that takes `PAGING`."""
    query = call.arguments.get("query", "").strip().casefold()
    if query:
        keys = _keys_to_search(call, shape)
        rows = await rows_where(call, rows, lambda row: query in _text_to_search(row, keys))
    start = call.arguments["offset"]
    data = [shape.project(row, call) for row in rows[start : start + call.arguments["limit"]]]
    call.bot.cache.learn_names(data)
    return page_of(call, data, len(rows))


def page_of(call: BotCall, rows: list[JsonObject], total: int) -> JsonObject:
    """`rows` begin at the call's `offset`."""

    def finish(kept: list[Any]) -> JsonObject:
        end = call.arguments["offset"] + len(kept)
        return {"data": kept, "total": total, "next_offset": end if end < total else None}

    return ResultPage(rows, finish)


def plausible_time(seconds: int) -> int:
    return min(max(seconds, 0), _LAST_SECOND)


def time_text(seconds: int) -> str:
    return iso_time(plausible_time(seconds)).replace(".000", "")


async def rows_where(call: BotCall, rows: list[JsonObject], test: Callable[[JsonObject], bool]) -> list[JsonObject]:
    time_slice = call.bot.time_slice()
    kept = []
    for row in rows:
        if test(row):
            kept.append(row)
        await time_slice.pause_if_spent()
    return kept


def _keys_to_search(call: BotCall, shape: ResultShape) -> list[str]:
    """Only what a result can show. Not an id that the call itself names, which every row would match."""
    shown = {*shape.native, *shape.named, *shape.named.values()}
    keys = [key for key in _SEARCHED_KEYS if key in shown and key not in call.arguments]
    aliases = call.bot.dialect.key_aliases
    return keys + [aliases[key] for key in keys if key in aliases]


def _text_to_search(row: JsonObject, keys: list[str]) -> str:
    values = [row.get(key) for key in keys]
    return "\n".join([str(value) for value in values if value and isinstance(value, _SCALARS)]).casefold()


def rows_that_fit(rows: list[Any]) -> int:
    """How many of the first rows pass the output cap whole. At least one, so that paging always moves on."""
    size = nodes = 0
    for count, row in enumerate(rows):
        size += len(to_json(row)) + 1
        nodes += _count_nodes(row) if isinstance(row, CONTAINERS) else 1
        if count and (size > _PAGE_BYTES or nodes > _PAGE_NODES):
            return count
    return len(rows)


def _count_nodes(value: JsonObject | Sequence[Any]) -> int:
    """Every value in it, and itself."""
    parts = value.values() if isinstance(value, dict) else value
    nested = sum([_count_nodes(part) - 1 for part in parts if isinstance(part, CONTAINERS)])
    return 1 + len(value) + nested
