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

from doorward import defaults
from doorward.api.client import OperatorApi
from doorward.api.messages import SourceStatus, Status
from doorward.errors import DoorwardError, cause_of
from doorward.paths import Paths
from doorward.words import _, ngettext, phrase, translate
from doorward_tui.cli.commands.status import describe_mode
from doorward_tui.cli.connection import any_daemon, settled_sources
from doorward_tui.cli.options import Subcommand, shared_options
from doorward_tui.cli.output import padded, report, say, width_of
from doorward_tui.cli.saved_config import saved_table
from doorward_tui.launch import version_problem
from doorward_tui.text.terms import term
from doorward_tui.text.wording import sentences

_PATIENCE_SECONDS = 10
_STATES = {"ok": phrase("ok"), "warn": phrase("warn"), "fail": phrase("fail")}
_COLOURS = {"warn": "yellow", "fail": "red"}
_KEYRING_PROBE = "import keyring; keyring.get_password('doorward', 'probe')"


class DoctorFinding(NamedTuple):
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
        _print_findings(findings)
    if faults:
        raise DoorwardError(
            ngettext("{count:,} check failed.", "{count:,} checks failed.", faults).format(count=faults)
        )


def _print_findings(findings: list[DoctorFinding]) -> None:
    state_width = max(width_of(translate(state)) for state in _STATES.values())
    check_width = max(width_of(finding.check) for finding in findings)
    for check, state, detail, remedy in findings:
        start = f"{padded(translate(_STATES[state]), state_width)}  {padded(check, check_width)}  "
        first, *more = translate(detail).split("\n")
        say(start + first, colour=_COLOURS.get(state))
        for line in filter(None, [*more, remedy]):
            say(" " * width_of(start) + line.strip())


def _check_files(paths: Paths) -> Iterator[DoctorFinding]:
    """Runs before a daemon starts, because that makes the folder private."""
    own = [place for place in vars(paths).values() if place != paths.logs]  # a bot may write its log there
    found = {}
    for place in *own, *paths.secrets.glob("*"):
        with suppress(FileNotFoundError):
            found[place] = place.stat()
    exposed = [place for place, facts in found.items() if facts.st_mode & 0o077]
    foreign = [place for place, facts in found.items() if facts.st_uid != os.geteuid()]
    for place in exposed:
        mode = stat.S_IMODE(found[place].st_mode)
        detail = _("{path} has mode {mode:o}, so it is not private.").format(path=place, mode=mode)
        remedy = _("Run `chmod go= {path}`.").format(path=shlex.quote(str(place)))
        yield DoctorFinding(_("files"), "fail", detail, remedy)
    if foreign:
        remedy = _("Run doorward as its owner, or change the owner with chown.")
        yield DoctorFinding(_("files"), "fail", _("{path} belongs to another user.").format(path=foreign[0]), remedy)
    if not exposed and not foreign:
        yield DoctorFinding(_("files"), "ok", _("{path} is private.").format(path=paths.root))


def _check_daemon(paths: Paths) -> Iterator[DoctorFinding]:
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
        yield DoctorFinding(_("daemon"), "fail", error.message, _("Put that right, then run `doorward doctor` again."))


def _check_status(status: Status) -> Iterator[DoctorFinding]:
    if not status["running"]:
        yield DoctorFinding(
            _("daemon"), "warn", _("It is not running; its config is sound."), _("Run `doorward start`.")
        )
    elif not status["enabled"]:
        yield DoctorFinding(_("daemon"), "warn", _("It is running, but off."), _("Run `doorward set enabled true`."))
    else:
        yield DoctorFinding(_("daemon"), "ok", _("It is running: {mode}.").format(mode=describe_mode(status)))
    for problem in filter(None, [version_problem(status), *status["problems"]]):
        yield DoctorFinding(_("daemon"), "fail", problem)
    if not status["sources"]:
        yield DoctorFinding(
            _("sources"), "warn", _("There are none."), _("Run `doorward bot add` or `doorward upstream add`.")
        )
    if not status["clients"]:
        yield DoctorFinding(_("clients"), "warn", _("There are none."), _("Run `doorward client add NAME`."))
    if status["passphrase"]:
        yield DoctorFinding(_("passphrase"), "ok", _("Approving and loosening need it."))
    else:
        detail = _("There is none, so a client with a shell as this user could approve its own calls.")
        yield DoctorFinding(_("passphrase"), "warn", detail, _("Run `doorward passphrase set`."))


def _check_keyring(status: Status) -> DoctorFinding:
    if status["secrets"] == "none":
        return DoctorFinding(
            _("keyring"), "ok", _("Not used: tokens are shown once, and other secrets are in 0600 files.")
        )
    if _output_of(sys.executable, "-P", "-c", _KEYRING_PROBE) is not None:
        return DoctorFinding(_("keyring"), "ok", _("It answers."))
    remedy = _('Unlock it; or on a headless host set secrets = "none" under [server], and set the bots\' tokens again.')
    return DoctorFinding(_("keyring"), "fail", _("It is locked, frozen or missing in this session."), remedy)


def _check_port(paths: Paths, status: Status) -> DoctorFinding:
    if status["url"] and status["running"]:
        return DoctorFinding(_("port"), "ok", _("Serving {url}").format(url=status["url"]))
    port = int(saved_table(paths, "server").get("port", defaults.PORT))
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        remedy = _("End the program that has it, or change `port` under [server] and run `doorward reload`.")
        detail = _("{port} cannot be used: {cause}.").format(port=port, cause=translate(cause_of(error)))
        return DoctorFinding(_("port"), "fail", detail, remedy)
    if not port:
        return DoctorFinding(_("port"), "ok", _("A free one will be picked."))
    return DoctorFinding(_("port"), "ok", _("{port} is free.").format(port=port))


def _check_source(source: SourceStatus) -> DoctorFinding:
    name, state, withheld = source["name"], source["state"], source["withheld"]
    check = _("{kind} {name}").format(kind=term(source["kind"]), name=name)
    trust = _("Run `doorward upstream trust {name}`.").format(name=name)
    if state == "needs_sign_in":
        login = _("Run `doorward upstream login {name}`.").format(name=name)
        return DoctorFinding(check, "fail", _("It needs sign-in."), login)
    if state == "untrusted":
        return DoctorFinding(check, "warn", _("It is not trusted."), trust)
    if state == "online" and withheld:
        detail = ngettext("{count:,} tool withheld.", "{count:,} tools withheld.", withheld).format(count=withheld)
        return DoctorFinding(check, "warn", detail, trust)
    detail = _("{state}: {detail}").format(state=term(state).capitalize(), detail=translate(source["detail"]))
    if state == "online":
        return DoctorFinding(check, "ok", detail)
    return DoctorFinding(check, "fail", detail, _source_remedy(source))


def _source_remedy(source: SourceStatus) -> str:
    if source["state"] == "logged_out":
        return _("Log the account in again, in the bot's own interface.")
    if source["kind"] == "bot":
        remedy = _(
            "Check that it runs and that its OneBot server is on; for a new token, `doorward bot set-token {name}`."
        )
    else:
        remedy = _("Mend [upstreams.{name}] in config.toml and reload, or run `doorward upstream remove {name}`.")
    return remedy.format(name=source["name"])


def _check_log(api: OperatorApi, name: str) -> DoctorFinding:
    check = _("log of {name}").format(name=name)
    problem = api.logs(name, lines=1)["problem"]
    if not problem:
        return DoctorFinding(check, "ok", _("It can be read."))
    remedy = _(
        "NapCat writes a log file only with fileLog on in its napcat.json; in Docker, mount its logs folder too."
        ' Then set log_file = ".../logs/*.log" under [bots.{name}] and run `doorward reload`.'
    ).format(name=name)
    return DoctorFinding(check, "warn", problem, remedy)


def _check_lingering() -> DoctorFinding:
    if not Path("/run/systemd/system").is_dir():
        return DoctorFinding(_("lingering"), "ok", _("No systemd here, so logging out ends nothing."))
    if Path("/var/lib/systemd/linger", getpass.getuser()).exists():
        return DoctorFinding(_("lingering"), "ok", _("It is on, so the daemon outlives your login."))
    detail = _("It is off: a user unit stops when you log out, and so may a daemon from `doorward start`.")
    return DoctorFinding(
        _("lingering"), "warn", detail, _("Run `loginctl enable-linger`, unless Doorward is a system unit.")
    )


def _check_clipboard() -> DoctorFinding:
    reveal = _("Or reveal the text in the console, and select it.")
    if "TMUX" in os.environ:
        if not _tmux_passes_copies():
            remedy = sentences(_("Add `set -s set-clipboard on` to ~/.tmux.conf."), reveal)
            return DoctorFinding(
                _("clipboard"), "warn", _("This tmux does not pass copied text to your terminal."), remedy
            )
    elif _terminal_ignores_copies():
        remedy = sentences(_("Use another terminal."), reveal)
        return DoctorFinding(_("clipboard"), "warn", _("This terminal ignores OSC 52."), remedy)
    return DoctorFinding(_("clipboard"), "ok", _("Copying uses OSC 52, which your own terminal must allow."))


def _tmux_passes_copies() -> bool:
    setting = (_output_of("tmux", "show-options", "-sv", "set-clipboard") or "").strip()
    if setting != "external":
        return setting == "on"
    # With `external` the console must copy through `tmux load-buffer -w`, which came with tmux 3.2.
    version = re.search(r"(\d+)\.(\d+)", _output_of("tmux", "-V") or "")
    return version is not None and (int(version[1]), int(version[2])) >= (3, 2)


def _terminal_ignores_copies() -> bool:
    """GNU screen, the Linux console and macOS's Terminal do."""
    return (
        "STY" in os.environ or os.environ.get("TERM") == "linux" or os.environ.get("TERM_PROGRAM") == "Apple_Terminal"
    )


def _output_of(*command: str) -> str | None:
    """None if it fails or hangs."""
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_PATIENCE_SECONDS, check=True
        ).stdout
    return None
