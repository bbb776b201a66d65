"""What all panels share: being shown and hidden, and the text filter."""

from collections.abc import Callable
from typing import TypeVar

from textual import events

from doorward.words import _
from doorward_tui.console.toolkit.document import Document, brief, paragraphs
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, cell, muted, rule
from doorward_tui.console.toolkit.prompt import InlinePrompt
from doorward_tui.console.toolkit.scrolling import RowList
from doorward_tui.console.toolkit.view import Console, View
from doorward_tui.text.wording import has_words

T = TypeVar("T")


class Panel(View):
    """A numbered view. It is made when first shown, and keeps its state while it is hidden."""

    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self.display = False
        self.entry_name = ""  # its name in the app's list of panels
        self.filter = ""

    @property
    def is_current(self) -> bool:
        return self.console.current_panel == self.entry_name

    @property
    def is_dimmed(self) -> bool:
        return any(not dialog.IS_INLINE for dialog in self.console.dialogs)

    @property
    def takes_clicks(self) -> bool:
        return not self.console.dialogs

    def set_shown(self, is_shown: bool) -> None:
        if is_shown != self.display:
            self.display = is_shown
            self.refill()

    def refill(self) -> None:
        """The panel has been shown or hidden, or its filter has changed."""

    def activated(self) -> None:
        """The keys have come to this panel, from another or from a dialog."""

    def on_mouse_down(self) -> None:
        if self.takes_clicks:
            self.console.show_panel(self.entry_name)

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2 and self.takes_clicks:
            self.call_later(self.console.press, "enter")

    def filter_keys(self, *, in_footer: bool = True) -> list[Key]:
        hint = _("filter") if in_footer else ""
        return [
            Key(
                "escape", _("clear filter"), _("Clear the filter"), lambda: self.set_filter(""), when=bool(self.filter)
            ),
            Key("/", hint, _("Filter by text"), self.type_filter),
        ]

    def set_filter(self, text: str) -> None:
        self.filter = text
        self.refill()
        self.redraw()

    def matches(self, *texts: str) -> bool:
        return not self.filter or has_words(self.filter, *texts)

    def filter_rows(self) -> list[Line]:
        return filter_heading(self.filter)

    def empty(self, title: str, advice: str, width: int) -> list[Line]:
        """What stands in for a list with no rows. If the filter has emptied it, this says that instead."""
        if self.filter:
            title = _("Nothing matches the filter.")
            advice = _("Esc or Backspace clears it.")
        margin = [Span("  ")]
        return [BLANK, [*margin, Span(title, "bold")], *brief(paragraphs(advice, min(width, 76), "muted", margin), 8)]

    def list_over_details(
        self,
        titles: Line,
        rows: RowList[T],
        render: Callable[[T], Line],
        name: str,
        details: Document,
        width: int,
        height: int,
    ) -> list[Line]:
        top = [*self.filter_rows(), titles]
        top += [*rows.window(render, width, max(2, height // 2 - len(top))), BLANK, rule([Span(name, "bold")], width)]
        return [*top, *brief(details, height - len(top))]

    async def type_filter(self) -> None:
        await InlinePrompt(self.console, "/", self.filter, _("keep"), changed=self.set_filter).ask()


def filter_heading(terms: str) -> list[Line]:
    if not terms:
        return []
    return [[muted(_("Filter")), Span(" "), Span(terms, "warn bold")]]


def column_titles(widths: dict[str, int], last: str) -> Line:
    """The titles over a list, whose rows start with two cells for the cursor. A column of no width is left out."""
    titles = [Span("  ")]
    for title, width in widths.items():
        titles += cell(title, width, "muted")
    return [*titles, muted(last)]
