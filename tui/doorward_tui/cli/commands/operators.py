"""`doorward operator`."""

import click

from doorward.api.messages import OperatorSetup
from doorward.errors import DoorwardError
from doorward.words import _, translate
from doorward_tui.cli.connection import any_daemon
from doorward_tui.cli.options import SubcommandGroup, has_terminal
from doorward_tui.cli.output import remark, report, report_table
from doorward_tui.cli.parameters import configured
from doorward_tui.cli.questions import ask_secret, read_secret
from doorward_tui.text.operators import contact_lines, reach_text, route_text
from doorward_tui.text.wording import items_of, sentences

_known_name = click.argument("name", shell_complete=configured("operators"))


@click.group(cls=SubcommandGroup)
def operator() -> None:
    """Let people decide calls from a phone."""


@operator.command()
@click.argument("name")
@click.option("--user-id", metavar="ACCOUNT", help="Their own account, which gets cards in a private chat.")
@click.option("--bot", shell_complete=configured("bots"), help="The bot that sends them. Needed if there are several.")
@click.option("--ntfy", metavar="URL", help="Instead of --user-id: an ntfy server, like https://ntfy.sh.")
@click.option("--token-stdin", is_flag=True, help="Read an access token for that server from stdin.")
@click.option("--tiers", metavar="a,b", help="What they may decide: write (the default), dangerous or both.")
@click.option("--chats", metavar="a,b", help="Only calls in these chats, like group:30001,private:20002.")
@click.option("--no-check", is_flag=True, help="Save it without sending a test message.")
def add(
    name: str,
    user_id: str | None,
    bot: str | None,
    ntfy: str | None,
    token_stdin: bool,
    tiers: str | None,
    chats: str | None,
    no_check: bool,
) -> None:
    """Add an operator, after sending them a test message.

    \b
    Examples:
      doorward operator add lin --user-id 20001
      doorward operator add lin --ntfy https://ntfy.sh --tiers write,dangerous
    """
    if (ntfy is None) == (user_id is None) or (ntfy is not None and bot is not None):
        raise click.UsageError(_("Give either --user-id ACCOUNT, for a bot's private chat, or --ntfy URL."))
    setup: OperatorSetup = {}
    if ntfy is not None:
        setup["ntfy"] = ntfy
    if token_stdin:
        setup["token"] = ask_secret(_("The ntfy token")) if has_terminal() else read_secret("-")
    if tiers is not None:
        setup["tiers"] = items_of(tiers)
    if chats is not None:
        setup["chats"] = items_of(chats)
    with any_daemon() as api:
        if user_id is not None:
            bots = [source["name"] for source in api.status()["sources"] if source["kind"] == "bot"]
            setup |= {"bot": bot or _only_bot(bots), "user_id": user_id}
        try:
            contact = api.add_operator(name, setup, check=not no_check)
        except DoorwardError as error:
            if error.code != "unreachable":
                raise
            advice = _("Nothing was changed. To add them all the same, use --no-check.")
            raise DoorwardError(sentences(translate(error.message), advice)) from None
        report(contact, _("Added the operator {name}.").format(name=name), *contact_lines(contact))
        if not api.status()["running"]:
            remark(_("Doorward is not running, so it hears no reply yet. Start it with `doorward start`."))


@operator.command("list")
def list_operators() -> None:
    """List the operators, and why one cannot be reached."""
    with any_daemon(with_sources=False) as api:
        operators = api.operators()
    rows = [[each["name"], route_text(each), reach_text(each), translate(each["problem"] or "")] for each in operators]
    report_table(
        operators,
        [_("NAME"), _("REACHED AT"), _("DECIDES"), _("PROBLEM")],
        rows,
        empty=_("Nobody can decide from a phone. Add someone with `doorward operator add`."),
    )


@operator.command()
@_known_name
def test(name: str) -> None:
    """Send an operator a test message, and show their ntfy topic."""
    with any_daemon() as api:
        contact = api.test_operator(name)
    report(contact, *contact_lines(contact))


@operator.command()
@_known_name
def remove(name: str) -> None:
    """Remove an operator. Their codes and ntfy topics end at once."""
    with any_daemon() as api:
        api.remove_operator(name)
    report({"name": name}, _("Removed the operator {name}.").format(name=name))


def _only_bot(bots: list[str]) -> str:
    if not bots:
        raise click.UsageError(_("There is no bot yet. Add one with `doorward bot add`, or use --ntfy."))
    if len(bots) > 1:
        raise click.UsageError(_("There are several bots. Choose one with --bot."))
    return bots[0]
