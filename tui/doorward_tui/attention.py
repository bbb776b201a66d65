"""Calls the operator with the bell and the title, and tells the daemon when they are there."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from doorward.api.messages import Topic
from doorward.errors import DoorwardError
from doorward_tui.link import in_thread
from doorward_tui.terminal import set_title
from doorward_tui.text.wording import tally

if TYPE_CHECKING:
    from doorward_tui.desk import Desk

_TOUCH_SECONDS = 20
_RECENT_SECONDS = 60
_BELL_SECONDS = 10


class Attention:
    def __init__(self, desk: "Desk") -> None:
        self._desk = desk
        self._link = desk.link
        self._seen: set[str] = set()
        self._touched_at = time.monotonic()  # somebody has just started the console
        self._told_at = self._rang_at = -float("inf")
        self._is_attached = False
        self._has_alert = False

    def touch(self) -> None:
        """For a real key or click: a console left open in tmux is not a person."""
        if self._has_alert:
            self._has_alert = False
            self._retitle()
        self._touched_at = time.monotonic()
        if self._touched_at - self._told_at > _TOUCH_SECONDS:
            self._announce()

    def heard(self, topic: Topic) -> None:
        if topic == "status" and self._link.is_lost:
            self._is_attached = False
        elif topic == "status" and not self._is_attached:
            self._is_attached, self._told_at = True, -float("inf")
            if time.monotonic() - self._touched_at < _RECENT_SECONDS:  # a new daemon has heard of no key
                self._announce()
            if self._link.cards and self._link.absence and (news := tally(self._link.absence)):
                self._desk.say(f"While you were away: {news}. w shows more.", "warn")  # a card covers the full account
        elif topic == "pending":
            waiting = {card["id"] for card in self._link.cards if card["transport"] != "workbench"}
            if waiting - self._seen:
                self._ring()
            self._seen = waiting
        elif topic == "alert" and (alert := self._link.alert):
            self._ring()
            if alert["kind"] != "pending":
                self._has_alert = True
                self._desk.say(alert["text"], "alert")
        self._retitle()

    def _ring(self) -> None:
        if time.monotonic() - self._rang_at > _BELL_SECONDS:
            self._rang_at = time.monotonic()
            self._desk.app.bell()

    def _retitle(self) -> None:
        count = len(self._link.cards)
        news = "no daemon" if self._link.is_lost else f"{count} pending" if count else "alert" * self._has_alert
        title = f"({news}) Doorward" if news else "Doorward"
        if title != self._desk.app.title:
            set_title(self._desk.app, title)

    def _announce(self) -> None:
        self._told_at = time.monotonic()
        self._desk.run_worker(self._tell_daemon())

    async def _tell_daemon(self) -> None:
        with suppress(DoorwardError):  # the header shows a lost daemon
            await in_thread(self._link.api.touch)
