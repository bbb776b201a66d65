"""Client tokens. Only a token's SHA-256 is kept, and that alone decides who gets in."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from doorward.credentials.keyring import Keyring
from doorward.errors import StorageError
from doorward.redaction import TOKEN_PREFIX
from doorward.stored import ReservedFile, StoredFile
from doorward.times import Deadline

_LAST_DISCARD_SECONDS = 3
_MOST_FORMER_TOKENS = 1000


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@dataclass
class Token:
    client: str
    sha256: str
    created_at: float
    in_keyring: bool = False
    last_used_at: float | None = None
    ends_at: float | None = None

    @classmethod
    def mint(cls, client: str) -> "tuple[Token, str]":
        secret = TOKEN_PREFIX + secrets.token_urlsafe(32)
        return cls(client, digest_of(secret), time.time()), secret

    @property
    def fingerprint(self) -> str:
        return self.sha256[:12]

    @property
    def keyring_name(self) -> str:
        """Each token has its own entry, so that a failed rotation cannot spoil the old copy."""
        return f"client {self.client} {self.fingerprint}"


class TokenOwner(NamedTuple):
    client: str
    fingerprint: str


class TokenStore:
    def __init__(self, path: Path, keyring: Keyring) -> None:
        self.problem: str | None = None
        self._file = StoredFile(path, list[Token])
        # The hashes of ended tokens that are still in that file, because it could not be saved.
        self._ended_file = ReservedFile(path.with_name("ended-tokens"), set[str])
        self._ended: set[str] = set()
        self._ended_on_disk: set[str] = set()
        # Whose each ended token was, by its hash. It lets nobody in, so a fault of this file stops nothing.
        self._former_file = StoredFile(path.with_name("former-tokens.json"), dict[str, TokenOwner])
        self._former: dict[str, TokenOwner] = {}
        with suppress(StorageError):
            self._former = self._former_file.read() or {}
        self._keyring = keyring
        self._discarding: set[asyncio.Task[None]] = set()
        self._tokens: dict[str, Token] = {}
        self._by_fingerprint: dict[str, Token] = {}
        self._overlaps: dict[str, Deadline] = {}
        self._loaded = self._unsaved = False
        self.catch_up()

    @property
    def last_use(self) -> float:
        return max((token.last_used_at or 0 for token in self._tokens.values()), default=0)

    def find(self, secret: str) -> Token | None:
        token = self._tokens.get(digest_of(secret))
        return None if token is None or self.has_ended(token) else token

    def owner_of(self, secret: str) -> TokenOwner | None:
        """Also of a token that has ended."""
        digest = digest_of(secret)
        token = self._tokens.get(digest)
        return TokenOwner(token.client, token.fingerprint) if token else self._former.get(digest)

    def of(self, client: str) -> list[Token]:
        """Newest first."""
        return [token for token in reversed(self._tokens.values()) if token.client == client]

    def is_live(self, fingerprint: str) -> bool:
        token = self._by_fingerprint.get(fingerprint)
        return token is not None and (token.ends_at is None or not self.has_ended(token))

    def has_ended(self, token: Token) -> bool:
        return token.ends_at is not None and self._overlaps[token.sha256].passed

    def add(self, token: Token, overlap_seconds: float) -> None:
        """The client's other tokens end after the overlap. Raises, with nothing changed, if it cannot be saved."""
        if not self._loaded:
            raise StorageError(self.problem or "")
        ends_at = time.time() + overlap_seconds
        tokens = [
            replace(old, ends_at=min(ends_at, old.ends_at or ends_at)) if old.client == token.client else old
            for old in self._tokens.values()
        ]
        # A token that ends at once is not written, so that no clock can bring it back.
        self._file.write([*(old for old in tokens if overlap_seconds or old.client != token.client), token])
        self._adopt([*tokens, token])

    def remove(self, ended: Callable[[Token], bool]) -> list[Token]:
        """In force at once, even if it cannot be saved."""
        removed = [token for token in self._tokens.values() if ended(token)]
        for token in removed:
            del self._tokens[token.sha256]
            self._by_fingerprint.pop(token.fingerprint, None)
            self._ended.add(token.sha256)
            self._overlaps.pop(token.sha256, None)
            self._former[token.sha256] = TokenOwner(token.client, token.fingerprint)
            self.discard_copy(token)
        if removed:
            self.save()
            self._former = dict(list(self._former.items())[-_MOST_FORMER_TOKENS:])
            with suppress(StorageError):
                self._former_file.write(self._former)
        return removed

    def discard_copy(self, token: Token) -> None:
        """In the background: revoking never waits for the keyring."""
        if token.in_keyring:
            task = asyncio.create_task(self._keyring.discard(self._keyring.entry(token.keyring_name)))
            self._discarding.add(task)
            task.add_done_callback(self._discarding.discard)

    async def close(self) -> None:
        self.save()
        if self._discarding:
            await asyncio.wait(self._discarding, timeout=_LAST_DISCARD_SECONDS)

    def save(self) -> None:
        """Also keeps the times of last use, which are not worth a write each."""
        self._unsaved = self._loaded
        self.catch_up()

    def catch_up(self) -> None:
        """Try again whatever reading or saving has failed."""
        try:
            if not self._loaded:
                self._load()
            if self._unsaved:
                self._file.write(list(self._tokens.values()))
        except StorageError as error:
            self.problem = error.message
        else:
            self._unsaved, self.problem, self._ended = False, None, set()
        if self._ended != self._ended_on_disk:
            with suppress(StorageError):
                self._ended_file.write(self._ended)
                self._ended_on_disk = set(self._ended)

    def _load(self) -> None:
        self._ended_on_disk = self._ended_file.read() or set()
        self._ended = set(self._ended_on_disk)
        self._ended_file.reserve()
        self._adopt([token for token in self._file.read() or [] if token.sha256 not in self._ended])
        self._loaded, self._unsaved = True, bool(self._ended)

    def _adopt(self, tokens: list[Token]) -> None:
        for token in tokens:
            known = self._tokens.get(token.sha256)
            if token.ends_at is not None and (known is None or known.ends_at != token.ends_at):
                self._overlaps[token.sha256] = Deadline(token.ends_at - time.time())
        self._tokens = {token.sha256: token for token in tokens}
        self._by_fingerprint = {token.fingerprint: token for token in tokens}
