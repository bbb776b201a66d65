"""Goes through the record, and finds the calls that a draft config would have treated differently."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from typing import Literal

from doorward.api.messages import HistoryQuery, HistoryRow, ReplayDifference, ReplayReport
from doorward.audit import Record
from doorward.gate.replay.draft import DraftPolicy, DraftVerdict

_PAGE_ROWS = 500
# The checks run on the event loop, in slices. While clients are calling, it is left free for as long again after each.
_SLICE_SECONDS = 0.001
_QUIET_SECONDS = 2  # with nothing new on record for this long, nobody is calling
_PROGRESS_SECONDS = 0.25
_MOST_REASONS = 200
_SWITCH_ERRORS = frozenset({"disabled", "read_only", "dangerous_disabled"})
_POLICY_ERRORS = _SWITCH_ERRORS | {"out_of_scope", "denied_by_rule", "revoked", "client_expired", "unknown_client"}

PastVerdict = Literal["run", "grant", "ask", "refuse"]


class RecordComparison:
    """With a `baseline`, the draft is compared with that config. Without one, it is compared with what happened.

    Calls of `unaffected_tools` are counted, but not judged.
    """

    def __init__(
        self,
        record: Record,
        draft: DraftPolicy,
        baseline: DraftPolicy | None,
        *,
        most: int,
        ignore_switches: bool,
        unaffected_tools: Collection[str] = (),
    ) -> None:
        self._unaffected_tools = unaffected_tools
        self._record = record
        self._draft = draft
        self._baseline = baseline
        self._most = most
        self._ignore_switches = ignore_switches
        self._report: ReplayReport = {
            "finished": False,
            "progress": 0,
            "calls": 0,
            "changed": 0,
            "unjudged": 0,
            "reasons": [],
            "differences": [],
        }
        self._reasons: dict[tuple[object, ...], int] = {}  # their places in the report
        self._listed = {"changed": 0, "unjudged": 0}
        self._position_seen = record.position
        self._rests_until = 0.0

    async def reports(self, query: HistoryQuery) -> AsyncIterator[ReplayReport]:
        """The counts so far, a few times a second, and at last the whole report."""
        report, last_id = self._report, self._record.position
        first_id = after = 0
        reported_at = time.monotonic()
        while True:
            page: HistoryQuery = {**query, "kinds": ["call"], "after": after, "before": last_id + 1}
            rows, is_full = await asyncio.to_thread(self._record.page, page | {"limit": _PAGE_ROWS})
            await self._compare_all(rows)
            if not is_full:
                break
            first_id, after = first_id or rows[0]["id"], rows[-1]["id"]
            if time.monotonic() - reported_at > _PROGRESS_SECONDS:
                reported_at = time.monotonic()
                progress = round((after - first_id) / (last_id + 1 - first_id), 3)
                yield {**report, "progress": progress, "reasons": [], "differences": []}
        reasons = sorted(report["reasons"], key=lambda each: (each["would"] == "unknown", -each["count"]))
        yield {**report, "finished": True, "progress": 1, "reasons": reasons}

    async def _compare_all(self, rows: list[HistoryRow]) -> None:
        slice_ends = time.monotonic() + _SLICE_SECONDS
        for row in rows:
            await self._compare(row)
            if time.monotonic() > slice_ends:
                await self._let_others_run()
                slice_ends = time.monotonic() + _SLICE_SECONDS

    async def _let_others_run(self) -> None:
        if self._record.position != self._position_seen:
            self._position_seen = self._record.position
            self._rests_until = time.monotonic() + _QUIET_SECONDS
        await asyncio.sleep(_SLICE_SECONDS if time.monotonic() < self._rests_until else 0)

    async def _compare(self, row: HistoryRow) -> None:
        was = _past_verdict(row)
        if was is None or (self._ignore_switches and row["error"] in _SWITCH_ERRORS):
            return
        self._report["calls"] += 1
        if row["tool"] in self._unaffected_tools:
            return
        if row["tier"] == "read" and was == "ask" and await self._is_row_of_batch(row):
            was = "run"  # it shared a card with writes, and needed none itself
        verdict = await self._draft.judge(row)
        if self._baseline is not None:
            before = await self._baseline.judge(row)
            if before.what == verdict.what:
                return
            if before.what != "unknown":
                was = before.what
        if verdict.what == was:
            return
        # The operator's grant would have answered the draft's question too.
        if was == "grant" and (verdict.what == "run" or verdict.is_grantable):
            return
        self._note(row, "run" if was == "grant" else was, verdict)

    async def _is_row_of_batch(self, row: HistoryRow) -> bool:
        detail = await asyncio.to_thread(self._record.detail, row["id"])
        return not any(step["outcome"] == "pending" for step in detail["steps"])

    def _note(self, row: HistoryRow, was: Literal["run", "ask", "refuse"], verdict: DraftVerdict) -> None:
        report = self._report
        kind: Literal["unjudged", "changed"] = "unjudged" if verdict.what == "unknown" else "changed"
        report[kind] += 1
        if self._listed[kind] < self._most:
            self._listed[kind] += 1
            difference: ReplayDifference = {
                "id": row["id"],
                "time": row["time"],
                "client": row["client"],
                "tool": row["tool"],
                "summary": row["summary"],
                "was": was,
                "would": verdict.what,
                "reason": verdict.reason,
                "key": verdict.key,
            }
            report["differences"].append(difference)
        key = was, verdict.what, verdict.reason
        if key not in self._reasons and len(self._reasons) < _MOST_REASONS:
            self._reasons[key] = len(report["reasons"])
            report["reasons"].append({"was": was, "would": verdict.what, "reason": verdict.reason, "count": 0})
        if key in self._reasons:
            report["reasons"][self._reasons[key]]["count"] += 1


def _past_verdict(row: HistoryRow) -> PastVerdict | None:
    """What the policy of the day made of it. None if no policy would matter, as for faulty arguments."""
    decider, outcome = row["decided_by"] or "", row["outcome"]
    if "undoes" in row.get("facts", {}):
        return None  # no switch, scope or rule applies to an undo
    if row["tool"] == "call_batch" and outcome in ("running", "ok", "failed", "unknown"):
        return None  # each of its calls has a row of its own
    if outcome == "refused" and (not decider or row["error"] == "denied_by_rule"):
        return "refuse" if row["error"] in _POLICY_ERRORS else None
    if decider.startswith("rule:"):
        return "run"
    if decider.startswith("grant:"):
        return "grant"
    if decider or row["tier"] != "read" or outcome in ("pending", "expired", "voided"):
        return "ask"
    return "run"
