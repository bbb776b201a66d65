"""`doorward pending`, `approve`, `deny` and `grant`."""

import time

import click

from doorward.api.client import OperatorApi
from doorward.api.messages import Approval, Card, Grant, GrantTerms
from doorward.errors import InvalidInput, NotFound
from doorward.words import _, ngettext, translate
from doorward_tui.cli.commands.cards import print_card
from doorward_tui.cli.connection import any_daemon, running_daemon
from doorward_tui.cli.options import SharedOptions, Subcommand, SubcommandGroup
from doorward_tui.cli.output import remark, report, report_table, time_until
from doorward_tui.cli.parameters import DURATION, ParsedValue, completing
from doorward_tui.cli.questions import confirm
from doorward_tui.text.conditions import offer_caution
from doorward_tui.text.folds import folded_card, has_folds
from doorward_tui.text.terms import term
from doorward_tui.text.wording import approval_wait, duration_text, in_minutes, items_of, sentences, time_left


def _pending_ids(given: SharedOptions) -> list[str]:
    with OperatorApi(given.paths) as api:
        return [card["id"] for card in api.pending()]


def _row_numbers(text: str) -> list[int]:
    """`2,5-7`, as positions counted from 0."""
    rows: set[int] = set()
    for item in items_of(text):
        ends = [_row_number(end) for end in item.split("-", 1)]
        first, last = ends[0], ends[-1]
        if not 0 < first <= last:
            raise InvalidInput(_("{item!r} is not a row. Write rows like 2 or 2,5-7.").format(item=item))
        rows.update(range(first - 1, last))
    return sorted(rows)


def _row_number(text: str) -> int:
    """0 for what is no row number. Three digits are more than a batch has, and keep a range small."""
    return int(text) if text.strip().isdecimal() and len(text) < 4 else 0


@click.command(cls=Subcommand)
def pending() -> None:
    """List the calls that wait for a decision, and approved ones that cannot run yet, oldest first."""
    with any_daemon() as api:
        cards = api.pending()
    headings = [_("ID"), _("CLIENT"), _("TIER"), _("AGE"), _("LEFT"), _("CALL")]
    report_table(cards, headings, map(_card_row, cards), empty=_("Nothing is waiting."), wraps=True)


@click.command(cls=Subcommand)
@click.argument("id", shell_complete=completing(_pending_ids))
@click.option("--grant", "seconds", type=DURATION, help="Also approve calls like it for this long, like 5m.")
@click.option("--uses", type=click.IntRange(min=1), help="End the grant after this many calls, this one included.")
@click.option("--any-target", is_flag=True, help="Let the grant cover any chat or argument, not just this one.")
@click.option("--folder", metavar="PATH", help="Let the grant cover every path inside this folder, dot-files aside.")
@click.option("--any-tool", is_flag=True, help="With --folder: cover every write tool of the call's source.")
@click.option(
    "--skip", type=ParsedValue("rows", _row_numbers), multiple=True, help="Leave rows out of a batch, like 2,5-7."
)
@click.option("--unfold", is_flag=True, help="Show the unchanged lines of a diff too.")
def approve(
    id: str,
    seconds: float | None,
    uses: int | None,
    any_target: bool,
    folder: str | None,
    any_tool: bool,
    skip: tuple[list[int], ...],
    unfold: bool,
) -> None:
    """Show a pending call, and approve it, which runs it.

    A grant covers the same client, source, tool and target, or a folder. Only a write can have one.
    """
    if (uses or any_target) and not seconds:
        raise click.UsageError(_("--uses and --any-target describe a grant. Add --grant 5m."))
    if folder is not None and (any_target or not seconds):
        raise click.UsageError(_("--folder goes with --grant, like --grant 1h, and without --any-target."))
    if any_tool and folder is None:
        raise click.UsageError(_("--any-tool needs --folder."))
    terms: GrantTerms | None = None
    if seconds:
        terms = {"seconds": seconds, "uses": uses, "any_target": any_target, "folder": folder, "any_tool": any_tool}
    skipped = sorted({row for rows in skip for row in rows})
    with any_daemon() as api:
        card = _find_card(api, id)
        _check_fits(card, terms, skipped)
        print_card(card if unfold else folded_card(card), skipped)
        if has_folds(card) and not unfold:
            remark(_("Unchanged lines are folded. --unfold shows them."))
        is_routine = card["tier"] in ("read", "write") and not card["warnings"]
        confirm(_question(card, terms, skipped), default=is_routine)
        approval = api.approve(card["id"], grant=terms, skip_rows=skipped, revision=card["revision"])
    report({"id": card["id"], **approval}, *_describe_approval(approval))
    if approval["offered_rule"]:
        import tomlkit  # imported late: few approvals need it

        remark(_("You keep approving calls like this. With this rule in config.toml, they would run without asking:"))
        remark()
        remark(tomlkit.dumps({"rules": [approval["offered_rule"]]}))
        if card["tier"] != "write":
            remark(offer_caution(card["tier"]))


@click.command(cls=Subcommand)
@click.argument("id", shell_complete=completing(_pending_ids))
@click.option("--reason", default="", help="Told to the client.")
def deny(id: str, reason: str) -> None:
    """Deny a pending call, or take back the approval of one that has not run."""
    with any_daemon() as api:
        card = _find_card(api, id)
        api.deny(card["id"], reason)
    report({"id": card["id"], "reason": reason}, _("Denied: {summary}").format(summary=translate(card["summary"])))


@click.group(cls=SubcommandGroup)
def grant() -> None:
    """List and revoke the grants that `approve --grant` made."""


@grant.command("list")
def list_grants() -> None:
    """List the live grants."""
    with running_daemon() as api:
        grants = api.permissions()["grants"]
    rows = ([one["id"], one["client"], str(one["used"]), _limits(one), _covered_calls(one)] for one in grants)
    headings = [_("ID"), _("CLIENT"), _("USED"), _("LEFT"), _("COVERS")]
    report_table(grants, headings, rows, empty=_("There are no grants."))


@grant.command()
@click.argument("id")
def revoke(id: str) -> None:
    """End a grant now."""
    with running_daemon() as api:
        api.revoke_grant(id.removeprefix("grant:"))
    report({"id": id, "revoked": True}, _("Revoked. Calls like it ask again."))


def _card_row(card: Card) -> list[str]:
    summary = card["summary"]
    if card["approved_by"]:
        summary = _("(approved) {summary}").format(summary=translate(summary))
    age, left = time.time() - card["created_at"], card["expires_at"] - time.time()
    return [card["id"], card["client"], term(card["tier"]), in_minutes(age), time_left(left), summary]


def _find_card(api: OperatorApi, id: str) -> Card:
    for card in api.pending():
        if card["id"] == id.strip():
            return card
    message = _("No call {id} is waiting: it may have expired or been decided. See `doorward pending`.")
    raise NotFound(message.format(id=id))


def _check_fits(card: Card, terms: GrantTerms | None, skipped: list[int]) -> None:
    """The daemon checks this too, but only after the operator has read the card and said yes."""
    if card["approved_by"]:
        raise InvalidInput(_("This call is approved already, and runs when it can. `doorward deny` takes that back."))
    if terms and not card["grantable"]:
        raise InvalidInput(_("This call can only be approved on its own. Leave out --grant."))
    if terms and terms["folder"] is not None and card["target"] is None:
        raise InvalidInput(_("This call names no path, so a grant for a folder cannot cover it."))
    if terms and card["target"] is None and not terms["any_target"]:
        message = _("This call has no target, so a grant would cover any arguments. For that, add --any-target.")
        raise InvalidInput(message)
    count = len(card["rows"])
    if skipped and skipped[-1] >= count:
        message = ngettext(
            "There is no row {row}: this call has {count:,} row.",
            "There is no row {row}: this call has {count:,} rows.",
            count,
        )
        raise InvalidInput(message.format(row=skipped[-1] + 1, count=count))


def _question(card: Card, terms: GrantTerms | None, skipped: list[int]) -> str:
    count = len(card["rows"])
    if count:
        question = ngettext(
            "Approve {chosen} of these {count:,} call?", "Approve {chosen} of these {count:,} calls?", count
        )
        return question.format(chosen=count - len(skipped), count=count)
    if not terms:
        return _("Approve this {tier} call?").format(tier=term(card["tier"]))
    limits = duration_text(terms["seconds"])
    if terms["uses"]:
        capped = ngettext("{duration}, {count:,} call at most", "{duration}, {count:,} calls at most", terms["uses"])
        limits = capped.format(duration=limits, count=terms["uses"])
    if terms["any_tool"]:
        question = _("Approve this call, and every write on {source} inside {folder} for {limits}?")
        return question.format(source=card["source"], folder=terms["folder"], limits=limits)
    if terms["folder"]:
        question = _("Approve this call, and those like it inside {folder} for {limits}?")
        return question.format(folder=terms["folder"], limits=limits)
    if terms["any_target"]:
        return _("Approve this call, and those like it with any arguments for {limits}?").format(limits=limits)
    question = _("Approve this call, and those like it on {target} for {limits}?")
    return question.format(target=card["target"], limits=limits)


def _describe_approval(approval: Approval) -> list[str]:
    lines = [_("Approved.")]
    if approval["waits_for"]:
        lines = [sentences(_("Approved."), approval_wait(approval["waits_for"]))]
    if approval["failure"]:
        lines = [_("Approved, but it did not go well: {cause}").format(cause=translate(approval["failure"]))]
    given = approval["grant"]
    if given:
        covers = _("Grant {id} covers {calls} for {limits}.")
        lines.append(covers.format(id=given["id"], calls=_covered_calls(given), limits=_limits(given)))
    count = approval["settled"]
    if count:
        also = ngettext("It also approved {count:,} waiting call.", "It also approved {count:,} waiting calls.", count)
        lines.append(also.format(count=count))
    return lines


def _covered_calls(grant: Grant) -> str:
    target = grant["target"] or _("any target")
    if grant["folder"]:
        target = _("inside {folder}").format(folder=grant["folder"])
    tool = grant["tool"] or _("every write")
    return _("{tool} on {source}, {target}").format(tool=tool, source=grant["source"], target=target)


def _limits(grant: Grant) -> str:
    duration, count = time_until(grant["expires_at"]), grant["uses_left"]
    if count is None:
        return duration
    limits = ngettext("{duration} or {count:,} more call", "{duration} or {count:,} more calls", count)
    return limits.format(duration=duration, count=count)
