"""`doorward pending`, `approve`, `deny` and `grant`."""

import time

import click

from doorward.api.client import OperatorApi
from doorward.api.messages import Approval, Card, Grant, GrantTerms
from doorward.errors import InvalidInput, NotFound
from doorward.times import describe_duration
from doorward_tui.cli.commands.cards import print_card
from doorward_tui.cli.connection import running_daemon
from doorward_tui.cli.options import SharedOptions, Subcommand, SubcommandGroup
from doorward_tui.cli.output import counted, remark, report, report_table, time_left
from doorward_tui.cli.parameters import DURATION, ParsedValue, comma_separated, completing
from doorward_tui.cli.questions import confirm


def _pending_ids(given: SharedOptions) -> list[str]:
    with OperatorApi(given.paths) as api:
        return [card["id"] for card in api.pending()]


def _row_numbers(text: str) -> list[int]:
    """`2,5-7`, as positions counted from 0."""
    rows: set[int] = set()
    for item in comma_separated(text):
        ends = [int(end) if end.strip().isdecimal() and len(end) < 4 else 0 for end in item.split("-", 1)]
        if not 0 < ends[0] <= ends[-1]:
            raise InvalidInput(f"{item!r} is not a row. Write rows like 2 or 2,5-7.")
        rows.update(range(ends[0] - 1, ends[-1]))
    return sorted(rows)


@click.command(cls=Subcommand)
def pending() -> None:
    """List the calls that wait for a decision, oldest first."""
    with running_daemon() as api:
        cards = api.pending()
    rows = (
        [card["id"], card["client"], card["tier"], f"{max(card['expires_at'] - time.time(), 0):.0f}s", card["summary"]]
        for card in cards
    )
    report_table(cards, ["ID", "CLIENT", "TIER", "LEFT", "CALL"], rows, empty="Nothing is waiting.")


@click.command(cls=Subcommand)
@click.argument("id", shell_complete=completing(_pending_ids))
@click.option("--grant", "seconds", type=DURATION, help="Also approve calls like it for this long, like 5m.")
@click.option("--uses", type=click.IntRange(min=1), help="End the grant after this many calls, this one included.")
@click.option("--any-target", is_flag=True, help="Let the grant cover any chat or argument, not just this one.")
@click.option(
    "--skip", type=ParsedValue("rows", _row_numbers), multiple=True, help="Leave rows out of a batch, like 2,5-7."
)
def approve(id: str, seconds: float | None, uses: int | None, any_target: bool, skip: tuple[list[int], ...]) -> None:
    """Show a pending call in full, and approve it.

    A grant covers the same client, source, tool and target. Only a write can have one.
    """
    if (uses or any_target) and not seconds:
        raise click.UsageError("--uses and --any-target describe a grant. Add --grant 5m.")
    terms: GrantTerms | None = {"seconds": seconds, "uses": uses, "any_target": any_target} if seconds else None
    skipped = sorted({row for rows in skip for row in rows})
    with running_daemon() as api:
        card = _find_card(api, id)
        _check_fits(card, terms, skipped)
        print_card(card, skipped)
        confirm(_question(card, terms, skipped), default=card["tier"] in ("read", "write") and not card["warnings"])
        approval = api.approve(card["id"], grant=terms, skip_rows=skipped)
    report({"id": card["id"], **approval}, *_describe_approval(approval))
    if rule := approval["offered_rule"]:
        import tomlkit  # imported late: few approvals need it

        remark("You keep approving calls like this. With this rule in config.toml, they would run without asking:\n")
        remark(tomlkit.dumps({"rules": [rule]}))


@click.command(cls=Subcommand)
@click.argument("id", shell_complete=completing(_pending_ids))
@click.option("--reason", default="", help="Told to the client.")
def deny(id: str, reason: str) -> None:
    """Deny a pending call."""
    with running_daemon() as api:
        card = _find_card(api, id)
        api.deny(card["id"], reason)
    report({"id": card["id"], "reason": reason}, f"Denied: {card['summary']}")


@click.group(cls=SubcommandGroup)
def grant() -> None:
    """List and revoke the grants that `approve --grant` made."""


@grant.command("list")
def list_grants() -> None:
    """List the live grants."""
    with running_daemon() as api:
        grants = api.permissions()["grants"]
    rows = ([one["id"], one["client"], str(one["used"]), _limits(one), _cover(one)] for one in grants)
    report_table(grants, ["ID", "CLIENT", "USED", "LEFT", "COVERS"], rows, empty="There are no grants.")


@grant.command()
@click.argument("id")
def revoke(id: str) -> None:
    """End a grant now."""
    with running_daemon() as api:
        api.revoke_grant(id.removeprefix("grant:"))
    report({"id": id, "revoked": True}, "Revoked. Calls like it ask again.")


def _find_card(api: OperatorApi, id: str) -> Card:
    for card in api.pending():
        if card["id"] == id.strip():
            return card
    raise NotFound(f"No call {id} is waiting: it may have expired or been decided. See `doorward pending`.")


def _check_fits(card: Card, terms: GrantTerms | None, skipped: list[int]) -> None:
    """The daemon checks this too, but only after the operator has read the card and said yes."""
    if terms and not card["grantable"]:
        raise InvalidInput("This call can only be approved on its own. Leave out --grant.")
    if terms and card["target"] is None and not terms["any_target"]:
        raise InvalidInput("This call has no target, so a grant would cover any arguments. For that, add --any-target.")
    if skipped and skipped[-1] >= len(card["rows"]):
        raise InvalidInput(f"There is no row {skipped[-1] + 1}: this call has {counted(len(card['rows']), 'row')}.")


def _question(card: Card, terms: GrantTerms | None, skipped: list[int]) -> str:
    if card["rows"]:
        return f"Approve {len(card['rows']) - len(skipped)} of these {counted(len(card['rows']), 'call')}?"
    if not terms:
        return f"Approve this {card['tier']} call?"
    target = "with any arguments" if terms["any_target"] else f"on {card['target']}"
    cap = f", {counted(terms['uses'], 'call')} at most" if terms["uses"] else ""
    return f"Approve this call, and those like it {target} for {describe_duration(terms['seconds'])}{cap}?"


def _describe_approval(approval: Approval) -> list[str]:
    lines = [
        "Approved." if approval["running"] else "Approved. Nobody is waiting: it runs when the client calls again."
    ]
    if given := approval["grant"]:
        lines.append(f"Grant {given['id']} covers {_cover(given)} for {_limits(given)}.")
    if approval["settled"]:
        lines.append(f"It also approved {counted(approval['settled'], 'waiting call')}.")
    return lines


def _cover(grant: Grant) -> str:
    return f"{grant['tool']} on {grant['source']}, {grant['target'] or 'any target'}"


def _limits(grant: Grant) -> str:
    uses = "" if grant["uses_left"] is None else f" or {counted(grant['uses_left'], 'more call')}"
    return time_left(grant["expires_at"]) + uses
