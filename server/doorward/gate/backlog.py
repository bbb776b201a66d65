"""What could not be put on record when it happened. It is written, in order, as soon as the record takes it."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from doorward.audit import Record
from doorward.errors import RecordError
from doorward.times import iso_time

_MOST_KEPT = 1000
_MOST_KEPT_WITH_ROUTINE = 100


class Backlog:
    def __init__(self, record: Record, written: Callable[[], None]) -> None:
        self._record = record
        self._written = written
        self._writes: deque[Callable[[], object]] = deque()
        self._since: float | None = None
        self._late = self._lost = 0

    def keep(self, write: Callable[[], object], *, routine: bool) -> None:
        """Others can cause `routine` entries without end, and must not crowd out an outcome or a revocation."""
        self._since = self._since or time.time()
        if len(self._writes) < (_MOST_KEPT_WITH_ROUTINE if routine else _MOST_KEPT):
            self._writes.append(write)
        else:
            self._lost += 1

    def clear(self) -> None:
        """Comes before every write, so that a call's steps stay in order. Raises `RecordError`."""
        if self._since is None:
            return
        while self._writes:
            try:
                self._writes[0]()
                self._late += 1
            except RecordError:
                if self._record.problem:
                    raise
                self._lost += 1  # the fault is this entry's, and would hold up all the rest
            self._writes.popleft()
        summary = f"The record could not be written from {iso_time(self._since)} until now"
        counts = {"written_late": self._late, "lost": self._lost}
        self._record.add_event(
            "daemon", f"{summary}. Entries written late: {self._late}; lost: {self._lost}", details=counts
        )
        self._since, self._late, self._lost = None, 0, 0
        self._written()

    def sweep(self) -> None:
        with suppress(RecordError):
            self.clear()
