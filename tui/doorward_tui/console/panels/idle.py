"""What the pending panel shows while nothing waits: the steps of a first run, or how things stand."""

from collections.abc import Awaitable
from typing import NamedTuple

from doorward.api.messages import Status
from doorward_tui.console.dialogs.away import away_summary
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, brief, cell, muted, paragraphs
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.scrolling import RowList


class SetupStep(NamedTuple):
    name: str
    title: str
    why: str
    is_done: bool


def _steps(status: Status) -> list[SetupStep]:
    return [
        SetupStep("bot", "Add a bot", "with a test of the link", bool(status["sources"])),
        SetupStep("client", "Add a client", "and copy its config", status["clients"] > 0),
        SetupStep("on", "Turn Doorward on", "read-only, until you allow writes", status["enabled"]),
        SetupStep("passphrase", "Set a passphrase", "optional: keeps an AI from approving", status["passphrase"]),
    ]


def _standing(status: Status) -> str:
    if not status["enabled"]:
        return "Doorward is off, so no client can connect. Press 2 to turn it on."
    if status["read_only"]:
        return "Reads run by themselves, and writes are refused. Press 2 to allow them."
    return "Reads run by themselves. A call that needs you will appear here."


class IdlePage:
    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._daemon = panel.daemon
        self._steps: RowList[SetupStep] = RowList(lambda step: step.name)
        self._is_guiding: bool | None = None  # decided by the first status

    def draw(self, width: int, height: int) -> list[Line]:
        if (status := self._daemon.status) is None:
            advice = "Pending calls end with the daemon. The record and the permissions are kept."
            return self._panel.empty("No daemon.", advice, width) if self._daemon.is_lost else []
        self._update(status)
        if self._is_guiding:
            return self._guide(width)
        lines = self._panel.empty("Nothing is waiting.", _standing(status), width)
        if not status["passphrase"]:
            lines += paragraphs("No passphrase is set; P sets one.", width, "muted", [Span("  ")])
        if self._daemon.while_away and (news := away_summary(self._daemon.while_away, width - 2, cut=True)):
            news = brief(news, height - len(lines) - 1, "… w shows it all")
            lines += [BLANK, *([Span("  "), *row] for row in news)]
        return lines

    def key_map(self) -> list[Key]:
        if not (self._is_guiding and self._daemon.status):
            return []
        return [
            Key("enter", "do this step", "Do this step of the set-up", self._take_step),
            Key("escape", "skip the rest", "Leave the set-up", self._leave),
            *movement(self._steps.move, 1),
        ]

    def _update(self, status: Status) -> None:
        steps = _steps(status)
        if self._is_guiding is None:
            self._is_guiding = not (steps[0].is_done and steps[1].is_done)
        if steps != self._steps.items:
            self._steps.fill(steps)
            upcoming = next((step for step in steps if not step.is_done), None)
            self._is_guiding &= upcoming is not None and self._steps.select(upcoming.name)

    def _guide(self, width: int) -> list[Line]:
        def render(step: SetupStep) -> Line:
            tick = Span("✓ ", "good") if step.is_done else muted("○ ")
            return [tick, *cell(step.title, 18, "muted" if step.is_done else "bold"), muted(step.why)]

        about = "It stands between AI clients and your bots: it checks each call, asks you, and keeps a record."
        steps = self._steps.window(render, min(width, 72), 4, active=self._panel.is_current)
        other = paragraphs(
            "To guard an MCP server instead, or import a config, go to 6 Sources.", width, "muted", [Span("  ")]
        )
        return [*self._panel.empty("Welcome to Doorward.", about, width), BLANK, *steps, BLANK, *other]

    def _leave(self) -> None:
        self._is_guiding = False

    def _take_step(self) -> Awaitable[object]:
        from doorward_tui.console.dialogs.clients import add_client
        from doorward_tui.console.dialogs.passphrase import change_passphrase
        from doorward_tui.console.dialogs.sources import add_bot

        console, name = self._panel.console, self._steps.items[self._steps.at].name
        if name == "on":
            return console.call(self._daemon.api.set_switch, "enabled", True)
        return {"bot": add_bot, "client": add_client, "passphrase": change_passphrase}[name](console)
