"""Which card goes out next, so that neither a busy client nor a refused message holds back the others."""

import itertools
from collections import Counter

from doorward.gate.approval.challenge import LiveChallenge
from doorward.times import Deadline

_LONGEST_PAUSE_SECONDS = 600


class SendFailures:
    """Of one card, or of the waiting lines. A platform may refuse a message for its words, however often it is sent."""

    def __init__(self) -> None:
        self.count = 0
        self.pause = Deadline(0)

    def add(self) -> None:
        self.count += 1
        self.pause = Deadline(min(2**self.count, _LONGEST_PAUSE_SECONDS))


class CardOrder:
    def __init__(self) -> None:
        self._failures: dict[str, SendFailures] = {}  # by challenge
        self._last_turns: dict[str, int] = {}  # by client
        self._turns = itertools.count(1)

    def arrange(self, unsent: list[LiveChallenge]) -> list[LiveChallenge]:
        """Clients take turns, each with its oldest card first. A card that has failed waits, and then goes last."""
        ids = {challenge.id for challenge in unsent}
        self._failures = {id: failures for id, failures in self._failures.items() if id in ids}
        ready = [each for each in unsent if each.id not in self._failures or self._failures[each.id].pause.passed]
        counts: Counter[str] = Counter()
        places = {}
        for challenge in sorted(ready, key=self.failures_of):
            counts[challenge.client] += 1
            places[challenge] = counts[challenge.client], self._last_turns.get(challenge.client, 0)
        return sorted(places, key=places.__getitem__)

    def failures_of(self, challenge: LiveChallenge) -> int:
        if challenge.id not in self._failures:
            return 0
        return self._failures[challenge.id].count

    def note_turn(self, first_in_message: LiveChallenge) -> None:
        self._last_turns[first_in_message.client] = next(self._turns)

    def note_failure(self, challenge: LiveChallenge) -> None:
        self._failures.setdefault(challenge.id, SendFailures()).add()
