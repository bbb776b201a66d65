"""The calls that wait for a decision: a short queue, and the whole card of the one under the cursor."""

import time
from bisect import bisect_left
from functools import partial

from doorward.api.messages import Card, Rule, Topic
from doorward_tui.console.cards import CardBody, card_body, card_heading
from doorward_tui.console.dialogs import decisions
from doorward_tui.console.panels.idle import IdlePage
from doorward_tui.console.toolkit.keys import Key, movement
from doorward_tui.console.toolkit.lines import Line, Span, cell, column_width, muted, rule, spread
from doorward_tui.console.toolkit.panel import Panel
from doorward_tui.console.toolkit.scrolling import Pager, RowList
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.wording import TIER_TONES

STEADY_SECONDS = 0.7  # longer than a keyboard's delay before it repeats a key
_URGENT_SECONDS = 20


class PendingPanel(Panel):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self.offered_rule: Rule | None = None
        self._queue: RowList[Card] = RowList(lambda card: card["id"])
        self._idle_page = IdlePage(self)
        self._pager = Pager()
        self._shown: Card | None = None
        self._skipped: dict[str, frozenset[int]] = {}
        self._is_open = False  # the card has the whole panel, and the movement keys
        self._row = 0
        self._body = CardBody([], [])
        self._body_of: object = None

    def daemon_changed(self, topic: Topic) -> None:
        if topic == "pending":
            self._skipped = {card["id"]: rows for card in self.daemon.cards if (rows := self._skipped.get(card["id"]))}
            self.refill()
        if topic != "history":
            self.redraw()

    def refill(self) -> None:
        self._queue.fill(
            [card for card in self.daemon.cards if self.matches(card["client"], card["tool"], card["summary"])]
        )
        self._follow_cursor()

    def activated(self) -> None:
        self.steady_at = time.monotonic() + STEADY_SECONDS

    def wheel(self, step: int) -> None:
        self._pager.move(3 * step)

    def draw(self, width: int, height: int) -> list[Line]:
        self._follow_cursor()
        lines = self.filter_rows()
        if (card := self._shown) is None:
            return [*lines, *self.empty("", "", width)] if self.filter else self._idle_page.draw(width, height)
        cards = self._queue.items
        if len(cards) > 1 and not self._is_open:
            client_width = column_width((each["client"] for each in cards), 12) + 1
            render = partial(self._queue_row, client_width=client_width, width=width - 4)
            lines += self._queue.window(render, width, height // 4, active=self.is_current)
            lines.append(rule([muted(f"{self._queue.at + 1} of {len(cards)}")], width))
        skipped, cursor = self._skipped.get(card["id"], frozenset()), self._row if self._is_open else None
        if (looks := (card["id"], card["revision"], width, skipped, cursor)) != self._body_of:
            self._body, self._body_of = card_body(card, width, skipped, cursor), looks
        presence = Span("● client is waiting", "good") if card["waiting"] else muted("○ nobody is waiting")
        left_out = [Span(f" · {len(skipped)} unticked", "warn")] if skipped else []
        state = [presence, Span(" · ", "faint"), self._time_left(card), muted(" left")]
        lines.append(spread([*card_heading(card), *left_out], state, width))
        scroll_key = "f" if self._is_ticking else "space"
        return [*lines, *self._pager.window(self._body.lines, width, height - len(lines), scroll_key)]

    def key_map(self) -> list[Key]:
        card = self._shown
        is_card, is_batch = card is not None, bool(card and card["rows"])
        can_grant = bool(card and card["grantable"])
        opening = "tick rows" if is_batch else "open" if len(self._queue.items) > 1 else ""
        return [
            Key("a", "approve", "Approve this call", partial(self._decide, "approve"), is_card, decides=True),
            Key(
                "d", "deny", "Deny it, with a reason if you like", partial(self._decide, "deny"), is_card, decides=True
            ),
            Key(
                "t",
                "grant",
                "Grant: approve calls like it for a time",
                partial(self._decide, "grant"),
                can_grant,
                decides=True,
            ),
            Key(
                "r", "make rule", "Turn repeated approvals into a rule", self._make_rule, self.offered_rule is not None
            ),
            Key("space", "tick", "", self._tick_row, self._is_ticking),
            Key("escape enter", "back", "", self._toggle_open, self._is_open),
            Key("enter", opening, "Give the card the whole panel; tick a batch's rows", self._toggle_open, is_card),
            Key("space f pagedown ctrl+f", "", "Scroll the card down", partial(self._turn, 1), is_card),
            Key("b pageup ctrl+b", "", "Scroll the card up", partial(self._turn, -1), is_card),
            *([] if is_card or self.filter else self._idle_page.key_map()),
            *movement(self._move, self.page),
            *self.filter_keys(""),
        ]

    @property
    def _is_ticking(self) -> bool:
        return self._is_open and bool(self._shown and self._shown["rows"])

    def _follow_cursor(self) -> None:
        before, card = self._shown, self._queue.selected
        self._shown = card
        if card is None or before is None or card["id"] != before["id"]:
            self._pager.top, self._row, self._is_open = 0, 0, False
            self.activated()
        elif card["warnings"] != before["warnings"]:
            self.activated()

    def _queue_row(self, card: Card, client_width: int, width: int) -> Line:
        tier = cell(card["tier"], 10, TIER_TONES[card["tier"]])
        flag = Span("▲ " if card["warnings"] else "", "warn")
        return spread(
            [*tier, *cell(card["client"], client_width), flag, Span(card["summary"])], [self._time_left(card)], width
        )

    def _time_left(self, card: Card) -> Span:
        is_urgent = card["expires_at"] - time.time() < _URGENT_SECONDS
        return Span(self.countdown(card["expires_at"]), "bad bold" if is_urgent else "")

    def _move(self, step: int) -> None:
        if self._is_ticking and (starts := self._body.row_starts):
            self._row = max(0, min(self._row + step, len(starts) - 1))
            start, end = [*starts, len(self._body.lines)][self._row : self._row + 2]
            self._pager.top = min(max(self._pager.top, end - self._pager.shown), start) if self._row else 0
        elif self._is_open or len(self._queue.items) == 1:
            self._pager.move(step)
        else:
            self._queue.move(step)
            self._follow_cursor()

    def _turn(self, pages: int) -> None:
        self._pager.turn(pages)
        if starts := self._body.row_starts:
            self._row = min(bisect_left(starts, self._pager.top), len(starts) - 1)

    def _toggle_open(self) -> None:
        self._is_open = not self._is_open

    def _tick_row(self) -> None:
        if card := self._shown:
            self._skipped[card["id"]] = self._skipped.get(card["id"], frozenset()) ^ {self._row}

    async def _decide(self, decision: str) -> None:
        """From here on the decision is about this card's id, wherever the cursor goes."""
        if (card := self._shown) is None:
            return
        self.activated()
        if decision == "deny":
            await decisions.deny(self.console, card)
        elif decision == "grant":
            self.offered_rule = await decisions.grant(self.console, card)
        else:
            self.offered_rule = await decisions.approve(self.console, card, self._skipped.get(card["id"], ()))

    async def _make_rule(self) -> None:
        from doorward_tui.console.dialogs.rules import edit_rule

        offered, self.offered_rule = self.offered_rule, None
        await edit_rule(self.console, offered, is_new=True)
