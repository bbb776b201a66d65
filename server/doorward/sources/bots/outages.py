"""Puts a bot's outages on the record: once each, and only a few when it flaps."""

import asyncio
from collections import deque

from doorward.gate.recorder import EventRecorder
from doorward.times import Deadline

_MOST_OUTAGES = 3
_WINDOW_SECONDS = 600


class OutageRecorder:
    def __init__(self, name: str, recorder: EventRecorder) -> None:
        self._name = name
        self._recorder = recorder
        self._cause: str | None = None
        self._recent: deque[Deadline] = deque(maxlen=_MOST_OUTAGES)
        self._pause: asyncio.TimerHandle | None = None
        self._unrecorded = 0

    def report(self, cause: str | None) -> None:
        """None: the bot works."""
        was_down, self._cause = self._cause is not None, cause
        if was_down == (cause is not None):
            return
        if self._pause is not None:
            self._unrecorded += not was_down
        elif was_down:
            self._note(f"The bot {self._name} is back.")
        elif len(self._recent) < _MOST_OUTAGES or self._recent[0].passed:
            self._recent.append(Deadline(_WINDOW_SECONDS))
            self._note(f"The bot {self._name} is down. {cause}")
        else:
            self._note(f"The bot {self._name} keeps going down; its next outages are only counted. {cause}")
            self._pause = asyncio.get_running_loop().call_later(_WINDOW_SECONDS, self._sum_up)

    def close(self) -> None:
        if self._pause is not None:
            self._pause.cancel()
            self._sum_up()

    def _sum_up(self) -> None:
        now = "is back." if self._cause is None else f"is down. {self._cause}"
        self._note(f"After {self._unrecorded} more outages, the bot {self._name} {now}")
        self._pause, self._unrecorded = None, 0

    def _note(self, summary: str) -> None:
        self._recorder.note("outage", summary, source=self._name, alarming=self._cause is not None)
