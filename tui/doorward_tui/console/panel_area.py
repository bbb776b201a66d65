"""Which panels are on screen: one at a time, or the first four together where there is room."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widget import Widget

from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.view import Console

_TOGETHER = 4  # console.tcss lays them out two by two
_WIDE_COLUMNS = 140
_WIDE_ROWS = 36


class PanelArea(Widget):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self.console = console
        self._names = [entry.name for entry in console.panel_entries()]
        self.loaded: dict[str, Panel] = {}  # those that have been shown so far
        self.current_name = self._names[0]
        self._grid = Widget(id="panels")
        self._is_zoomed = False

    def compose(self) -> ComposeResult:
        yield self._grid

    def on_mount(self) -> None:
        self._arrange()

    def on_resize(self) -> None:
        self._arrange()
        self.console.redraw()

    @property
    def current(self) -> Panel:
        return self._load(self.current_name)

    @property
    def is_wide(self) -> bool:
        return self.app.size.width >= _WIDE_COLUMNS and self.app.size.height >= _WIDE_ROWS

    def show(self, name: str) -> None:
        if name != self.current_name:
            self.current_name = name
            self._arrange()
            self.current.activated()
            self.console.redraw()

    def step(self, step: int) -> None:
        at = self._names.index(self.current_name) + step
        self.show(self._names[at % len(self._names)])

    def zoom(self) -> None:
        self._is_zoomed = not self._is_zoomed
        self._arrange()

    def rebuild(self) -> None:
        """Replaces each panel with a new one, which has kept nothing."""
        for panel in self.loaded.values():
            panel.set_shown(False)
            panel.remove()
        self.loaded = {}
        self._arrange()
        self.current.activated()

    def _arrange(self) -> None:
        main = self._names[:_TOGETHER]
        together = self.is_wide and not self._is_zoomed and self.current_name in main
        shown = main if together else [self.current_name]
        self._grid.set_class(together, "together")
        self._grid.set_class(self.is_wide, "framed")
        for name in shown:
            self._load(name)
        self.set_class(self.current.is_on_phone, "phone")
        for number, entry in enumerate(self.console.panel_entries(), 1):
            if entry.name in self.loaded:
                panel = self.loaded[entry.name]
                panel.border_title = Content(f"{number} {entry.title}")
                panel.set_class(entry.name == self.current_name, "current")
                panel.set_shown(entry.name in shown)

    def _load(self, name: str) -> Panel:
        if name not in self.loaded:
            at = self._names.index(name)
            panel = self.console.panel_entries()[at].build(self.console)
            assert isinstance(panel, Panel)
            panel.entry_name = name
            # The grid places its children in order, whichever was loaded first.
            later = [self.loaded[other] for other in self._names[at:] if other in self.loaded]
            self._grid.mount(panel, before=later[0] if later else None)
            self.loaded[name] = panel
        return self.loaded[name]
