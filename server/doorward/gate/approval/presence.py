"""Whether a person is likely to see a card. Inside tmux a console outlives its operator, so attached is not enough."""

import time
from collections.abc import Callable

from doorward.gate.approval.challenge import LiveChallenge
from doorward.times import Deadline

_IN_USE_SECONDS = 600


class Presence:
    def __init__(self) -> None:
        self.consoles = 0
        self.touched_at = 0.0
        # Whether an operator who may decide this call has a working phone. The daemon's phones set it.
        self.is_reachable_by_phone: Callable[[LiveChallenge], bool] = lambda _: False
        self._touched = Deadline(0)

    def touch(self) -> None:
        self.touched_at = time.time()
        self._touched = Deadline(_IN_USE_SECONDS)

    @property
    def in_use(self) -> bool:
        return self.consoles > 0 and not self._touched.passed

    def may_decide_soon(self, challenge: LiveChallenge) -> bool:
        return self.in_use or self.is_reachable_by_phone(challenge)

    def is_attended(self, challenge: LiveChallenge) -> bool:
        """Someone has been at a console since it was asked for, and has not left."""
        return self.in_use and self.touched_at >= challenge.pending.created_at
