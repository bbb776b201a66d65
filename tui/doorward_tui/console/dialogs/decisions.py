"""Approving, granting and denying a card."""

from collections.abc import Collection

from doorward.api.messages import Approval, Card, GrantTerms, Rule, Topic
from doorward.errors import InvalidInput
from doorward.times import parse_duration
from doorward.words import _, ngettext
from doorward_tui.console.cards import card_body, card_heading, fold_key, warning_lines
from doorward_tui.console.toolkit.dialog import ConfirmDialog
from doorward_tui.console.toolkit.document import Document, first_lines, stack
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.lines import Line, wrap
from doorward_tui.console.toolkit.prompt import InlinePrompt
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.terms import term
from doorward_tui.text.wording import approval_wait, sentences

_FRAME_ROWS = 5  # the border, the heading and the buttons


class CardDialog(ConfirmDialog):
    """The whole card once more, with the cursor on Cancel. Names that are looked up meanwhile are filled in."""

    def __init__(self, console: Console, card: Card, title: str, verb: str, skipped: Collection[int] = ()) -> None:
        super().__init__(console, title, self._card_lines, verb, risky=_is_risky(card))
        self._card = card
        self._skipped = skipped
        self._was_listed = False  # the workbench has its card before the daemon lists it
        self._is_gone = False
        self._is_unfolded = False
        self._catch_up()

    def daemon_changed(self, topic: Topic) -> None:
        if topic == "pending":
            self._catch_up()
            self.redraw()

    def key_map(self) -> list[Key]:
        if self._is_gone:
            return [self.leave_key(_("close"))]
        return [*super().key_map(), fold_key(self._card, self._is_unfolded, self._toggle_folds)]

    def draw(self, width: int, height: int) -> list[Line]:
        """It stays open when its card goes, so that a key meant for it reaches no other card."""
        if self._is_gone:
            gone = _("It is no longer pending: it was decided, withdrawn or has expired.")
            return first_lines(warning_lines([gone], width), height)
        return super().draw(width, height)

    def _toggle_folds(self) -> None:
        self._is_unfolded = not self._is_unfolded
        self.body.cache_clear()
        self.pager.rewind()

    def _catch_up(self) -> None:
        latest = next((card for card in self.daemon.cards if card["id"] == self._card["id"]), None)
        self._is_gone = self._was_listed and latest is None
        self._was_listed |= latest is not None
        if latest and latest is not self._card:
            self._card = latest
            self.body.cache_clear()

    def _card_lines(self, width: int) -> Document:
        height = self.console.panel_height - _FRAME_ROWS
        body = card_body(self._card, width, height, self._skipped, is_unfolded=self._is_unfolded)
        return stack(wrap(card_heading(self._card), width), body)


async def approve(console: Console, card: Card, skipped: Collection[int]) -> Rule | None:
    if _is_risky(card):
        rows = len(card["rows"])
        if rows:
            title = _("Approve {count} of these {total} calls?").format(count=rows - len(skipped), total=rows)
        else:
            title = _("Approve this {tier} call?").format(tier=term(card["tier"]))
        await CardDialog(console, card, title, _("Approve"), skipped).ask()
    approval = await console.call(console.api.approve, card["id"], skip_rows=sorted(skipped), revision=card["revision"])
    return _report(console, _("Approved."), approval)


async def grant(console: Console, card: Card) -> Rule | None:
    from doorward_tui.console.toolkit.fields import ChoiceField, TextField
    from doorward_tui.console.toolkit.form import FormDialog

    length = TextField(
        _("For"), "5m", required=True, hint=_("Like 90s, 5m or 2h; at most a day. Revoke it in 2 Permissions.")
    )
    uses = TextField(_("Uses"), example=_("no limit"), hint=_("The most calls it may cover, this one included."))
    reach = ChoiceField(_("Covers"), _reaches(card))
    if not card["target"]:
        reach.hint = _("This call has no target to hold a grant to.")
    hint = _("Every path in a call must be inside it, and none a dot-file or in a dot-folder such as .git.")
    folder = TextField(_("Folder"), card["folder"] or "", hint=hint)

    async def submit() -> Approval:
        if uses.value and not (uses.value.isdecimal() and len(uses.value) < 10):
            raise InvalidInput(_("Uses is a whole number, or empty for no limit."))
        terms: GrantTerms = {
            "seconds": parse_duration(length.value),
            "uses": int(uses.value) if uses.value else None,
            "any_target": reach.value == "any",
        }
        if reach.value in ("folder", "source"):
            terms |= {"folder": folder.value, "any_tool": reach.value == "source"}
        elif folder.value != (card["folder"] or ""):
            raise InvalidInput(_("To use that folder, choose it under Covers."))
        grant = terms if card["target"] or reach.at else None
        return await console.call(console.api.approve, card["id"], grant=grant, revision=card["revision"])

    intro = _("Approve this call, and let {client} use {tool} on {source} without asking.").format(
        client=card["client"], tool=card["tool"], source=card["source"]
    )
    fields = [length, uses, reach, folder] if card["folder"] else [length, uses, reach]
    approval = await FormDialog(console, _("Grant"), fields, _("Grant"), submit, intro=intro).ask()
    if approval["grant"]:
        return _report(console, _("Granted for {time}.").format(time=length.value), approval)
    return _report(console, _("Approved."), approval)


def _reaches(card: Card) -> dict[str, str]:
    """What a grant could cover, the narrowest first."""
    if not card["target"]:
        return {"one": _("only this call"), "any": _("any arguments")}
    reaches = {"one": _("only {target}").format(target=card["target"])}
    if card["folder"]:
        reaches["folder"] = _("the folder")
        reaches["source"] = _("the folder, with every write tool of {source}").format(source=card["source"])
    return reaches | {"any": _("any target")}


async def deny(console: Console, card: Card) -> None:
    reason = await InlinePrompt(console, _("Deny. Reason:"), "", _("deny")).ask()
    await console.call(console.api.deny, card["id"], reason)
    console.say(_("Denied."))


def _is_risky(card: Card) -> bool:
    return card["tier"] in ("dangerous", "exec")


def _report(console: Console, done: str, approval: Approval) -> Rule | None:
    words = [done]
    if approval["failure"]:
        words = [_("Approved, but it did not go well: {cause}").format(cause=approval["failure"])]
    if approval["waits_for"]:
        words.append(approval_wait(approval["waits_for"]))
    if approval["settled"]:
        settled = ngettext("That settled {count} more card.", "That settled {count} more cards.", approval["settled"])
        words.append(settled.format(count=approval["settled"]))
    if approval["offered_rule"]:
        words.append(_("You keep approving this: r makes it a rule."))
    console.say(sentences(*words), "warn" if approval["failure"] else "done")
    return approval["offered_rule"]
