"""`doorward doctor`."""

import getpass
import os
import re
import shlex
import socket
import stat
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import click

from doorward.api.client import OperatorApi
from doorward.api.messages import SourceStatus, Status
from doorward.errors import DoorwardError
from doorward.paths import Paths
from doorward_tui.cli.commands.status import describe_mode
from doorward_tui.cli.connection import any_daemon, settled_sources
from doorward_tui.cli.options import Subcommand, shared_options
from doorward_tui.cli.output import counted, report, say
from doorward_tui.cli.saved_config import saved_table

_PATIENCE_SECONDS = 10
_COLOURS = {"warn": "yellow", "fail": "red"}
_KEYRING_PROBE = "import keyring; keyring.get_password('doorward', 'probe')"
_NAPCAT_LOG = (
    "NapCat writes a log file only with fileLog on in its napcat.json; in Docker, mount its logs folder too."
    ' Then set log_file = ".../logs/*.log" under [bots.{name}] and run `doorward reload`.'
)


class Finding(NamedTuple):
    check: str
    state: Literal["ok", "warn", "fail"]
    detail: str
    remedy: str | None = None


@click.command(cls=Subcommand)
def doctor() -> None:
    """Check the set-up, and give a remedy for each fault.

    It looks at file modes, config, keyring, port, each source and its log, lingering and the clipboard. It fails if
    something stops Doorward from working or from being private.
    """
    paths = shared_options().paths
    findings = [*_check_files(paths), *_check_daemon(paths), _check_lingering(), _check_clipboard()]
    faults = sum(finding.state == "fail" for finding in findings)
    report({"ok": not faults, "checks": [finding._asdict() for finding in findings]})
    if not shared_options().json:
        width = max(len(finding.check) for finding in findings)
        for check, state, detail, remedy in findings:
            first, *more = detail.split("\n")
            say(f"{state:4}  {check:{width}}  {first}", colour=_COLOURS.get(state))
            for line in filter(None, [*more, remedy]):
                say(f"{'':{width + 8}}{line.strip()}")
    if faults:
        raise DoorwardError(f"{counted(faults, 'check')} failed.")


def _check_files(paths: Paths) -> Iterator[Finding]:
    """Runs before a daemon starts, because that makes the folder private."""
    own = [place for place in vars(paths).values() if place != paths.logs]  # a bot may write its log there
    found = {}
    for place in *own, *paths.secrets.glob("*"):
        with suppress(FileNotFoundError):
            found[place] = place.stat()
    exposed = [place for place, facts in found.items() if facts.st_mode & 0o077]
    foreign = [place for place, facts in found.items() if facts.st_uid != os.geteuid()]
    for place in exposed:
        detail = f"{place} has mode {stat.S_IMODE(found[place].st_mode):o}, so it is not private."
        yield Finding("files", "fail", detail, f"Run `chmod go= {shlex.quote(str(place))}`.")
    if foreign:
        remedy = "Run doorward as its owner, or change the owner with chown."
        yield Finding("files", "fail", f"{foreign[0]} belongs to another user.", remedy)
    if not exposed and not foreign:
        yield Finding("files", "ok", f"{paths.root} is private.")


def _check_daemon(paths: Paths) -> Iterator[Finding]:
    try:
        with any_daemon() as api:
            sources = settled_sources(api)
            status = api.status()
            yield from _check_status(status)
            yield _check_keyring(status)
            yield _check_port(paths, status)
            for source in sources:
                yield _check_source(source)
                if source["kind"] == "bot":
                    yield _check_log(api, source["name"])
    except DoorwardError as error:
        yield Finding("daemon", "fail", error.message, "Put that right, then run `doorward doctor` again.")


def _check_status(status: Status) -> Iterator[Finding]:
    if not status["running"]:
        yield Finding("daemon", "warn", "It is not running; its config is sound.", "Run `doorward start`.")
    elif not status["enabled"]:
        yield Finding("daemon", "warn", "It is running, but off.", "Run `doorward set enabled true`.")
    else:
        yield Finding("daemon", "ok", f"It is running: {describe_mode(status)}.")
    for problem in status["problems"]:
        yield Finding("daemon", "fail", problem)
    if not status["sources"]:
        yield Finding("sources", "warn", "There are none.", "Run `doorward bot add` or `doorward upstream add`.")
    if not status["clients"]:
        yield Finding("clients", "warn", "There are none.", "Run `doorward client add NAME`.")
    if status["passphrase"]:
        yield Finding("passphrase", "ok", "Approving and loosening need it.")
    else:
        detail = "There is none, so a client with a shell as this user could approve its own calls."
        yield Finding("passphrase", "warn", detail, "Run `doorward passphrase set`.")


def _check_keyring(status: Status) -> Finding:
    if status["secrets"] == "none":
        return Finding("keyring", "ok", "Not used: tokens are shown once, and other secrets are in 0600 files.")
    if _output_of(sys.executable, "-P", "-c", _KEYRING_PROBE) is not None:
        return Finding("keyring", "ok", "It answers.")
    remedy = 'Unlock it; or on a headless host set secrets = "none" under [server], and set the bots\' tokens again.'
    return Finding("keyring", "fail", "It is locked, frozen or missing in this session.", remedy)


def _check_port(paths: Paths, status: Status) -> Finding:
    if status["url"] and status["running"]:
        return Finding("port", "ok", f"Serving {status['url']}")
    port = int(saved_table(paths, "server").get("port", 0))
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        remedy = "End the program that has it, or change `port` under [server] and run `doorward reload`."
        return Finding("port", "fail", f"{port} cannot be used: {os.strerror(error.errno or 0)}.", remedy)
    return Finding("port", "ok", f"{port} is free." if port else "A free one will be picked.")


def _check_source(source: SourceStatus) -> Finding:
    name, state = source["name"], source["state"]
    check, detail = f"{source['kind']} {name}", f"{state.replace('_', ' ').capitalize()}: {source['detail']}"
    if state == "untrusted" or (state == "online" and source["withheld"]):
        waiting = "It is not trusted." if state == "untrusted" else f"{counted(source['withheld'], 'tool')} withheld."
        return Finding(check, "warn", waiting, f"Run `doorward upstream trust {name}`.")
    if state == "online":
        return Finding(check, "ok", detail)
    if state == "logged_out":
        remedy = "Log the account in again, in the bot's own interface."
    elif source["kind"] == "bot":
        remedy = (
            f"Check that it runs and that its OneBot server is on; for a new token, `doorward bot set-token {name}`."
        )
    else:
        remedy = f"Mend [upstreams.{name}] in config.toml and reload, or run `doorward upstream remove {name}`."
    return Finding(check, "fail", detail, remedy)


def _check_log(api: OperatorApi, name: str) -> Finding:
    if problem := api.logs(name, lines=1)["problem"]:
        return Finding(f"log of {name}", "warn", problem, _NAPCAT_LOG.format(name=name))
    return Finding(f"log of {name}", "ok", "It can be read.")


def _check_lingering() -> Finding:
    if not Path("/run/systemd/system").is_dir():
        return Finding("lingering", "ok", "No systemd here, so logging out ends nothing.")
    if Path("/var/lib/systemd/linger", getpass.getuser()).exists():
        return Finding("lingering", "ok", "It is on, so the daemon outlives your login.")
    detail = "It is off: a user unit stops when you log out, and so may a daemon from `doorward start`."
    return Finding("lingering", "warn", detail, "Run `loginctl enable-linger`, unless Doorward is a system unit.")


def _check_clipboard() -> Finding:
    reveal = "Or reveal the text in the console, and select it."
    if "TMUX" in os.environ:
        version = re.search(r"(\d+)\.(\d+)", _output_of("tmux", "-V") or "")
        setting = (_output_of("tmux", "show-options", "-sv", "set-clipboard") or "").strip()
        if setting != "on" and not (version and tuple(map(int, version.groups())) >= (3, 2) and setting == "external"):
            remedy = f"Add `set -s set-clipboard on` to ~/.tmux.conf. {reveal}"
            return Finding("clipboard", "warn", "This tmux does not pass copied text to your terminal.", remedy)
    elif "STY" in os.environ or os.environ.get("TERM") == "linux" or os.environ.get("TERM_PROGRAM") == "Apple_Terminal":
        return Finding("clipboard", "warn", "This terminal ignores OSC 52.", f"Use another terminal. {reveal}")
    return Finding("clipboard", "ok", "Copying uses OSC 52, which your own terminal must allow.")


def _output_of(*command: str) -> str | None:
    """None if it fails or hangs."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_PATIENCE_SECONDS, check=True
        ).stdout
    return None
