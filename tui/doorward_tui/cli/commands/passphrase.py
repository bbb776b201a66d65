"""`doorward passphrase`."""

import click

from doorward.errors import InvalidInput
from doorward.words import _
from doorward_tui.cli.connection import any_daemon
from doorward_tui.cli.options import SubcommandGroup, has_terminal, shared_options
from doorward_tui.cli.output import remark, report
from doorward_tui.cli.questions import ask_passphrase, ask_secret, read_secret


@click.group(cls=SubcommandGroup)
def passphrase() -> None:
    """Require a passphrase for approving and loosening.

    It keeps an AI client that has a shell as this user from approving its own calls. Tightening never needs it.
    """


@passphrase.command("set")
@click.option(
    "--new-file",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    help="Read the new passphrase from this file; - is stdin. For a first one, --passphrase-file does as well.",
)
def set_passphrase(new_file: str | None) -> None:
    """Set the passphrase, or change it."""
    with any_daemon() as api:
        had_one = api.status()["passphrase"]
        if had_one:
            api.unlock(ask_passphrase())
        file = new_file
        if not had_one and not file:  # with no old passphrase to read from it, that file can hold the new one
            file = shared_options().passphrase_file
        if not file and not has_terminal():
            raise InvalidInput(_("There is no terminal to ask for the new passphrase on. Add --new-file PATH."))
        api.set_passphrase(read_secret(file) if file else ask_secret(_("New passphrase"), twice=True))
    report({"passphrase": True}, _("The passphrase is changed.") if had_one else _("The passphrase is set."))
    remark(_("Approving and loosening now need it. The console asks once; a script passes --passphrase-file."))
    remark(_("Apps on stdio or SSH now need their token too. `doorward client config` prints their new configuration."))


@passphrase.command()
def remove() -> None:
    """Stop requiring a passphrase."""
    with any_daemon() as api:
        had_one = api.status()["passphrase"]
        if had_one:
            api.set_passphrase(None)
    report({"passphrase": False}, _("The passphrase is removed.") if had_one else _("There was no passphrase."))
