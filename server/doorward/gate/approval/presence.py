"""Whether a person is likely to see a card. Inside tmux a console outlives its operator, so attached is not enough."""

import time

from doorward.times import Deadline

_IN_USE_SECONDS = 600


class Presence:
    def __init__(self) -> None:
        self.consoles = 0
        self.touched_at = 0.0
        self._touched = Deadline(0)

    def touch(self) -> None:
        self.touched_at = time.time()
        self._touched = Deadline(_IN_USE_SECONDS)

    @property
    def in_use(self) -> bool:
        return self.consoles > 0 and not self._touched.passed
