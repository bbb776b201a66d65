"""The queue on disk: one private file for each pending call and each unheard outcome.

A file of its own means that erasing a call needs no free space and leaves nothing of it in another file.
"""

import asyncio
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from doorward.api.messages import Outcome
from doorward.errors import StorageError
from doorward.gate.approval.pending import PendingCall, UnheardOutcome
from doorward.stored import StoredFile

log = logging.getLogger(__name__)

T = TypeVar("T")


class QueueStore:
    def __init__(self, folder: Path) -> None:
        self.problem: str | None = None  # a file that could not be read, and is left as it is
        self._folder = folder
        # One thread, so that a file's writes and its removal happen in order, and no sync holds up the event loop.
        self._writer = ThreadPoolExecutor(1, "queue-store")
        for draft in folder.glob(".*.new"):  # left by a crash in the middle of a write
            with suppress(OSError):
                draft.unlink()
        calls = self._read_all("call", PendingCall)
        self._calls = {call.id: call for call in sorted(calls, key=lambda call: call.created_at)}
        self._outcomes = sorted(self._read_all("outcome", UnheardOutcome), key=lambda outcome: outcome.ended_at)

    def calls(self) -> list[PendingCall]:
        """Oldest first."""
        return list(self._calls.values())

    def take_outcomes(self) -> list[UnheardOutcome]:
        """Those that were on disk at the start, oldest first."""
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def will_go_on(self, call_id: int, outcome: Outcome) -> bool:
        """Asked by the record about each call that is unfinished when it opens. It ends all the others."""
        return any(call.record_id == call_id and (call.is_batch or outcome != "running") for call in self.calls())

    def save_call(self, call: PendingCall) -> asyncio.Future[bool]:
        """The future says whether it is on disk."""
        self._calls[call.id] = call
        as_it_is_now = replace(call, parts=deepcopy(call.parts), approval=deepcopy(call.approval))
        return self._save(StoredFile(self._path("call", call.id), PendingCall), as_it_is_now)

    def erase_call(self, id: str, *, at_once: bool) -> None:
        """`at_once` is for a call that must not come back, even if the daemon is killed in the next moment."""
        if self._calls.pop(id, None) is None:
            return
        if at_once:
            with suppress(OSError):
                self._path("call", id).unlink()
        self._writer.submit(self._erase, self._path("call", id))  # again, after any write that is under way

    def save_outcome(self, outcome: UnheardOutcome) -> None:
        self._save(StoredFile(self._path("outcome", outcome.challenge_id), UnheardOutcome), replace(outcome))

    def erase_outcome(self, outcome: UnheardOutcome) -> None:
        self._writer.submit(self._erase, self._path("outcome", outcome.challenge_id))

    async def flush(self) -> None:
        await asyncio.wrap_future(self._writer.submit(lambda: None))

    def close(self) -> None:
        self._writer.shutdown()

    def _path(self, kind: str, id: str | None) -> Path:
        return self._folder / f"{kind}-{id}.json"

    def _read_all(self, kind: str, shape: type[T]) -> list[T]:
        found = []
        for path in self._folder.glob(f"{kind}-*.json"):
            try:
                found.append(StoredFile(path, shape).read())
            except StorageError as error:
                self.problem = error.message
        return [each for each in found if each is not None]

    def _save(self, file: StoredFile[Any], content: object) -> asyncio.Future[bool]:
        def write() -> bool:
            try:
                file.write(content)
            except (StorageError, ValueError) as error:
                log.error("A pending call is kept in memory only: %s", error)
                self._erase(file.path)  # an older state of it must not come back
                return False
            return True

        # Shielded: a write must happen even if whoever waits for it is cancelled.
        return asyncio.shield(asyncio.wrap_future(self._writer.submit(write)))

    def _erase(self, path: Path) -> None:
        with suppress(OSError):
            path.unlink(missing_ok=True)
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
