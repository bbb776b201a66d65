"""Which panels are on screen: one at a time, or the main four together where there is room."""

from importlib import import_module
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.widget import Widget

from doorward_tui.panels.panel import Panel

if TYPE_CHECKING:
    from doorward_tui.desk import Desk

PANELS = ("Pending", "Permissions", "History", "Logs", "Clients", "Sources", "Workbench")
_MAIN = PANELS[:4]
_WIDE_COLUMNS, _WIDE_ROWS = 140, 36


class Deck(Widget):
    def __init__(self, desk: "Desk") -> None:
        super().__init__()
        self.panels: dict[str, Panel] = {}
        self.current_name = PANELS[0]
        self._desk = desk
        self._grid = Widget(id="panels")
        self._is_zoomed = False

    def compose(self) -> ComposeResult:
        yield self._grid

    def on_mount(self) -> None:
        self._arrange()

    def on_resize(self) -> None:
        self._arrange()
        self._desk.redraw()

    @property
    def current(self) -> Panel:
        return self._panel(self.current_name)

    @property
    def is_wide(self) -> bool:
        return self.app.size.width >= _WIDE_COLUMNS and self.app.size.height >= _WIDE_ROWS

    def show(self, name: str) -> Panel:
        if name != self.current_name:
            self.current_name = name
            self._arrange()
            self.current.entered()
            self._desk.redraw()
        return self.current

    def step(self, step: int) -> None:
        self.show(PANELS[(PANELS.index(self.current_name) + step) % len(PANELS)])

    def zoom(self) -> None:
        self._is_zoomed = not self._is_zoomed
        self._arrange()

    def _arrange(self) -> None:
        together = self.is_wide and not self._is_zoomed and self.current_name in _MAIN
        shown = _MAIN if together else (self.current_name,)
        self._grid.set_class(together, "together")
        self._grid.set_class(self.is_wide, "framed")
        for name in shown:
            self._panel(name)
        for name, panel in self.panels.items():
            panel.set_class(name == self.current_name, "current")
            panel.set_shown(name in shown)

    def _panel(self, name: str) -> Panel:
        if name not in self.panels:
            panel: Panel = getattr(import_module(f"doorward_tui.panels.{name.lower()}"), name)(self._desk)
            panel.border_title = f"{PANELS.index(name) + 1} {name}"
            place = sum(PANELS.index(other) < PANELS.index(name) for other in self.panels)
            self._grid.mount(panel, before=place if place < len(self.panels) else None)
            self.panels[name] = panel
        return self.panels[name]
