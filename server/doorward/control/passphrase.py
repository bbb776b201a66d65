"""The operator's passphrase, which keeps a program that has this user's shell from approving its own calls."""

import asyncio
import hashlib
import hmac
import secrets
import time
import unicodedata
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from doorward.errors import DoorwardError, InvalidInput, PassphraseRequired, StorageError
from doorward.gate.recorder import EventRecorder
from doorward.signals import Signal
from doorward.stored import StoredFile
from doorward.times import Deadline, describe_duration
from doorward.words import phrase

_SHORTEST = 8
_FREE_ATTEMPTS = 5
_FAILURES_BEFORE_ALARM = 3
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 30, 900


@dataclass
class StoredPassphrase:
    salt: str
    scrypt: str = ""
    cost: int = 2**15  # with the other parameters below: 32 MiB and about a quarter of a second
    failures: int = 0
    failed_at: float = 0

    def hash(self, passphrase: str) -> str:
        typed = unicodedata.normalize("NFKC", passphrase).strip().encode()
        return hashlib.scrypt(typed, salt=bytes.fromhex(self.salt), n=self.cost, r=8, p=3, maxmem=2**27).hex()

    @property
    def pause_seconds(self) -> float:
        extra = self.failures - _FREE_ATTEMPTS
        if extra < 0:
            return 0
        return min(_FIRST_PAUSE_SECONDS << min(extra, 10), _LONGEST_PAUSE_SECONDS)


class Passphrase:
    def __init__(self, path: Path, recorder: EventRecorder) -> None:
        self.problem: str | None = None
        self.changes: Signal[None] = Signal()  # it was set, changed or removed
        self._file = StoredFile(path, StoredPassphrase)
        self._recorder = recorder
        self._sessions: deque[str] = deque(maxlen=256)
        self._one_at_a_time = asyncio.Lock()
        self._stored: StoredPassphrase | None = None
        self._pause = Deadline(0)
        try:
            self._stored = stored = self._file.read()
        except StorageError as error:
            self.problem = phrase(
                "{cause} Nothing can be approved or loosened until the daemon restarts with it mended.",
                cause=error.message,
            )
        else:
            if stored:  # a restart does not end a pause
                self._pause = Deadline(stored.pause_seconds - max(0, time.time() - stored.failed_at))

    @property
    def is_set(self) -> bool:
        return self._stored is not None or self.problem is not None

    def require(self, session: str | None) -> None:
        if self.problem:
            raise StorageError(self.problem)
        given = (session or "").encode()
        if self._stored and not any(hmac.compare_digest(given, known.encode()) for known in self._sessions):
            raise PassphraseRequired(phrase("Approving and loosening need the operator's passphrase."))

    async def unlock(self, passphrase: str) -> str:
        """Gives a session, which `require` accepts until the passphrase changes."""
        await self.verify(passphrase)
        return self._new_session()

    async def verify(self, passphrase: str) -> None:
        """Raises a `DoorwardError` unless it is right, or none is set."""
        async with self._one_at_a_time:
            if self.problem:
                raise StorageError(self.problem)
            stored = self._stored
            if stored is None:
                return
            if not self._pause.passed:
                wait = describe_duration(max(1, self._pause.left))
                message = phrase("Too many wrong passphrases. Try again in {time}.", time=wait)
                raise DoorwardError(message, code="passphrase_paused")
            if hmac.compare_digest(await asyncio.to_thread(stored.hash, passphrase), stored.scrypt):
                if stored.failures:
                    self._set_failures(stored, 0)
                self._recorder.note("auth", phrase("The operator's passphrase was given"))
                return
            self._set_failures(stored, stored.failures + 1)
            summary = phrase("A wrong operator passphrase was given ({count} in a row)", count=stored.failures)
            self._recorder.note("auth", summary, alarming=stored.failures >= _FAILURES_BEFORE_ALARM)
            raise DoorwardError(phrase("That is not the passphrase."), code="wrong_passphrase")

    async def change(self, passphrase: str | None) -> str:
        """None removes it. Every session ends, and a new one is given."""
        if passphrase is not None and len(passphrase.strip()) < _SHORTEST:
            raise InvalidInput(phrase("A passphrase needs at least {count} characters.", count=_SHORTEST))
        async with self._one_at_a_time:
            if passphrase is None:
                self._file.delete()
                self._stored = None
                summary = phrase("The operator's passphrase was removed")
            else:
                stored = StoredPassphrase(secrets.token_hex(16))
                stored.scrypt = await asyncio.to_thread(stored.hash, passphrase)
                self._file.write(stored)
                self._stored = stored
                summary = phrase("The operator's passphrase was set")
            self._pause = Deadline(0)
            self._sessions.clear()
        self.changes.emit(None)
        self._recorder.note("permission", summary)
        return self._new_session()

    def _set_failures(self, stored: StoredPassphrase, failures: int) -> None:
        stored.failures = failures
        stored.failed_at = time.time()
        self._pause = Deadline(stored.pause_seconds)
        with suppress(StorageError):  # the pause holds in memory all the same
            self._file.write(stored)

    def _new_session(self) -> str:
        session = secrets.token_urlsafe(32)
        self._sessions.append(session)
        return session
