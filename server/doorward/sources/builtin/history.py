"""The tools that show a client the record of its own calls, and withdraw one that is queued."""

import asyncio
from typing import cast, get_args

from doorward.api.messages import HistoryQuery, HistoryRow, JsonObject, Outcome
from doorward.config.model import BUILTIN_SOURCE
from doorward.errors import CallFailed, InvalidArguments, InvalidInput, NotFound
from doorward.gate.page_size import items_that_fit
from doorward.gate.source import Context
from doorward.redaction import Bounds
from doorward.sources.builtin.tool import BuiltinParts, BuiltinTool, number, own_sources, reads, text
from doorward.times import parse_moment
from doorward.words import phrase

_MOST_ROWS = 100
_LISTED_ARGUMENTS = Bounds(max_bytes=1024, max_nodes=48, max_depth=8, max_text=256)
_SHOWN = "id", "time", "source", "tool", "tier", "target", "summary", "arguments", "decided_by", "outcome", "error"


def _is_visible(parts: BuiltinParts, row: HistoryRow, context: Context) -> bool:
    """A call that was the client's to make may lie outside the scope that it has now."""
    policy, source = parts.gate.policy, row["source"]
    if row["kind"] != "call" or row["client"] != context.caller.name:
        return False
    if source is None or source == BUILTIN_SOURCE:
        return True
    if source not in own_sources(policy, context.caller):
        return False
    chats = policy.chat_scope(context.caller.name, source)
    return chats is None or source not in policy.config.bots or row["target"] is None or row["target"] in chats


def _project(row: HistoryRow) -> JsonObject:
    return {key: value for key, value in row.items() if key in _SHOWN}


async def _list_calls(parts: BuiltinParts, arguments: JsonObject, context: Context) -> JsonObject:
    query = {**arguments, "kinds": ["call"], "client": context.caller.name}
    query |= {key: int(arguments[key]) for key in ("limit", "before") if key in arguments}  # 5.0 passes the schema
    try:
        query |= {key: parse_moment(arguments[key]) for key in ("since", "until") if key in arguments}
    except InvalidInput as error:
        raise InvalidArguments(error.message) from error
    rows, is_full = await asyncio.to_thread(parts.recorder.record.page, cast(HistoryQuery, query))
    calls = [
        {**_project(row), "arguments": parts.gate.redactor.clean(row["arguments"], _LISTED_ARGUMENTS).value}
        for row in rows
        if _is_visible(parts, row, context)
    ]
    return {"calls": calls, "next_before": rows[-1]["id"] if is_full else None}


def _fit_calls(page: JsonObject, _: JsonObject, size: int) -> JsonObject:
    calls = items_that_fit(page["calls"], size)
    if len(calls) == len(page["calls"]):
        return page | {"calls": calls}
    return page | {"calls": calls, "next_before": page["calls"][len(calls) - 1]["id"]}


async def _get_call(parts: BuiltinParts, arguments: JsonObject, context: Context) -> JsonObject:
    try:
        detail = await asyncio.to_thread(parts.recorder.record.detail, int(arguments["id"]))
    except NotFound:
        detail = None
    if detail is None or not _is_visible(parts, detail["row"], context):
        raise CallFailed("This client has no call with that id. See list_call_history.", code="not_found")
    if detail["row"]["outcome"] == "ok":
        parts.gate.outcomes.note_looked_up(context.caller.name, detail["row"]["id"])
    for step in detail["steps"]:
        step.pop("facts", None)  # those are for the operator
    return {"steps": detail["steps"], **_project(detail["row"])}


async def _cancel_call(parts: BuiltinParts, arguments: JsonObject, context: Context) -> JsonObject:
    parts.gate.callers.cancel_by_id(context.caller.name, int(arguments["id"]))
    return {"ok": True}


TOOLS = (
    BuiltinTool(
        name="list_call_history",
        description="This client's own calls, newest first, redacted. Use it to learn whether a call ran.",
        properties={
            "limit": number("", 1, _MOST_ROWS, default=20),
            "before": number("The last `next_before`, for older ones.", 1),
            "source": text("A bot or upstream."),
            "tool": text(),
            "outcome": text(enum=list(get_args(Outcome))),
            "search": text("Words that they hold."),
            "since": text("ISO time, or an age like 2h."),
            "until": text("As since."),
        },
        prepare=reads(_list_calls, phrase("List its own calls"), _fit_calls),
    ),
    BuiltinTool(
        name="get_call",
        description="One of this client's calls, with each step from challenge to outcome.",
        properties={"id": number("A callId, or from list_call_history.", 1)},
        required=("id",),
        prepare=reads(_get_call, phrase("Read one of its own calls")),
    ),
    BuiltinTool(
        name="cancel_call",
        description="Withdraw one of this client's queued calls.",
        properties={"id": number("Its callId.", 1)},
        required=("id",),
        prepare=reads(_cancel_call, phrase("Withdraw one of its own calls")),
    ),
)
