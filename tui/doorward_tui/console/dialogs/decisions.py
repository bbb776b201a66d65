"""Approving, granting and denying a card."""

from collections.abc import Collection

from doorward.api.messages import Approval, Card, GrantTerms, Rule, Topic
from doorward.errors import InvalidInput
from doorward.times import parse_duration
from doorward_tui.console.cards import card_body, card_heading, warning_lines
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.lines import Line
from doorward_tui.console.toolkit.prompt import InlinePrompt
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.wording import counted

_GONE = "It is no longer pending: it was decided, withdrawn or has expired."


class CardDialog(ConfirmDialog):
    """The whole card once more, with the cursor on Cancel. Names that are looked up meanwhile are filled in."""

    def __init__(self, console: Console, card: Card, title: str, verb: str, skipped: Collection[int] = ()) -> None:
        super().__init__(console, title, self._card_lines, verb, risky=_is_risky(card))
        self._card, self._skipped = card, skipped
        self._was_listed = self._is_gone = False  # the workbench has its card before the daemon lists it
        self._catch_up()

    def daemon_changed(self, topic: Topic) -> None:
        if topic == "pending":
            self._catch_up()
            self.redraw()

    def key_map(self) -> list[Key]:
        return [self.leave_key("close")] if self._is_gone else super().key_map()

    def draw(self, width: int, height: int) -> list[Line]:
        """It stays open when its card goes, so that a key meant for it reaches no other card."""
        return warning_lines([_GONE], width) if self._is_gone else super().draw(width, height)

    def _catch_up(self) -> None:
        latest = next((card for card in self.daemon.cards if card["id"] == self._card["id"]), None)
        self._is_gone = self._was_listed and latest is None
        self._was_listed |= latest is not None
        if latest and latest is not self._card:
            self._card = latest
            self.body.cache_clear()

    def _card_lines(self, width: int) -> list[Line]:
        return [card_heading(self._card), *card_body(self._card, width, self._skipped).lines]


async def approve(console: Console, card: Card, skipped: Collection[int]) -> Rule | None:
    if _is_risky(card):
        rows = len(card["rows"])
        what = f"{rows - len(skipped)} of these {rows} calls" if rows else f"this {card['tier']} call"
        await CardDialog(console, card, f"Approve {what}?", "Approve", skipped).ask()
    approval = await console.call(console.api.approve, card["id"], skip_rows=sorted(skipped))
    return _report(console, "Approved", approval)


async def grant(console: Console, card: Card) -> Rule | None:
    from doorward_tui.console.toolkit.fields import ChoiceField, TextField
    from doorward_tui.console.toolkit.form import FormDialog

    length = TextField(
        "For", "5m", required=True, hint="Like 90s, 5m or 2h; at most a day. Revoke it in 2 Permissions."
    )
    uses = TextField("Uses", example="no limit", hint="The most calls it may cover, this one included.")
    options = [f"only {card['target']}", "any target"] if card["target"] else ["only this call", "any arguments"]
    reach = ChoiceField("Covers", options, hint="" if card["target"] else "This call has no target to hold a grant to.")

    async def submit() -> Approval:
        if uses.value and not (uses.value.isdecimal() and len(uses.value) < 10):
            raise InvalidInput("Uses is a whole number, or empty for no limit.")
        terms: GrantTerms = {
            "seconds": parse_duration(length.value),
            "uses": int(uses.value) if uses.value else None,
            "any_target": reach.at == 1,
        }
        return await console.call(console.api.approve, card["id"], grant=terms if card["target"] or reach.at else None)

    intro = f"Approve this call, and let {card['client']} use {card['tool']} on {card['source']} without asking."
    approval = await FormDialog(console, "Grant", [length, uses, reach], "Grant", submit, intro=intro).ask()
    return _report(console, f"Granted for {length.value}" if approval["grant"] else "Approved", approval)


async def deny(console: Console, card: Card) -> None:
    reason = await InlinePrompt(console, "Deny. Reason:", "", "enter denies · esc cancels").ask()
    await console.call(console.api.deny, card["id"], reason)
    console.say("Denied.")


def _is_risky(card: Card) -> bool:
    return card["tier"] in ("dangerous", "exec")


def _report(console: Console, done: str, approval: Approval) -> Rule | None:
    words = [f"{done}." if approval["running"] else f"{done}. It runs when the client calls again."]
    if approval["settled"]:
        words.append(f"That settled {counted(approval['settled'], 'more card')}.")
    if approval["offered_rule"]:
        words.append("You keep approving this: r makes it a rule.")
    console.say(" ".join(words))
    return approval["offered_rule"]
