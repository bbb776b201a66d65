"""Step 1 of the pipeline: who is calling."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable

from doorward.config.model import OPERATOR
from doorward.credentials import TokenStore
from doorward.credentials.tokens import TokenOwner
from doorward.errors import Refusal
from doorward.gate.caller import Caller
from doorward.gate.policy.access import Policy
from doorward.gate.recorder import EventRecorder
from doorward.times import Deadline
from doorward.words import phrase, plural_phrase

_COUNTING_SECONDS = 60
_FAILURES_BEFORE_ALARM = 5


def token_ended() -> Refusal:
    return Refusal(phrase("The token has been rotated or revoked."), code="unauthorized")


class Identities:
    def __init__(self, tokens: TokenStore, policy: Callable[[], Policy], recorder: EventRecorder) -> None:
        self.tokens = tokens
        self.last_calls: dict[str, float] = {}  # by client: the bridge has no token to keep that time
        self._policy = policy
        self._recorder = recorder
        self._failures: defaultdict[TokenOwner | None, Counter[str]] = defaultdict(Counter)  # by cause
        self._used_ended_tokens: set[TokenOwner] = set()
        self._counting = Deadline(0)
        self._alarmed = False

    @property
    def last_use(self) -> float:
        return max([self.tokens.last_use, *self.last_calls.values()])

    def by_token(self, secret: str, transport: str) -> Caller:
        """Raises `Refusal`, and counts the failure."""
        token = self.tokens.find(secret)
        try:
            if token is None:
                cause = "The token is wrong, or has been rotated or revoked." if secret else "No bearer token was sent."
                raise Refusal(f"{cause} The operator can issue one with `doorward client`.", code="unauthorized")
            self._policy().known(token.client)
        except Refusal as refusal:
            self.count_failure(f"{transport}: {refusal.code}", self.tokens.owner_of(secret))
            raise
        token.last_used_at = time.time()
        return Caller(token.client, transport, token.fingerprint)

    def by_name(self, name: str, transport: str) -> Caller:
        """For the bridge, whose socket only this Unix user can open. Raises `Refusal`."""
        try:
            if name == OPERATOR:
                raise Refusal(f"{OPERATOR} is the console's name, not a client's.", code="unknown_client")
            self._policy().known(name)  # first, so that a revoked client's bridge does not wait for a switch
            self._policy().scope(name)
        except Refusal as refusal:
            if refusal.code != "disabled":
                self.count_failure(f"{transport}: {refusal.code}")
            raise
        return Caller(name, transport)

    def is_still_valid(self, caller: Caller) -> bool:
        """A session or a slow request can outlive the token that opened it."""
        return caller.fingerprint is None or self.tokens.is_live(caller.fingerprint)

    def check_still_valid(self, caller: Caller) -> None:
        if not self.is_still_valid(caller):
            raise token_ended()

    def count_failure(self, cause: str, owner: TokenOwner | None = None) -> None:
        """The first is recorded at once and the rest as a count, so that guessing cannot fill the disk.

        `owner` is of a token that Doorward once issued. Nobody can guess one, so its first use is recorded at once too.
        """
        self._failures[owner][cause] += 1
        is_first_use = owner is not None and owner not in self._used_ended_tokens
        if owner is not None:
            self._used_ended_tokens.add(owner)
        if is_first_use or self._counting.passed or (not self._alarmed and self._are_many()):
            self.record_failures()

    def sweep(self) -> None:
        if self._counting.passed:
            self._alarmed = self._alarmed and bool(self._failures)
            self.record_failures()

    def record_failures(self) -> None:
        if not self._failures:
            return
        alarming = self._are_many()
        self._alarmed |= alarming
        for owner, causes in self._failures.items():
            client, fingerprint = owner or (None, None)
            self._recorder.note(
                "auth",
                _describe_failures(causes, owner),
                client=client,
                fingerprint=fingerprint,
                details={"count": causes.total(), "causes": dict(causes)},
                alarming=alarming,
            )
            alarming = False  # one alert is enough
        self._failures.clear()
        self._counting = Deadline(_COUNTING_SECONDS)

    def _are_many(self) -> bool:
        return sum(causes.total() for causes in self._failures.values()) >= _FAILURES_BEFORE_ALARM - 1


def _describe_failures(causes: Counter[str], owner: TokenOwner | None) -> str:
    count, listed = causes.total(), ", ".join(causes)
    if owner is None:
        return plural_phrase(
            "Authentication failed once ({causes})",
            "Authentication failed {count} times ({causes})",
            count,
            causes=listed,
        )
    return plural_phrase(
        "Authentication failed once with the ended token {fingerprint} of {client} ({causes})",
        "Authentication failed {count} times with the ended token {fingerprint} of {client} ({causes})",
        count,
        fingerprint=owner.fingerprint,
        client=owner.client,
        causes=listed,
    )
