"""`doorward service`."""

import getpass
import os
import re
import shlex
from pathlib import Path

import click

from doorward.errors import InvalidInput
from doorward.paths import DATA_DIR_VARIABLE, Paths
from doorward.words import _
from doorward_tui.cli.options import Subcommand, shared_options
from doorward_tui.cli.output import remark, report, say_block
from doorward_tui.cli.parameters import ParsedValue
from doorward_tui.cli.questions import confirm
from doorward_tui.launch import own_command

_STATE_FOLDER = Path("/var/lib/doorward")
# No MemoryDenyWriteExecute: upstreams inherit it, and Node cannot run under it.
_HARDENING = """\
UMask=0077
LimitCORE=0
NoNewPrivileges=yes
LockPersonality=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
RestrictNamespaces=yes
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM"""
# A user's service manager lacks the privileges for these.
_SYSTEM_HARDENING = """\
CapabilityBoundingSet=
PrivateDevices=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
ProtectSystem=strict
ProtectHome=read-only"""


def _credential(text: str) -> tuple[str, Path]:
    name, _equals, path = text.partition("=")
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or not path or not path.isprintable():
        raise InvalidInput(_("write NAME=PATH, like bot-token=/etc/doorward/bot-token."))
    return name, Path(path).expanduser().absolute()


@click.command(cls=Subcommand)
@click.option("--system", is_flag=True, help="A system unit, which is confined further, instead of a user unit.")
@click.option(
    "--run-as", metavar="USER", help="With --system: this user, in /var/lib/doorward unless --data-dir is given."
)
@click.option(
    "--writable",
    type=click.Path(resolve_path=True, path_type=Path),
    multiple=True,
    help="With --system: a folder that upstreams may write to.",
)
@click.option(
    "--credential",
    "credentials",
    type=ParsedValue("name=path", _credential),
    multiple=True,
    help="A secret file for systemd to hand over.",
)
@click.option("--install", is_flag=True, help="Write the unit file, instead of printing it.")
def service(
    system: bool,
    run_as: str | None,
    writable: tuple[Path, ...],
    credentials: tuple[tuple[str, Path], ...],
    install: bool,
) -> None:
    """Print or install a hardened systemd unit."""
    if (run_as or writable) and not system:
        raise click.UsageError(_("--run-as and --writable go with --system."))
    if system and not run_as and os.geteuid() == 0 and "SUDO_USER" in os.environ:
        raise click.UsageError(
            _("Under sudo, say whose daemon it is: add --run-as USER, and --data-dir if it has one.")
        )
    has_chosen_folder = shared_options().data_dir or os.environ.get(DATA_DIR_VARIABLE)
    paths = Paths(_STATE_FOLDER) if run_as and not has_chosen_folder else shared_options().paths
    if system and not run_as:  # the unit may write nowhere else, so it could not make the folder
        paths.create()
    system_user = None
    if system:
        system_user = run_as or getpass.getuser()
    unit = _unit(paths, system_user, writable, dict(credentials))
    place = _unit_folder(system=system) / "doorward.service"
    if install:
        if place.exists() and place.read_bytes() != unit.encode():
            confirm(_("Replace {path}?").format(path=place))
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(unit.encode())
    if install or shared_options().json:
        report({"unit": unit, "path": str(place), "installed": install}, _("Wrote {path}.").format(path=place))
    else:
        say_block(unit.rstrip())
    for name in dict(credentials):
        reference = f'{{ file = "$CREDENTIALS_DIRECTORY/{name}" }}'
        remark(_("In config.toml, refer to {name} as {reference}.").format(name=name, reference=reference))
    _advise(place, paths, system=system, is_installed=install)


def _unit_folder(*, system: bool) -> Path:
    if system:
        return Path("/etc/systemd/system")
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"


def _unit(paths: Paths, system_user: str | None, writable: tuple[Path, ...], credentials: dict[str, Path]) -> str:
    command = " ".join(_quoted(word).replace("$", "$$") for word in [*own_command(), "--data-dir", str(paths.root)])
    lines = ["[Unit]", "Description=Doorward, a guard between AI clients and what they act on"]
    if system_user:
        lines += ["Wants=network-online.target", "After=network-online.target"]
    lines += [
        "",
        "[Service]",
        "Type=exec",
        f"ExecStart={command} serve",
        f"ExecReload={command} reload",
        "Restart=on-failure",
        "RestartSec=2",
        "KillMode=mixed",
        f"Environment={_quoted('PATH=' + os.environ.get('PATH', os.defpath))}",  # upstreams' commands are found in it
        *(f"LoadCredential={name}:{str(path).replace('%', '%%')}" for name, path in credentials.items()),
        _HARDENING,
    ]
    if system_user:
        lines += _system_settings(paths, system_user, writable)
    target = "multi-user.target" if system_user else "default.target"
    return "\n".join([*lines, "", "[Install]", f"WantedBy={target}", ""])


def _system_settings(paths: Paths, user: str, writable: tuple[Path, ...]) -> list[str]:
    # The sockets of a data folder with a long path are in /tmp, where the operator must find them.
    shares_tmp = paths.root.is_relative_to("/tmp") or paths.control_socket.parent != paths.root
    lines = [f"User={_quoted(user)}", _SYSTEM_HARDENING, "ReadWritePaths=/tmp" if shares_tmp else "PrivateTmp=yes"]
    lines += [f"ReadWritePaths={_quoted(str(folder))}" for folder in (paths.root, *writable)]
    if paths.root == _STATE_FOLDER:
        lines += ["StateDirectory=doorward", "StateDirectoryMode=0700"]
    return lines


def _quoted(word: str) -> str:
    if not word.isprintable():
        raise InvalidInput(_("A unit file cannot hold {text!r}.").format(text=word))
    escaped = re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%")
    return escaped if re.fullmatch(r"[\w/.:=@+-]+", word) else f'"{escaped}"'


def _advise(place: Path, paths: Paths, *, system: bool, is_installed: bool) -> None:
    systemctl = "sudo systemctl" if system else "systemctl --user"
    if is_installed:
        remark(_("Next: run"))
    else:
        remark(_("Next: save it as {path} (--install does), then run").format(path=place))
    if os.access(paths.lock, os.R_OK):
        remark(f"  doorward --data-dir {shlex.quote(str(paths.root))} stop")
    remark(f"  {systemctl} daemon-reload\n  {systemctl} enable --now doorward")
    if not system:
        remark("  loginctl enable-linger    # " + _("or it stops when you log out"))
