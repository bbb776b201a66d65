"""Puts a bot's outages on the record: once each, and only a few when it flaps."""

import asyncio
from collections import deque

from doorward.gate.recorder import EventRecorder
from doorward.times import Deadline
from doorward.words import phrase

_MOST_OUTAGES = 3
_WINDOW_SECONDS = 600


class OutageRecorder:
    def __init__(self, name: str, recorder: EventRecorder) -> None:
        self._name = name
        self._recorder = recorder
        self._cause: str | None = None  # None while the bot works
        self._recent: deque[Deadline] = deque(maxlen=_MOST_OUTAGES)
        self._pause: asyncio.TimerHandle | None = None  # set while outages are only counted
        self._unrecorded = 0

    def report(self, cause: str | None) -> None:
        """None: the bot works."""
        was_down = self._cause is not None
        is_down = cause is not None
        self._cause = cause
        if was_down == is_down:
            return
        if self._pause is not None:
            if is_down:
                self._unrecorded += 1
        elif cause is None:
            self._note(phrase("The bot {bot} is back.", bot=self._name))
        elif len(self._recent) < _MOST_OUTAGES or self._recent[0].passed:
            self._recent.append(Deadline(_WINDOW_SECONDS))
            self._note(phrase("The bot {bot} is down. {cause}", bot=self._name, cause=cause))
        else:
            self._note(
                phrase(
                    "The bot {bot} keeps going down; its next outages are only counted. {cause}",
                    bot=self._name,
                    cause=cause,
                )
            )
            self._pause = asyncio.get_running_loop().call_later(_WINDOW_SECONDS, self._sum_up)

    def close(self) -> None:
        if self._pause is not None:
            self._pause.cancel()
            self._sum_up()

    def _sum_up(self) -> None:
        bot, count = self._name, self._unrecorded
        if self._cause is None:
            self._note(phrase("After {count} more outages, the bot {bot} is back.", count=count, bot=bot))
        else:
            self._note(
                phrase(
                    "After {count} more outages, the bot {bot} is down. {cause}",
                    count=count,
                    bot=bot,
                    cause=self._cause,
                )
            )
        self._pause = None
        self._unrecorded = 0

    def _note(self, summary: str) -> None:
        self._recorder.note("outage", summary, source=self._name, alarming=self._cause is not None)
