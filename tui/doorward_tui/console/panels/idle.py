"""What the pending panel shows while nothing waits: the steps of a first run, or how things stand and the activity."""

from collections.abc import Awaitable
from functools import partial

from doorward.api.messages import Status
from doorward.words import _
from doorward_tui.console.dialogs.away import away_summary
from doorward_tui.console.panels.activity import ActivityPage
from doorward_tui.console.toolkit.document import brief, paragraphs
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, cell, muted, with_aside
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.scrolling import RowList
from doorward_tui.text.setup import SetupStep, setup_steps

_MARGIN = [Span("  ")]


class IdlePage:
    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._daemon = panel.daemon
        self._steps: RowList[SetupStep] = RowList(lambda step: step.name)
        self.activity = ActivityPage(panel)
        self._is_guiding: bool | None = None  # decided by the first status

    def draw(self, width: int, height: int) -> list[Line]:
        status = self._daemon.status
        if self._daemon.is_lost:
            advice = _("Pending calls end with the daemon. The record and the permissions are kept.")
            return self._panel.empty(_("No daemon."), advice, width)
        if status is None:
            return []
        self._update(status)
        if self._is_guiding:
            return self._guide(width)
        reminder = [] if status["passphrase"] else [muted(_("No passphrase is set; P sets one."))]
        lines: list[Line] = [with_aside([Span(_("Nothing is waiting."), "bold")], reminder, width)]
        lines += brief(paragraphs(_standing(status), width, "muted"), 2)
        if self._daemon.while_away:
            news = away_summary(self._daemon.while_away, width, cut=True)
            lines += brief(news, max(3, height // 3), "… " + _("w shows it all"))
        return [*lines, *self.activity.draw(width, height - len(lines))]

    def key_map(self) -> list[Key]:
        if not self._daemon.status:
            return []
        if not self._is_guiding:
            return self.activity.key_map()
        return [
            Key("enter", _("do this step"), _("Do this step of the set-up"), self._take_step),
            Key("escape", _("skip the rest"), _("Leave the set-up"), self._leave),
            *movement(self._steps.move, 1),
        ]

    def _update(self, status: Status) -> None:
        steps = setup_steps(status)
        if self._is_guiding is None:
            self._is_guiding = not (status["sources"] and status["clients"])
        if steps == self._steps.items:
            return
        self._steps.fill(steps)
        upcoming = next((step for step in steps if not step.is_done), None)
        if upcoming:
            self._steps.select(upcoming.name)
        else:
            self._is_guiding = False

    def _guide(self, width: int) -> list[Line]:
        about = _("It stands between AI clients and your bots: it checks each call, asks you, and keeps a record.")
        welcome = self._panel.empty(_("Welcome to Doorward."), about, width)
        render = partial(_step_row, says_why=not self._panel.is_on_phone)
        steps = self._steps.window(render, min(width, 72), len(self._steps.items), active=self._panel.is_current)
        if self._panel.is_on_phone and self._steps.selected:
            step = self._steps.selected
            steps += [BLANK, *_note(f"{step.title} · {step.why}", width)]
        other = _note(_("To guard an MCP server instead, or import a config, go to 6 Sources."), width)
        return [*welcome, BLANK, *steps, BLANK, *other]

    def _leave(self) -> None:
        self._is_guiding = False

    def _take_step(self) -> Awaitable[object]:
        from doorward_tui.console.dialogs.clients import add_client
        from doorward_tui.console.dialogs.operators import add_operator
        from doorward_tui.console.dialogs.passphrase import change_passphrase
        from doorward_tui.console.dialogs.sources import add_bot

        console = self._panel.console
        name = self._steps.items[self._steps.at].name
        if name == "on":
            return console.call(console.api.set_switch, "enabled", True)
        if name == "client":
            return add_client(console)
        return {"bot": add_bot, "passphrase": change_passphrase, "phone": add_operator}[name](console)


def _standing(status: Status) -> str:
    if not status["enabled"]:
        return _("Doorward is off, so no client can connect. Press 2 to turn it on.")
    if status["read_only"]:
        return _("Reads run by themselves, and writes are refused. Press 2 to allow them.")
    return _("Reads run by themselves. A call that needs you will appear here.")


def _step_row(step: SetupStep, says_why: bool) -> Line:
    why = muted(step.why if says_why else "")
    if step.is_done:
        return [Span("✓ ", "good"), *cell(step.title, 18, "muted"), why]
    return [muted("○ "), *cell(step.title, 18, "bold"), why]


def _note(text: str, width: int) -> list[Line]:
    return brief(paragraphs(text, width, "muted", _MARGIN), 4)
