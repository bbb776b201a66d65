"""The totals of runs of entries, kept in the index's file. Four runs of one length make one of the next.

A rollup depends on the entries up to its last position alone, so `verify` can make it again and compare.
"""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from pydantic_core import from_json

from doorward.audit.database import Readers, fetch
from doorward.audit.entries import encode
from doorward.audit.pacing import give_way
from doorward.audit.totals.counting import Totals
from doorward.errors import RecordError
from doorward.words import phrase

SHORTEST_RUN = 1024
_PARTS = 4
ROLLUPS_TABLE = """CREATE TABLE rollups (
    first INTEGER, last INTEGER, earliest INTEGER, latest INTEGER, totals BLOB, PRIMARY KEY (first, last)
)"""


class EntryRun(NamedTuple):
    first: int
    last: int

    def parts(self) -> list["EntryRun"]:
        """None for one of the shortest."""
        length = (self.last - self.first + 1) // _PARTS
        if length < SHORTEST_RUN:
            return []
        return [EntryRun(first, first + length - 1) for first in range(self.first, self.last, length)]


def runs_ending(after: int, through: int, floor: int) -> Iterator[EntryRun]:
    """Those that end between the two positions and have nothing pruned, each after its parts."""
    for last in range((after // SHORTEST_RUN + 1) * SHORTEST_RUN, through + 1, SHORTEST_RUN):
        length = SHORTEST_RUN
        while last % length == 0 and last - length >= floor:
            yield EntryRun(last - length + 1, last)
            length *= _PARTS


def make_rollup(record: Readers, file: sqlite3.Connection, run: EntryRun) -> tuple[int, int, int, int, bytes]:
    """Its row of the table."""
    totals = Totals()
    for part in run.parts() or [run]:
        if part == run or not _add_saved(totals, file, part):
            totals.count_entries(record, *part)
    totals.settle(record, run.last)
    totals.shrink()
    # A line for each group, so that no single step of encoding or decoding holds Python's global lock for long.
    lines = [encode(totals.open_calls)]
    for group, items in totals.counters.items():
        lines.append(encode([group, items]))
        give_way()
    return *run, totals.earliest, totals.latest, "\n".join(lines).encode()


def add_up(
    record: Readers, index: Readers, indexed: int, wanted: EntryRun, times: tuple[int, int], totals: Totals
) -> Totals:
    """Adds to `totals` the calls that came at the `wanted` positions and between the `times`. Open ones are listed.

    The clock may have jumped either way, so no order of times is assumed.
    """
    saved: dict[EntryRun, tuple[int, int]] = {}
    if indexed >= SHORTEST_RUN:
        with index.lend() as file:
            spans = fetch(file, "first, last, earliest, latest", "rollups WHERE last <= ?", min(indexed, wanted.last))
        saved = {EntryRun(first, last): (earliest, latest) for first, last, earliest, latest in spans}
    length = SHORTEST_RUN
    while length < wanted.last:
        length *= _PARTS
    runs = [EntryRun(1, length)]
    while runs:
        run = runs.pop()
        if run.last < wanted.first or run.first > wanted.last:
            continue
        if run in saved:
            earliest, latest = saved[run]
            if latest < times[0] or earliest > times[1]:
                continue
            if run.first >= wanted.first and times[0] <= earliest and latest <= times[1]:
                with index.lend() as file:
                    if _add_saved(totals, file, run):  # it may have been pruned just now
                        continue
        runs += run.parts()
        if not run.parts():
            totals.count_entries(record, max(run.first, wanted.first), min(run.last, wanted.last), times)
    totals.settle(record, wanted.last)
    return totals


def _add_saved(totals: Totals, file: sqlite3.Connection, run: EntryRun) -> bool:
    found = file.execute("SELECT earliest, latest, totals FROM rollups WHERE first = ? AND last = ?", run).fetchall()
    for earliest, latest, stored in found:
        try:
            open_calls, *groups = stored.split(b"\n")
            totals.open_calls += map(int, from_json(open_calls))
            for line in groups:
                group, items = from_json(line)
                totals.add(tuple(group), items)
            totals.earliest, totals.latest = min(totals.earliest, earliest), max(totals.latest, latest)
        except (AttributeError, TypeError, ValueError) as error:
            raise RecordError(phrase("The search index was edited. Run `doorward audit verify`.")) from error
    return bool(found)
