"""The report on each client, and taking away what a client has not used."""

import time
from functools import partial

from doorward.api.messages import ClientInfo, HistoryQuery, Report, UnusedAccess
from doorward.defaults import USE_SECONDS
from doorward.words import _
from doorward_tui.console.cards import field_lines, text_field
from doorward_tui.console.toolkit.dialog import ConfirmDialog, Dialog
from doorward_tui.console.toolkit.document import Document, paragraphs, stack
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, muted
from doorward_tui.console.toolkit.scrolling import RowList
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.figures import Figure, client_figures, unused_lists, use_text
from doorward_tui.text.wording import clock, sentences

_MOST_TARGETS = 8


class ReportDialog(Dialog[HistoryQuery]):
    """Its answer is the query for the rows of the figure that was chosen."""

    DEFAULT_CLASSES = "roomy"

    def __init__(self, console: Console, report: Report) -> None:
        super().__init__(console, _("Report since {time}").format(time=clock(report["since_at"])))
        figures: list[Figure] = []
        for client in report["clients"]:
            figures += [Figure(""), *client_figures(report, client, _MOST_TARGETS)]
        self._count_width = max((len(f"{figure.times or 0:,}") for figure in figures), default=1)
        self._rows: RowList[tuple[int, Figure]] = RowList(lambda row: row[0] if row[1].query else None)
        self._rows.fill(list(enumerate(figures[1:])))

    def draw(self, width: int, height: int) -> list[Line]:
        return self._rows.window(self._render_row, width, height) or [[muted(_("No call was made."))]]

    def key_map(self) -> list[Key]:
        query = self._rows.selected[1].query if self._rows.selected else None
        return [
            Key("enter", _("show rows"), "", partial(self.finish, query or {}), query is not None),
            self.leave_key(_("close")),
            *movement(self._rows.move, self.page),
        ]

    def _render_row(self, row: tuple[int, Figure]) -> Line:
        figure = row[1]
        if figure.query is None:
            return [Span("  "), Span(figure.label, "accent")]
        count = "" if figure.times is None else f"{figure.times:,}"
        is_whole_client = figure.query.keys() == {"kinds", "client", "since", "until"} and figure.query["kinds"] == [
            "call"
        ]
        label = Span("  " * figure.depth + figure.label, "bold" if is_whole_client else "")
        return [Span(f"{count:>{self._count_width}}  ", "bold"), label, muted(f"  {figure.note}")]


async def tighten_client(console: Console, client: ClientInfo) -> None:
    name = client["name"]
    unused = await console.call(console.api.unused_access, name, time.time() - USE_SECONDS)
    if not unused["calls"]:
        effect = sentences(use_text(unused), _("Its tokens, pending calls, grants and streams end at once."))
        await ConfirmDialog(console, _("Revoke {name}?").format(name=name), effect, _("Revoke"), risky=True).ask()
        await console.call(console.api.revoke, name)
        console.say(_("{name} is revoked.").format(name=name))
    elif unused["scope"]:
        title = _("Take away what {name} has not used?").format(name=name)
        await ConfirmDialog(console, title, partial(_unused_lines, unused), _("Tighten")).ask()
        await console.call(console.api.tighten, name, unused["scope"])
        console.say(_("The scope is saved."))
    else:
        console.say(sentences(use_text(unused), _("There is nothing to take away.")))


def _unused_lines(unused: UnusedAccess, width: int) -> Document:
    fields = [text_field(label, text) for label, text in unused_lists(unused).items()]
    return stack(paragraphs(use_text(unused), width), [BLANK], field_lines(fields, width))
