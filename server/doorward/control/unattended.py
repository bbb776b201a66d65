"""Says afterwards what rules and grants let run. It reads the record, so a restart loses nothing."""

import asyncio
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from doorward.api.messages import HistoryQuery, HistoryRow
from doorward.audit import Record
from doorward.errors import StorageError
from doorward.paths import Paths
from doorward.stored import StoredFile
from doorward.words import phrase, plural_phrase

_MOST_ROWS = 1000
_MOST_LOOKS = 15  # a client that never pauses is still reported, after this many looks


class UnattendedRuns:
    def __init__(self, record: Record, paths: Paths) -> None:
        self._record = record
        self._file = StoredFile(paths.last_report, int)
        self._reported: int | None = None  # the record's position up to which the operator has been told
        with suppress(StorageError):
            self._reported = self._file.read()
        self._found = 0
        self._looks = 0

    def follow(self, *, has_listener: bool) -> None:
        """A new operator or webhook is told nothing from before its time."""
        if not has_listener and self._reported is not None:
            self._reported = None
            with suppress(StorageError):
                self._file.delete()
        elif has_listener and (self._reported is None or self._reported > self._record.position):
            self._save(self._record.position)

    async def take_when_quiet(self) -> list[HistoryRow]:
        """Nothing while more keep coming from one look to the next, so that a wave makes one message."""
        position = self._record.position
        if self._reported is None or position == self._reported:
            return []
        query: HistoryQuery = {"unattended": True, "changed_after": self._reported, "limit": _MOST_ROWS}
        found = await asyncio.to_thread(self._record.rows, query)
        if len(found) == _MOST_ROWS:
            position = found[-1]["position"]
        rows = [row for row in found if row["position"] <= position and _is_news(row)]
        if not rows:
            self._reported = position
            return []
        self._looks += 1
        if len(rows) > self._found and self._looks < _MOST_LOOKS:
            self._found = len(rows)
            return []
        self._found = self._looks = 0
        self._save(position)
        return rows

    def _save(self, position: int) -> None:
        self._reported = position
        with suppress(StorageError):  # at worst the operator is told twice
            self._file.write(position)


def _is_news(row: HistoryRow) -> bool:
    """In token mode a person has confirmed each call, if not the operator."""
    return row["outcome"] in ("ok", "unknown") and row["decided_by"] != "token"


def report_lines(rows: list[HistoryRow], named_sources: Collection[str]) -> list[str]:
    """The totals come first, since a long report is cut at its end. Calls to `named_sources` are then listed."""
    totals = Counter((row["client"], row["operation"], row["decided_by"]) for row in rows)
    lines: list[str] = [
        plural_phrase(
            "Unattended, {client} ran {tool} {count} time under {decider}",
            "Unattended, {client} ran {tool} {count} times under {decider}",
            count,
            client=client or "",
            tool=tool or "",
            decider=decider or "",
        )
        for (client, tool, decider), count in totals.items()
    ]
    rows = [row for row in rows if row["source"] in named_sources]
    lines += [phrase("· Outcome unknown: {call}", call=row["summary"]) for row in rows if row["outcome"] == "unknown"]
    lines += [phrase("· {call}", call=row["summary"]) for row in rows if row["outcome"] == "ok"]
    return lines
