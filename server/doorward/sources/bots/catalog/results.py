"""Long lists, a page at a time, so that the output cap hides nobody."""

from doorward.api.messages import JsonObject
from doorward.sources.bots.catalog.arguments import STRING, ArgumentSpec, integer
from doorward.sources.bots.catalog.specs import BotCall
from doorward.sources.bots.fields import ResultShape, rows_that_fit

_SEARCHED = (
    *("user_id", "nickname", "card", "remark", "role", "title", "user_name", "user_displayname", "user_remark"),
    *("group_id", "group_name", "guild_id", "guild_name", "channel_id", "channel_name", "comment"),
)

PAGING = {
    "query": ArgumentSpec(STRING, "Only rows with this in an id, name or role.").optional(),
    "offset": ArgumentSpec(integer(0, 10_000_000), "Rows to skip: the `next_offset` of the page before.").optional(0),
    "limit": ArgumentSpec(integer(1, 1000), "The most rows to give.").optional(200),
}


def page(call: BotCall, rows: list[JsonObject], shape: ResultShape) -> JsonObject:
    offset = call.arguments["offset"]
    if query := call.arguments.get("query", "").strip().casefold():
        # Only what would be shown is searched, and not the id that every member of one group shares.
        shown = {*shape.native, *shape.named, *shape.named.values(), "user_displayname", "user_remark"}
        keys = [key for key in _SEARCHED if key in shown and key not in call.arguments]
        rows = [row for row in rows if _matches(row, keys, query)]
    data = [shape.project(row, native=call.native) for row in rows[offset : offset + call.arguments["limit"]]]
    del data[rows_that_fit(data) :]
    call.bot.cache.learn_names(data)
    end = offset + len(data)
    return {"data": data, "total": len(rows), "next_offset": end if end < len(rows) else None}


def _matches(row: JsonObject, keys: list[str], query: str) -> bool:
    return query in "\n".join([str(row[key]) for key in keys if row.get(key)]).casefold()
