"""The queue on disk: one private file for each pending call and each unheard outcome.

A file of its own means that erasing a call needs no free space and leaves nothing of it in another file.
"""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from doorward.api.messages import Outcome
from doorward.errors import StorageError
from doorward.gate.approval.pending import PendingCall, UnheardOutcome
from doorward.paths import spare_folder, sync_folder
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
        # An empty file here is named after a call that has ended, but whose own file could not be erased.
        self._spare_folder = spare_folder(folder.parent)
        ended = self._finish_erasing()
        calls = [call for call in self._read_all("call", PendingCall) if self._path("call", call.id) not in ended]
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
        return self._save(StoredFile(self._path("call", call.id), PendingCall), call.copy_for_disk())

    def erase_call(self, id: str, *, at_once: bool) -> None:
        """`at_once` is for a call that must not come back, even if the daemon is killed in the next moment."""
        if self._calls.pop(id, None) is None:
            return
        if at_once:
            self._unlink(self._path("call", id))
        self._writer.submit(self._erase, self._path("call", id))  # again, after any write that is under way

    def leave_call(self, id: str) -> None:
        """Its file stays for the next start, even when the call ends."""
        self._calls.pop(id, None)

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
                file.write(content, indent=None)
            except (StorageError, ValueError) as error:
                log.error("A pending call is kept in memory only: %s", error)
                self._erase(file.path)  # an older state of it must not come back
                return False
            return True

        # Shielded: a write must happen even if whoever waits for it is cancelled.
        return asyncio.shield(asyncio.wrap_future(self._writer.submit(write)))

    def _erase(self, path: Path) -> None:
        with suppress(OSError):
            sync_folder(self._unlink(path))

    def _unlink(self, path: Path) -> Path:
        """Gives the folder that has changed. In a read-only folder, a denied call must still not come back."""
        try:
            path.unlink(missing_ok=True)
        except OSError:
            with suppress(OSError):
                if path.match("call-*") and path.exists():
                    self._spare_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    (self._spare_folder / path.name).touch()
            return self._spare_folder
        return self._folder

    def _finish_erasing(self) -> set[Path]:
        """Gives the files that an earlier daemon could not erase, whether or not this one can."""
        ended = set()
        with suppress(OSError):
            ended = {self._folder / note.name for note in self._spare_folder.glob("call-*")}
        for path in ended:
            with suppress(OSError):
                path.unlink(missing_ok=True)
                (self._spare_folder / path.name).unlink()
        return ended
