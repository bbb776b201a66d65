"""The calls that wait for a decision: a short queue, and the whole card of the one under the cursor."""

import time
from functools import partial
from typing import Literal

from doorward.api.messages import TIERS, Card, Rule, Topic
from doorward.words import _
from doorward_tui.console.cards import batch_row_at, batch_row_place, card_body, card_heading, fold_key, tier_sign
from doorward_tui.console.dialogs import decisions
from doorward_tui.console.panels.idle import IdlePage
from doorward_tui.console.toolkit.document import Document
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, cell, column_width, muted, rule, spread, width_of
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.scrolling import Pager, RowList
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.conditions import offer_caution
from doorward_tui.text.terms import term
from doorward_tui.text.wording import TIER_TONES, in_minutes

STEADY_SECONDS = 0.7  # longer than a keyboard's delay before it repeats a key
_URGENT_SECONDS = 20
_FILTERED_CHARACTERS = 1000  # of a summary


class PendingPanel(Panel):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self.offered_rule: Rule | None = None
        self._offer_caution = ""
        self._queue: RowList[Card] = RowList(lambda card: card["id"])
        self._idle_page = IdlePage(self)
        self._pager = Pager()
        self._shown: Card | None = None
        self._skipped: dict[str, frozenset[int]] = {}  # the unticked rows of each batch
        self._is_open = False  # the card has the whole panel, and the movement keys
        self._is_unfolded = False
        self._row = 0  # the cursor, in a batch
        self._has_row_moved = False
        self._body: Document = []
        self._body_of: object = None  # what the body was made from

    def daemon_changed(self, topic: Topic) -> None:
        if topic == "pending":
            waiting = {card["id"] for card in self.daemon.cards}
            self._skipped = {id: rows for id, rows in self._skipped.items() if id in waiting}
            self._follow_lost_rows()
            self.refill()
        if topic in ("history", "permissions", "status"):
            self._idle_page.activity.mark_stale(is_shown=self._shown is None)
        if topic != "history":
            self.redraw()

    def refill(self) -> None:
        self._queue.fill([card for card in self.daemon.cards if self._is_wanted(card)])
        self._follow_cursor()

    def activated(self) -> None:
        self.steady_at = time.monotonic() + STEADY_SECONDS

    def wheel(self, step: int) -> None:
        self._pager.move(3 * step)

    def draw(self, width: int, height: int) -> list[Line]:
        self._follow_cursor()
        lines = self.filter_rows()
        card = self._shown
        if card is None and self.filter:
            return [*lines, *self.empty("", "", width)]
        if card is None:
            return self._idle_page.draw(width, height)
        if len(self._queue.items) > 1 and not self._is_open:
            lines += self._queue_lines(width, height // (5 if self.is_on_phone else 4))
        lines += self._heading(card, width)
        scroll_key = "f" if self._is_ticking else "space"
        room = height - len(lines)
        body = self._card_body(card, width, room)
        if self._has_row_moved:  # only now is it known how tall the row is, opened
            self._pager.reveal(body, batch_row_place(self._row))
            self._has_row_moved = False
        return [*lines, *self._pager.window(body, width, room, scroll_key)]

    def key_map(self) -> list[Key]:
        card = self._shown
        is_card = card is not None
        is_approved = bool(card and card["approved_by"])
        can_approve = is_card and not is_approved
        can_grant = can_approve and bool(card and card["grantable"])
        opening = ""
        if card and card["rows"]:
            opening = _("open rows")
        elif len(self._queue.items) > 1:
            opening = _("open")
        approve = partial(self._decide, "approve")
        deny = partial(self._decide, "deny")
        grant = partial(self._decide, "grant")
        return [
            Key("a", _("approve"), _("Approve this call, which runs it"), approve, can_approve, decides=True),
            Key("d", _("take back"), "", deny, is_approved, decides=True),
            Key("d", _("deny"), _("Deny it, with a reason if you like"), deny, can_approve, decides=True),
            Key("t", _("grant"), _("Grant: approve calls like it for a time"), grant, can_grant, decides=True),
            Key(
                "r", _("make rule"), _("Turn repeated approvals into a rule"), self._make_rule, bool(self.offered_rule)
            ),
            fold_key(card, self._is_unfolded, self._toggle_folds),
            Key("space", _("tick"), "", self._tick_row, self._is_ticking),
            Key("escape enter", _("back"), "", self._toggle_open, self._is_open),
            Key(
                "enter",
                opening,
                _("Open the card, to read or tick a batch's rows"),
                self._toggle_open,
                is_card,
            ),
            Key("space f pagedown ctrl+f", "", _("Scroll the card down"), partial(self._turn, 1), is_card),
            Key("b pageup ctrl+b", "", _("Scroll the card up"), partial(self._turn, -1), is_card),
            *([] if is_card or self.filter else self._idle_page.key_map()),
            *movement(self._move, self.page),
            *self.filter_keys(in_footer=False),
        ]

    @property
    def _is_ticking(self) -> bool:
        return self._is_open and bool(self._shown and self._shown["rows"])

    def _follow_cursor(self) -> None:
        before = self._shown
        card = self._queue.selected
        self._shown = card
        if card is None or before is None or card["id"] != before["id"]:
            # Another card has come under the cursor, so it starts at its top, and keys wait until it has been seen.
            self._pager.rewind()
            self._row = 0
            self._is_open = self._is_unfolded = False
            self.activated()
        elif (card["warnings"], card["approved_by"]) != (before["warnings"], before["approved_by"]):
            self.activated()

    def _follow_lost_rows(self) -> None:
        """A batch can lose rows while it waits. What was unticked must stay so, wherever it now stands."""
        before = {card["id"]: card["rows"] for card in self._queue.items}
        for card in self.daemon.cards:
            rows = before.get(card["id"], [])
            if card["id"] in self._skipped and rows and len(rows) != len(card["rows"]):
                unticked = {rows[at]["summary"] for at in self._skipped[card["id"]]}
                kept = (at for at, row in enumerate(card["rows"]) if row["summary"] in unticked)
                self._skipped[card["id"]] = frozenset(kept)
                self._row = 0

    def _is_wanted(self, card: Card) -> bool:
        return self.matches(card["client"], card["tool"], card["summary"][:_FILTERED_CHARACTERS])

    def _queue_lines(self, width: int, height: int) -> list[Line]:
        cards = self._queue.items
        client_width = column_width((card["client"] for card in cards), 12) + 1
        render = partial(self._queue_row, client_width=client_width, width=width - 4)
        position = _("{number} of {total}").format(number=self._queue.at + 1, total=len(cards))
        return [*self._queue.window(render, width, height, active=self.is_current), rule([muted(position)], width)]

    def _queue_row(self, card: Card, client_width: int, width: int) -> Line:
        tier_width = column_width(map(term, TIERS), 12) + 1
        row = [*cell(term(card["tier"]), tier_width, TIER_TONES[card["tier"]]), *cell(card["client"], client_width)]
        if self.is_on_phone:
            row = [tier_sign(card["tier"])]
        if card["approved_by"]:
            row.append(Span("✓ ", "good"))
        elif card["warnings"]:
            row.append(Span("▲ ", "warn"))
        row.append(Span(card["summary"]))
        if self.is_on_phone:
            return row
        return spread(row, [self._time_left(card, "{time}")], width)

    def _heading(self, card: Card, width: int) -> list[Line]:
        left = card_heading(card)
        skipped = self._skipped.get(card["id"])
        if skipped:
            left.append(Span(" · " + _("{count} unticked").format(count=len(skipped)), "warn"))
        state = [_state(card), Span(" · ", "faint"), self._time_left(card, _("{time} left"))]
        if width_of([*left, *state]) < width:
            return [spread(left, state, width)]
        return [left, state]

    def _card_body(self, card: Card, width: int, height: int) -> Document:
        """Kept from frame to frame, and with it the lines that have been laid out."""
        skipped = self._skipped.get(card["id"], frozenset())
        cursor = self._row if self._is_open else None
        edition = card["id"], card["revision"], card["summary"]  # the summary changes with the language
        made_from = edition, width, height, skipped, cursor, self._is_unfolded
        if made_from != self._body_of:
            self._body = card_body(card, width, height, skipped, is_unfolded=self._is_unfolded, cursor=cursor)
            self._body_of = made_from
        return self._body

    def _time_left(self, card: Card, template: str) -> Span:
        is_urgent = card["expires_at"] - time.time() < _URGENT_SECONDS
        return Span(template.format(time=self.countdown(card["expires_at"])), "bad bold" if is_urgent else "")

    def _move(self, step: int) -> None:
        if self._shown and self._is_ticking:
            self._row = max(0, min(self._row + step, len(self._shown["rows"]) - 1))
            if self._row:
                self._has_row_moved = True
            else:
                self._pager.rewind()  # the summary and the warnings stand above the first row
        elif self._is_open or len(self._queue.items) == 1:
            self._pager.move(step)
        else:
            self._queue.move(step)
            self._follow_cursor()

    def _turn(self, pages: int) -> None:
        self._pager.turn(pages)
        row = batch_row_at(self._pager.top)
        if row is not None:  # the cursor stays on a row that is in sight
            self._row = row

    def _toggle_open(self) -> None:
        self._is_open = not self._is_open

    def _toggle_folds(self) -> None:
        self._is_unfolded = not self._is_unfolded
        self._pager.rewind()

    def _tick_row(self) -> None:
        card = self._shown
        if card:
            self._skipped[card["id"]] = self._skipped.get(card["id"], frozenset()) ^ {self._row}

    async def _decide(self, decision: Literal["approve", "deny", "grant"]) -> None:
        """From here on the decision is about this card's id, wherever the cursor goes."""
        card = self._shown
        if card is None:
            return
        self.activated()
        if decision == "deny":
            await decisions.deny(self.console, card)
        elif decision == "grant":
            self.offered_rule = await decisions.grant(self.console, card)
            self._offer_caution = offer_caution(card["tier"])
        else:
            self.offered_rule = await decisions.approve(self.console, card, self._skipped.get(card["id"], ()))
            self._offer_caution = offer_caution(card["tier"])

    async def _make_rule(self) -> None:
        from doorward_tui.console.dialogs.rules import edit_rule

        offered = self.offered_rule
        self.offered_rule = None
        await edit_rule(self.console, offered, is_new=True, intro=self._offer_caution)


def _state(card: Card) -> Span:
    if card["approved_by"] and card["needs_caller"]:
        return Span("✓ " + _("waits for its client"), "good")
    if card["approved_by"]:
        return Span("✓ " + _("waits for its source"), "good")
    if card["waiting"]:
        return Span("● " + _("client is waiting"), "good")
    age = time.time() - card["created_at"]
    if age < 60:
        return muted("○ " + _("asked just now"))
    return muted("○ " + _("asked {duration} ago").format(duration=in_minutes(age)))
