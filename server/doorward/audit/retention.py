"""Deciding what is old enough to prune, without trusting the clock."""

import time
from collections.abc import Iterator

from doorward.audit.chain import Chain
from doorward.audit.database import Readers
from doorward.audit.entries import ChainHead, microseconds
from doorward.times import describe_duration
from doorward.words import phrase

_DAY = 86400
_GAPS_IN_A_PERIOD = 10
_ENTRIES_AT_A_TIME = 4096


def prune(chain: Chain, readers: Readers, days: int) -> None:
    """Prune the entries older than `days`.

    A gap between entries may be a jump of the clock, so none counts for more than a tenth of the period.
    """
    now, period = microseconds(time.time()), microseconds(days * _DAY)
    longest_gap, floor = period // _GAPS_IN_A_PERIOD, chain.floor.position
    with readers.lend() as reader:
        (last_finished,) = reader.execute("SELECT coalesce(min(id) - 1, 1 << 62) FROM unfinished").fetchone()
    age = 0  # of the entry in hand, with long gaps shortened
    later = now  # the time of the entry after it
    newest = None
    overdue = False  # by the clock alone, something should be pruned
    for position, at in _times_newest_first(readers, floor, chain.head.position):
        age += min(max(later - at, 0), longest_gap)
        later, newest = at, newest or at
        if at < now - period and position <= last_finished:
            overdue = True
            if age > period:
                with readers.lend() as reader:
                    (digest,) = reader.execute("SELECT hash FROM entries WHERE position = ?", (position,)).fetchone()
                summary = phrase(
                    "Pruned entries {first} to {last}, older than {age}",
                    first=floor + 1,
                    last=position,
                    age=describe_duration(days * _DAY),
                )
                chain.mark_pruned(ChainHead(position, digest), summary)
                return
    if overdue and newest and now - newest >= longest_gap:
        # This entry also ends the gap, so that a quiet record still ages.
        chain.add_event(
            "daemon", phrase("Pruning put off: the record has a long gap, which may be a jump of the clock")
        )


def _times_newest_first(readers: Readers, floor: int, head: int) -> Iterator[tuple[int, int]]:
    for last in range(head, floor, -_ENTRIES_AT_A_TIME):
        with readers.lend() as reader:
            times = reader.execute(
                "SELECT position, at FROM entries WHERE position > ? AND position <= ? ORDER BY position DESC",
                (max(floor, last - _ENTRIES_AT_A_TIME), last),
            ).fetchall()
        yield from times
