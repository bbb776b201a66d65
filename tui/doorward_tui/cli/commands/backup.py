"""`doorward backup` and `doorward restore`. Their work is loaded late, since it brings pydantic with it."""

import shlex
import signal
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from doorward.errors import InvalidInput, NotFound
from doorward.words import _
from doorward_tui.cli.connection import any_daemon
from doorward_tui.cli.options import Subcommand, has_terminal, shared_options
from doorward_tui.cli.output import remark, report, say
from doorward_tui.cli.questions import confirm
from doorward_tui.launch import launch_lock
from doorward_tui.text.backups import backup_lines
from doorward_tui.text.conditions import rule_text
from doorward_tui.text.sanitiser import one_line
from doorward_tui.text.wording import date_and_time, listed, scope_text

if TYPE_CHECKING:
    from doorward.backup.restoring import BackupListing

Name = TypeVar("Name", str, int)


@click.command(cls=Subcommand)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Save the config, the record, the tokens and the secrets to one 0600 file, while Doorward runs or not.

    It says what it had to leave out. The file is not encrypted.
    """
    from doorward.backup.saving import check_destination, save_backup, yield_to_calls

    paths, target = shared_options().paths, file.expanduser().resolve()
    if not paths.config.exists():
        raise NotFound(_("There is nothing to back up in {folder}.").format(folder=paths.root))
    check_destination(paths, target)
    if target.exists():
        confirm(_("Replace {path}?").format(path=target))
    with any_daemon(with_sources=False) as api:
        api.begin_backup(str(target))
    _clean_up_when_ended()
    yield_to_calls()
    saved = save_backup(paths, target)
    report(saved, *backup_lines(saved))
    if saved["fault"]:
        sys.exit(1)


@click.command(cls=Subcommand)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--client", "clients", metavar="NAME", multiple=True, help="Revive this client, with its tokens.")
@click.option("--operator", "operators", metavar="NAME", multiple=True, help="Revive this operator.")
@click.option("--rule", "rules", metavar="NUMBER", type=int, multiple=True, help="Revive this allow rule.")
@click.option("--revive-all", is_flag=True, help="Revive every client, operator and allow rule.")
@click.option("--list", "only_list", is_flag=True, help="Check the backup and list those, but restore nothing.")
@click.option("--against", metavar="HEAD", help="A head that the record must hold, as `backup` printed it.")
def restore(
    file: Path,
    clients: tuple[str, ...],
    operators: tuple[str, ...],
    rules: tuple[int, ...],
    revive_all: bool,
    only_list: bool,
    against: str | None,
) -> None:
    """Fill an empty data folder from a backup. It comes up locked down, with no pending calls.

    The backup may be older than a revocation, so it asks about each client, operator and allow rule. With any of the
    options that revive, or with --yes, it does not ask, and revives only what they name.
    """
    from doorward.backup.restoring import Revival, inspected_backup, unpacked_backup

    _clean_up_when_ended()
    if only_list:
        listing = inspected_backup(file, against)
        _print_listing(listing)
        report(listing)
        return
    paths = shared_options().paths
    is_new_folder = not paths.root.exists()
    is_decided = bool(clients or operators or rules or revive_all or shared_options().yes)
    try:
        with launch_lock(paths), unpacked_backup(paths, file, against) as unpacked:
            listing = unpacked.listing
            _print_listing(listing)
            if not is_decided and not has_terminal():
                message = _("Nothing was restored. Name what to revive, or add --revive-all, or --yes to revive none.")
                raise InvalidInput(message)
            client_lines, operator_lines, rule_lines = _described(listing)
            revival = Revival(
                _chosen(client_lines, clients, revive_all=revive_all, asks=not is_decided),
                _chosen(operator_lines, operators, revive_all=revive_all, asks=not is_decided),
                _chosen(rule_lines, rules, revive_all=revive_all, asks=not is_decided),
            )
            unpacked.install(revival)
    finally:
        if is_new_folder:
            with suppress(OSError):
                paths.root.rmdir()  # only if it stayed empty
    revived = _("Revived clients: {clients}; operators: {operators}; allow rules: {rules}")
    revived_names = {kind: listed(map(str, names)) or "-" for kind, names in revival._asdict().items()}
    report(
        {**listing, "folder": str(paths.root), "revived": revival._asdict()},
        _("Restored into {folder}. It is locked down, with no pending calls.").format(folder=paths.root),
        revived.format(**revived_names),
    )
    remark(_("Tokens, scopes and deny rules are as they were then. Look them over, then run `doorward start`."))


def _clean_up_when_ended() -> None:
    """A dropped SSH link must not leave a half-made copy of the secrets behind."""
    for number in signal.SIGHUP, signal.SIGTERM:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda number, _frame: sys.exit(128 + number))


def _described(listing: "BackupListing") -> tuple[dict[str, str], dict[str, str], dict[int, str]]:
    """A line for each client, operator and allow rule."""
    clients = {}
    for name, client in listing["clients"].items():
        clients[name] = _("Client {name}: {scope}; tokens: {tokens}").format(
            name=name, scope=scope_text(client["scope"], whole=True), tokens=listed(client["fingerprints"]) or "-"
        )
    operators = {
        name: _("Operator {name}: {place}").format(name=name, place=place)
        for name, place in listing["operators"].items()
    }
    rules = {
        number: _("Rule {number}: {rule}").format(number=number, rule=rule_text(rule))
        for number, rule in listing["rules"].items()
    }
    return clients, operators, rules


def _print_listing(listing: "BackupListing") -> None:
    heading = _("A backup of {time}. Its record is intact; entries: {count:,}.")
    say(heading.format(time=date_and_time(listing["created_at"]), count=listing["entries"]), bold=True)
    for lines in _described(listing):
        for line in lines.values():
            say(f"  {line}")
    for name, command in listing["commands"].items():
        say("  " + _("Upstream {name} will run: {command}").format(name=name, command=shlex.join(command)))
    if listing["has_passphrase"]:
        say("  " + _("The operator passphrase is the one of that time."))


def _chosen(lines: Mapping[Name, str], named: Collection[Name], *, revive_all: bool, asks: bool) -> list[Name]:
    for name in named:
        if name not in lines:
            raise NotFound(_("Nothing was restored: {name} is not among those listed.").format(name=name))
    if asks:
        question = _("{line}. Revive?")
        return [name for name, line in lines.items() if click.confirm(one_line(question.format(line=line)), err=True)]
    return [name for name in lines if revive_all or name in named]
