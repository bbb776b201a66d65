"""What all panels share: being shown and hidden, and the text filter."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from textual import events

from doorward_tui.text.wording import has_words
from doorward_tui.widgets.keys import Key
from doorward_tui.widgets.lines import BLANK, Line, Span, brief, muted, paragraphs, rule
from doorward_tui.widgets.scrolling import Rows
from doorward_tui.widgets.view import View

if TYPE_CHECKING:
    from doorward_tui.desk import Desk

T = TypeVar("T")


class Panel(View):
    def __init__(self, desk: "Desk") -> None:
        super().__init__(desk)
        self.display = False
        self.filter = ""

    @property
    def is_current(self) -> bool:
        return self.desk.deck.current is self

    @property
    def is_veiled(self) -> bool:
        return any(not dialog.IS_INLINE for dialog in self.desk.dialogs)

    @property
    def takes_clicks(self) -> bool:
        return not self.desk.dialogs

    def set_shown(self, is_shown: bool) -> None:
        if is_shown != self.display:
            self.display = is_shown
            self.renew()

    def renew(self) -> None:
        """The panel has been shown or hidden, or its filter has changed."""

    def entered(self) -> None:
        """The keys have come to this panel, from another or from a dialog."""

    def on_mouse_down(self) -> None:
        if self.takes_clicks:
            self.desk.deck.show(type(self).__name__)

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2 and self.takes_clicks:
            self.call_later(self.desk.press, "enter")

    def filter_keys(self, hint: str = "filter") -> list[Key]:
        return [
            Key("escape", "clear filter", "Clear the filter", lambda: self.set_filter(""), when=bool(self.filter)),
            Key("/", hint, "Filter by text", self.type_filter),
        ]

    def set_filter(self, text: str) -> None:
        self.filter = text
        self.renew()
        self.redraw()

    def matches(self, *texts: str) -> bool:
        return has_words(self.filter, *texts)

    def filter_rows(self) -> list[Line]:
        return [[muted("Filter "), Span(self.filter, "warn bold")]] if self.filter else []

    def empty(self, title: str, advice: str, width: int) -> list[Line]:
        if self.filter:
            title, advice = "Nothing matches the filter.", "Esc clears it."
        margin = [Span("  ")]
        return [BLANK, [*margin, Span(title, "bold")], *paragraphs(advice, min(width, 76), "muted", margin)]

    def list_over_details(
        self,
        titles: Line,
        rows: Rows[T],
        render: Callable[[T], Line],
        name: str,
        details: list[Line],
        width: int,
        height: int,
    ) -> list[Line]:
        top = [*self.filter_rows(), titles]
        top += [*rows.window(render, width, max(2, height // 2 - len(top))), BLANK, rule([Span(name, "bold")], width)]
        return [*top, *brief(details, height - len(top))]

    async def type_filter(self) -> None:
        from doorward_tui.dialogs.prompt import Prompt

        await self.desk.ask(Prompt(self.desk, "/", self.filter, "enter keeps · esc clears", changed=self.set_filter))
