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
from doorward.stored import StoredFile
from doorward.times import Deadline, describe_duration

_SHORTEST = 8
_FREE_ATTEMPTS = 5
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 30, 900


@dataclass
class Stored:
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
        return 0 if extra < 0 else min(_FIRST_PAUSE_SECONDS << min(extra, 10), _LONGEST_PAUSE_SECONDS)


class Passphrase:
    def __init__(self, path: Path, recorder: EventRecorder) -> None:
        self.problem: str | None = None
        self._file = StoredFile(path, Stored)
        self._recorder = recorder
        self._sessions: deque[str] = deque(maxlen=256)
        self._one_at_a_time = asyncio.Lock()
        self._stored: Stored | None = None
        self._pause = Deadline(0)
        try:
            self._stored = stored = self._file.read()
        except StorageError as error:
            self.problem = f"{error} Nothing can be approved or loosened until the daemon restarts with it mended."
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
            raise PassphraseRequired("Approving and loosening need the operator's passphrase.")

    async def unlock(self, passphrase: str) -> str:
        async with self._one_at_a_time:
            if (stored := self._stored) is None:
                return self._new_session()
            if not self._pause.passed:
                wait = describe_duration(max(1, self._pause.left))
                raise DoorwardError(f"Too many wrong passphrases. Try again in {wait}.", code="passphrase_paused")
            is_right = hmac.compare_digest(await asyncio.to_thread(stored.hash, passphrase), stored.scrypt)
            if stored.failures or not is_right:
                stored.failures, stored.failed_at = 0 if is_right else stored.failures + 1, time.time()
                self._pause = Deadline(stored.pause_seconds)
                with suppress(StorageError):
                    self._file.write(stored)
            if is_right:
                self._recorder.note("auth", "The operator's passphrase was given")
                return self._new_session()
            summary = f"A wrong operator passphrase was given ({stored.failures} in a row)"
            self._recorder.note("auth", summary, alarming=stored.failures >= 3)
            raise DoorwardError("That is not the passphrase.", code="wrong_passphrase")

    async def change(self, passphrase: str | None) -> str:
        if passphrase is not None and len(passphrase.strip()) < _SHORTEST:
            raise InvalidInput(f"A passphrase needs at least {_SHORTEST} characters.")
        async with self._one_at_a_time:
            stored = None
            if passphrase is None:
                self._file.delete()
            else:
                stored = Stored(secrets.token_hex(16))
                stored.scrypt = await asyncio.to_thread(stored.hash, passphrase)
                self._file.write(stored)
            self._stored, self._pause = stored, Deadline(0)
            self._sessions.clear()
        self._recorder.note("permission", f"The operator's passphrase was {'set' if stored else 'removed'}")
        return self._new_session()

    def _new_session(self) -> str:
        self._sessions.append(session := secrets.token_urlsafe(32))
        return session
