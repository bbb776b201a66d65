"""Undoes a recorded call. It is the operator's own act: no switch, scope or rule applies, and no client can reach it.

The record alone says what was undone: an undo is a call of its own, whose facts name the call that it `undoes`.
"""

import asyncio
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from doorward.api.messages import HistoryDetail, HistoryQuery, HistoryRow, JsonObject, UndoPlan, UndoResult
from doorward.audit import Record, Step
from doorward.config.model import BUILTIN_SOURCE, OPERATOR
from doorward.errors import DoorwardError
from doorward.gate.call import Call, CheckedCall
from doorward.gate.caller import Caller
from doorward.gate.checks import stopping
from doorward.gate.execution.run import Run
from doorward.gate.gate import Gate
from doorward.sources.bots.fields import as_object, as_text
from doorward.sources.bots.messages import Chat
from doorward.sources.bots.source import BotSource
from doorward.sources.bots.undo import MUTES, SETTINGS, Reversal, cannot_undo, reversal_of_send, reversal_of_setting
from doorward.sources.manager import SourceManager
from doorward.times import parse_moment
from doorward.words import phrase

UNDOER = Caller(OPERATOR, "undo")
_MAY_HAVE_RUN = ("ok", "unknown", "running")
_LONGEST_WAIT_SECONDS = 2 * 86400  # a call that ran later may have been asked for earlier, and waited in the queue


class PreparedUndo(NamedTuple):
    checked: CheckedCall
    warnings: tuple[str, ...]


@dataclass
class Undoer:
    gate: Gate
    record: Record
    source_manager: SourceManager
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def plan(self, ids: list[int]) -> list[UndoPlan]:
        """In the order in which to undo them: what ran last comes first. A batch stands for its rows."""
        details = await asyncio.to_thread(self._details, ids)
        plans: list[UndoPlan] = []
        for detail in sorted(details, key=lambda each: (_ran_at(each), each["row"]["id"]), reverse=True):
            row = detail["row"]
            plan = UndoPlan(id=row["id"], summary=row["summary"], undo=None, warnings=[], refusal=None)
            try:
                prepared = await self._prepare(detail, [each["id"] for each in plans if each["undo"]])
                plan["undo"], plan["warnings"] = prepared.checked.action.summary, list(prepared.warnings)
            except DoorwardError as error:
                plan["refusal"] = self.gate.redactor.text(error.message)
            plans.append(plan)
        return plans

    async def undo(self, call_id: int, facts: JsonObject) -> UndoResult:
        """It goes on if the operator's link drops, to learn its outcome. `facts` are for the record."""
        return await asyncio.shield(self._undo(call_id, facts))

    async def _undo(self, call_id: int, facts: JsonObject) -> UndoResult:
        async with self._one_at_a_time:
            edition = self.record.edition()
            detail = await asyncio.to_thread(self.record.detail, call_id)
            try:
                checked = (await self._prepare(detail)).checked
            except DoorwardError as error:
                message = self.gate.redactor.text(error.message)
                return UndoResult(id=call_id, outcome="refused", call_id=None, message=message)
            call, summary = checked.call, checked.action.summary
            checked.action.summary = phrase("Undo call {id}: {summary}", id=call_id, summary=summary)
            # It may have to wait for the bot's budget, so everything is checked once more after that.
            run = Run(checked, decided_by=OPERATOR, last_check=lambda: self._check_again(detail))
            run.facts = {**facts, "undoes": call_id}
            reply = await self.gate.executor.run_undo(run)
            assert call.last_step is not None
            outcome = call.last_step.outcome
            if reply.is_error:
                return UndoResult(id=call_id, outcome=outcome, call_id=call.record_id, message=reply.body["message"])
            self._mark_as_undone(detail["row"], edition, call.record_id)
            return UndoResult(id=call_id, outcome=outcome, call_id=call.record_id, message=summary)

    async def _check_again(self, detail: HistoryDetail) -> None:
        try:
            await self._reversal(detail, ())
        except DoorwardError as error:
            raise cannot_undo(error.message) from None  # a look-up without an answer leaves no doubt about the undo

    def _mark_as_undone(self, row: HistoryRow, edition: int, undo_id: int | None) -> None:
        if row["outcome"] in ("ok", "unknown"):
            step = Step(
                row["outcome"],
                None,
                row["error"],
                phrase("Undone by call {undo_id}.", undo_id=str(undo_id)),
                facts={"undone_by": undo_id},
            )
            self.gate.checker.recorder.add_step(row["id"], edition, step)

    async def _prepare(self, detail: HistoryDetail, undone_first: Collection[int] = ()) -> PreparedUndo:
        source, reversal = await self._reversal(detail, undone_first)
        action = source.prepare(reversal.tool, reversal.arguments, UNDOER)
        action.check_source()
        await action.look_up()  # for the names in its summary
        call = Call(UNDOER, reversal.tool, reversal.arguments, source=source.name, operation=action.operation)
        call.action = action
        await self.gate.checker.recorder.mask_arguments(call)
        return PreparedUndo(CheckedCall(call, source, source.tools[reversal.tool], action, None), reversal.warnings)

    async def _reversal(self, detail: HistoryDetail, undone_first: Collection[int]) -> tuple[BotSource, Reversal]:
        """Every check of the record and the bot. Raises `DoorwardError` with the reason why it cannot be undone."""
        row = detail["row"]
        if self.gate.checker.is_stopping:
            raise stopping()
        facts, operation, message_id = row.get("facts", {}), row["operation"] or "", _sent_message_id(detail)
        _check_is_a_change(row)
        source = self.source_manager.sources.get(row["source"] or "")
        if source is None and row["source"] != BUILTIN_SOURCE:
            raise cannot_undo(phrase("Only what was done on a bot that is still set up can be undone."))
        is_send = operation == "send_message" or bool(message_id)
        if not isinstance(source, BotSource) or not (is_send or operation in SETTINGS):
            raise cannot_undo(phrase("{tool} cannot be undone.", tool=operation))
        if is_send and not message_id:
            raise cannot_undo(phrase("The bot gave no id for that message, so it cannot be recalled from here."))
        if operation in SETTINGS and "setting_of" not in facts:
            raise cannot_undo(phrase("The record does not have the earlier value."))
        undone = await asyncio.to_thread(self._undone_calls, row)
        if row["id"] in undone:
            raise _already_undone(undone[row["id"]])

        bot = source.bot
        await bot.connection.wait_while_connecting()
        bot.connection.check_reachable()
        account = facts.get("account", bot.account)
        if account != bot.account:
            raise cannot_undo(
                phrase("Another account is logged in now: {new}, not {old}.", new=bot.account, old=account)
            )
        if message_id:
            await asyncio.to_thread(self._check_is_not_recalled, row, message_id)
            kind, _, chat_id = (row["target"] or "").partition(":")
            return source, await reversal_of_send(bot, Chat(kind, chat_id), message_id)
        reversed_calls = {each for each, undo in undone.items() if undo["outcome"] == "ok"}
        later = await asyncio.to_thread(self._later_changes, detail, reversed_calls)
        for change in later:
            if change not in undone_first:
                raise cannot_undo(phrase("The record shows a later change: row {id}.", id=change))
        return source, await reversal_of_setting(bot, operation, facts, checks_bot=not later)

    # These read the record, and run in a thread.

    def _details(self, ids: list[int]) -> list[HistoryDetail]:
        found: dict[int, HistoryDetail] = {}
        for row_id in ids:
            detail = self.record.detail(row_id)
            for each in self._sent_rows_of_batch(detail["row"]) or [detail]:
                found[each["row"]["id"]] = each
        return list(found.values())

    def _sent_rows_of_batch(self, batch: HistoryRow) -> list[HistoryDetail]:
        """Found by their own notes, since a batch that a lockdown or a stop cut short has no result that lists them."""
        if batch["tool"] != "call_batch":
            return []
        query: HistoryQuery = {"client": batch["client"] or "", "search": f"batch {batch['id']}", "after": batch["id"]}
        found = [self.record.detail(row["id"]) for row in self._rows(query) if row["tier"] != "read"]
        row_note = re.compile(rf"Row \d+ of batch {batch['id']}\.")
        return [each for each in found if any(row_note.match(step["note"] or "") for step in each["steps"])]

    def _undone_calls(self, row: HistoryRow) -> dict[int, HistoryRow]:
        """Each undo on this row's bot that may have been sent since, by the call that it undoes."""
        undos = self._rows({"client": OPERATOR, "source": row["source"] or "", "after": row["id"]})
        return {
            undo["facts"]["undoes"]: undo
            for undo in undos
            if undo["outcome"] in _MAY_HAVE_RUN and "undoes" in undo.get("facts", {})
        }

    def _check_is_not_recalled(self, row: HistoryRow, message_id: str) -> None:
        query: HistoryQuery = {"source": row["source"] or "", "tool": "delete_message", "outcome": "ok"}
        for recall in self._rows({**query, "search": message_id, "after": row["id"], "brief": False}):
            arguments = as_object(recall["arguments"].get("params")) or recall["arguments"]
            if as_text(arguments.get("message_id")) == message_id:
                raise cannot_undo(phrase("The record shows a later change: row {id}.", id=recall["id"]))

    def _later_changes(self, detail: HistoryDetail, reversed_calls: Collection[int]) -> list[int]:
        """The rows that have set the same value since. A call and its undo cancel out."""
        row, ran_at = detail["row"], _ran_at(detail)
        owner = row["facts"]["setting_of"]
        target = f"user:{owner['user_id']}" if "user_id" in owner else f"group:{owner['group_id']}"
        query: HistoryQuery = {"source": row["source"] or "", "target": target}
        later = []
        for other in self._rows({**query, "tool": row["operation"] or "", "since": ran_at - _LONGEST_WAIT_SECONDS}):
            facts = other.get("facts", {})
            if other["id"] == row["id"] or other["outcome"] not in _MAY_HAVE_RUN or facts.get("setting_of") != owner:
                continue
            if facts.get("undoes", other["id"]) in reversed_calls or other["position"] < row["id"]:
                continue
            if (_ran_at(self.record.detail(other["id"])), other["id"]) > (ran_at, row["id"]):
                later.append(other["id"])
        if row["operation"] in MUTES:
            notices = self._rows({**query, "kinds": ["moderation"], "since": ran_at, "brief": False})
            later += [each["id"] for each in notices if _is_mute_by_another(each["arguments"], row["facts"])]
        return later

    def _rows(self, query: HistoryQuery) -> Iterator[HistoryRow]:
        """All that match, oldest first."""
        query = {"after": 0, "brief": True, **query}
        while True:
            page = self.record.rows(query)
            if not page:
                return
            yield from page
            query["after"] = page[-1]["id"]


def _check_is_a_change(row: HistoryRow) -> None:
    if row["kind"] != "call":
        raise cannot_undo(phrase("It is an event, not a call."))
    if row["tier"] == "read":
        raise cannot_undo(phrase("A read changes nothing."))
    if row["outcome"] in ("pending", "approved", "running"):
        raise cannot_undo(phrase("It has not ended yet."))
    if row["outcome"] not in _MAY_HAVE_RUN:
        raise cannot_undo(phrase("It did not run."))
    if "undoes" in row.get("facts", {}):
        raise cannot_undo(phrase("It is an undo itself."))


def _already_undone(undo: HistoryRow) -> DoorwardError:
    if undo["outcome"] == "ok":
        return cannot_undo(phrase("It was undone already, by call {id}.", id=undo["id"]))
    return cannot_undo(phrase("Call {id} may have undone it, so it is not sent again.", id=undo["id"]))


def _ran_at(detail: HistoryDetail) -> float:
    times = [step["time"] for step in detail["steps"] if step["outcome"] == "running"]
    return parse_moment(times[-1] if times else detail["row"]["time"])


def _result_data(detail: HistoryDetail) -> JsonObject:
    results = [step["result"] for step in detail["steps"] if step["result"]]
    return as_object(as_object(results[-1]).get("data")) if results else {}


def _sent_message_id(detail: HistoryDetail) -> str:
    return as_text(_result_data(detail).get("message_id"))


def _is_mute_by_another(notice: JsonObject, facts: JsonObject) -> bool:
    def id_of(key: str) -> object:
        return as_object(notice.get(key)).get("id")

    owner = facts["setting_of"]
    is_same_mute = (id_of("group"), id_of("user")) == (owner["group_id"], owner.get("user_id"))
    return (
        notice.get("notice_type") == "group_ban" and is_same_mute and id_of("operator") not in (None, facts["account"])
    )
