"""Calls the operator with the bell and the terminal's title, and tells the daemon when they are there."""

import time
from contextlib import suppress
from typing import Any

from textual.app import App

from doorward.api.messages import Alert, Topic
from doorward.errors import DoorwardError
from doorward.words import _
from doorward_tui.console.daemon_link import in_thread
from doorward_tui.console.terminal import set_title
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.wording import tally

_ANNOUNCE_SECONDS = 20  # the least time between two reports that the operator is there
_RECENT_SECONDS = 60  # a key press this recent is also reported to a daemon that has just come up
_BELL_SECONDS = 10
_NEVER = -float("inf")


class OperatorNotifier:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._daemon = console.daemon
        self._seen_cards: set[str] = set()
        self._acted_at = time.monotonic()  # somebody has just started the console
        self._announced_at = _NEVER
        self._rang_at = _NEVER
        self._is_attached = False
        self._has_alert = False

    @property
    def _app(self) -> App[Any]:
        return self._console.app

    def operator_acted(self) -> None:
        """For a real key or click: a console left open in tmux is not a person."""
        if self._has_alert:
            self._has_alert = False
            self._update_title()
        self._acted_at = time.monotonic()
        if self._acted_at - self._announced_at > _ANNOUNCE_SECONDS:
            self._announce_presence()

    def daemon_changed(self, topic: Topic) -> None:
        if topic == "status" and self._daemon.is_lost:
            self._is_attached = False
        elif topic == "status" and not self._is_attached:
            self._attached()
        elif topic == "pending":
            self._ring_for_new_cards()
        elif topic == "alert" and self._daemon.alert:
            self._show_alert(self._daemon.alert)
        self._update_title()

    def _attached(self) -> None:
        self._is_attached = True
        self._announced_at = _NEVER  # this daemon has heard of no key press yet
        if time.monotonic() - self._acted_at < _RECENT_SECONDS:
            self._announce_presence()
        # The pending panel shows what happened meanwhile, but only when it has no card to show.
        if self._daemon.cards and self._daemon.while_away:
            counts = tally(self._daemon.while_away)
            if counts:
                self._console.say(_("While you were away: {counts}. w shows more.").format(counts=counts), "warn")

    def _ring_for_new_cards(self) -> None:
        waiting = {card["id"] for card in self._daemon.undecided_cards if card["transport"] != "workbench"}
        if waiting - self._seen_cards:
            self._ring()
        self._seen_cards = waiting

    def _show_alert(self, alert: Alert) -> None:
        self._ring()
        if alert["kind"] != "pending":  # a pending call has its card
            self._has_alert = True
            self._console.say(alert["text"], "alert")

    def _ring(self) -> None:
        if time.monotonic() - self._rang_at > _BELL_SECONDS:
            self._rang_at = time.monotonic()
            self._app.bell()

    def _update_title(self) -> None:
        if self._daemon.is_lost:
            title = _("(no daemon) Doorward")
        elif self._daemon.undecided_cards:
            title = _("({count} pending) Doorward").format(count=len(self._daemon.undecided_cards))
        elif self._has_alert:
            title = _("(alert) Doorward")
        else:
            title = "Doorward"
        if title != self._app.title:
            set_title(self._app, title)

    def _announce_presence(self) -> None:
        self._announced_at = time.monotonic()
        self._app.run_worker(self._tell_daemon())

    async def _tell_daemon(self) -> None:
        with suppress(DoorwardError):  # the header shows a lost daemon
            await in_thread(self._daemon.api.touch)
