"""The tools whose arguments are other calls: saved requests and batches."""

import asyncio
from dataclasses import dataclass

from doorward.api.messages import JsonObject, SavedRequest
from doorward.config.model import BUILTIN_SOURCE
from doorward.errors import CallFailed, DoorwardError, InvalidArguments, StorageError
from doorward.gate.call import CONFIRM_TOKEN, Call, CheckedCall
from doorward.gate.caller import Caller
from doorward.gate.page_size import items_that_fit
from doorward.gate.policy.chats import ChatScope
from doorward.gate.source import MOST_BATCH_ROWS, Action, Batch, Context, Description
from doorward.sources.builtin.saved_requests import check_size
from doorward.sources.builtin.tool import BuiltinParts, BuiltinTool, number, own_sources, reads, text
from doorward.times import iso_time
from doorward.words import phrase

_TOOL = text()
_ARGUMENTS = {"type": "object", "additionalProperties": True}


@dataclass(eq=False, kw_only=True)
class SaveAction(Action):
    parts: BuiltinParts
    draft: CheckedCall

    async def confine(self, chats: ChatScope) -> None:
        await self.draft.action.confine(chats)

    def describe(self) -> Description:
        inner = self.draft.action.describe()
        return Description(
            self.summary,
            [
                {"label": phrase("Name"), "text": self.arguments["name"], "form": "text"},
                {"label": phrase("Saved, not run"), "text": inner.summary, "form": "text"},
                *inner.fields,
            ],
        )

    async def run(self, context: Context) -> JsonObject:
        await self.parts.gate.checker.check_reach(self.draft)
        try:
            saved = self.parts.saved_requests.save(
                self.draft, self.arguments["name"], favourite=self.arguments["favourite"]
            )
        except StorageError as error:
            raise CallFailed(error.message, code=error.code) from error
        return {"id": saved["id"], "name": saved["name"]}


def prepare_draft(parts: BuiltinParts, caller: Caller, tool: str, arguments: JsonObject) -> CheckedCall:
    if tool in (SAVE_REQUEST.name, CALL_BATCH.name) or CONFIRM_TOKEN in arguments:
        raise InvalidArguments(f"A saved request is one plain call: not a batch, a save or a {CONFIRM_TOKEN}.")
    draft = parts.gate.checker.check_locally(Call(caller, tool, arguments), is_draft=True)
    check_size(draft)
    return draft


def _prepare_save(builtin: BuiltinTool, parts: BuiltinParts, arguments: JsonObject, caller: Caller) -> Action:
    draft = prepare_draft(parts, caller, arguments["tool"], arguments.get("arguments", {}))
    if arguments.get("favourite"):
        summary = phrase("Save a favourite of {tool} on {source}", tool=draft.tool.name, source=draft.source.name)
    else:
        summary = phrase("Save a draft of {tool} on {source}", tool=draft.tool.name, source=draft.source.name)
    return SaveAction(
        operation=builtin.operation,
        arguments={"favourite": False, "arguments": {}, **arguments, "source": draft.source.name},
        summary=summary,
        parts=parts,
        draft=draft,
        reads_from=draft.source.name,
    )


async def _list_saved(parts: BuiltinParts, arguments: JsonObject, context: Context) -> JsonObject:
    policy, caller = parts.gate.policy, context.caller
    hidden = policy.config.sources.keys() - own_sources(policy, caller)
    own = [
        saved
        for saved in parts.saved_requests.requests()
        if saved["author"] == caller.name
        and saved["source"] not in hidden
        and await _is_in_an_open_chat(parts, caller, saved)
    ]
    start = int(arguments["offset"])
    page = own[start : start + int(arguments["limit"])]
    return _saved_page([{**saved, "saved_at": iso_time(saved["saved_at"])} for saved in page], start, len(own))


def _fit_saved(page: JsonObject, arguments: JsonObject, size: int) -> JsonObject:
    return _saved_page(items_that_fit(page["requests"], size), int(arguments["offset"]), page["total"])


def _saved_page(requests: list[JsonObject], start: int, total: int) -> JsonObject:
    end = start + len(requests)
    return {"total": total, "requests": requests, "next_offset": end if end < total else None}


async def _is_in_an_open_chat(parts: BuiltinParts, caller: Caller, saved: SavedRequest) -> bool:
    """Its chat may have been closed since it was saved. What cannot be checked is left out."""
    policy = parts.gate.policy
    if policy.chat_scope(caller.name, saved["source"]) is None:
        return True
    await asyncio.sleep(0)  # a hundred in one go would hold up other clients
    if saved["source"] != BUILTIN_SOURCE:
        caller = caller._replace(only_source=saved["source"])
    try:
        draft = parts.gate.checker.check_locally(Call(caller, saved["tool"], saved["arguments"]), is_draft=True)
        chats = policy.chat_scope(caller.name, draft.action.reads_from or draft.source.name)
        if chats is not None:
            await draft.action.confine(chats)
    except DoorwardError:
        return False
    return True


def _prepare_batch(builtin: BuiltinTool, _: BuiltinParts, arguments: JsonObject, __: Caller) -> Action:
    calls = [(call["tool"], call.get("arguments", {})) for call in arguments["calls"]]
    if any(CONFIRM_TOKEN in inner for _, inner in calls):
        raise InvalidArguments(f"Invalid arguments: {CONFIRM_TOKEN} belongs beside `calls`, not inside one of them.")
    return Batch(
        operation=builtin.operation, arguments=arguments, summary=phrase("Run a batch"), calls=calls, occupies=False
    )


SAVE_REQUEST = BuiltinTool(
    name="save_request",
    description="Leave a call in the operator's workbench as a draft or favourite. It is checked, and not run.",
    properties={
        "name": text("Replaces this client's saved request of the same name.", minLength=1),
        "tool": _TOOL,
        "arguments": _ARGUMENTS,
        "favourite": {"type": "boolean", "default": False},
    },
    required=("name", "tool"),
    tier="write",
    prepare=_prepare_save,
)
CALL_BATCH = BuiltinTool(
    name="call_batch",
    description=(
        f"Up to {MOST_BATCH_ROWS} calls, confirmed together and run in order, with an outcome for each. "
        "Prefer it to many separate writes. "
        "If the reply does not arrive, the batch still finishes: repeat the call to get the outcomes."
    ),
    properties={
        "calls": {
            "type": "array",
            "minItems": 1,
            "maxItems": MOST_BATCH_ROWS,
            "description": "None may run commands or code.",
            "items": {
                "type": "object",
                "properties": {"tool": _TOOL, "arguments": _ARGUMENTS},
                "required": ["tool"],
                "additionalProperties": False,
            },
        }
    },
    required=("calls",),
    holds_calls=True,
    prepare=_prepare_batch,
)
TOOLS = (
    BuiltinTool(
        name="list_saved_requests",
        description="The drafts and favourites that this client has saved.",
        properties={
            "offset": number("", 0, default=0),
            "limit": number("", 1, 100, default=20),
        },
        prepare=reads(_list_saved, phrase("List its saved requests"), _fit_saved),
    ),
    SAVE_REQUEST,
    CALL_BATCH,
)
