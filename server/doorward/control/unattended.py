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
    """Each listener, such as a phone or the webhook, has its own place in the record, as any may fail alone."""

    def __init__(self, record: Record, paths: Paths) -> None:
        self._record = record
        self._file = StoredFile(paths.last_report, dict[str, int])
        self._delivered: dict[str, int] = {}  # by listener: the record's position up to which it has been told
        with suppress(StorageError):
            self._delivered = self._file.read() or {}
        self._queued = dict(self._delivered)  # the same, with what is still in its outbox
        self._reported = min(self._queued.values(), default=None)  # where the next look begins
        self._found = 0
        self._looks = 0

    def follow(self, listeners: Collection[str]) -> None:
        """A new operator or webhook is told nothing from before its time."""
        now = self._record.position
        self._queued = {name: min(self._queued.get(name, now), now) for name in listeners}
        self._save({name: min(self._delivered.get(name, now), now) for name in listeners})
        if not listeners:
            self._reported = None
        elif self._reported is None or self._reported > now:
            self._reported = now

    def queue_for(self, listener: str, rows: list[HistoryRow]) -> list[HistoryRow]:
        """Those that it has not had yet."""
        earlier = self._queued[listener]
        news = [row for row in rows if row["position"] > earlier]
        self._queued[listener] = max((row["position"] for row in news), default=earlier)
        return news

    def note_delivered(self, listeners: Collection[str]) -> None:
        """Nothing of a report waits for these any more."""
        self._save(self._delivered | {name: self._queued[name] for name in listeners})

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
        self._reported = position
        return rows

    def _save(self, delivered: dict[str, int]) -> None:
        if delivered != self._delivered:
            self._delivered = delivered
            with suppress(StorageError):  # at worst the operator is told twice
                self._file.write(delivered)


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
