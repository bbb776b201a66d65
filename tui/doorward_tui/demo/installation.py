"""The demo's throw-away installation: setting it up and taking it down."""

import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from doorward.api.client import OperatorApi
from doorward.api.messages import Rule, Tier, TrustedTool
from doorward.errors import DoorwardError
from doorward.paths import Paths, write_private
from doorward.simulator import Simulator
from doorward.words import _, translate
from doorward_tui.text.wording import sentences

_NOTE_TIERS: dict[str, Tier] = {"read_note": "read", "write_note": "write", "run_command": "exec"}
_GREETINGS: Rule = {
    "client": "moderator",
    "tool": "send_message",
    "when": {"scene_type": "group", "scene_id": 30001},
    "then": "allow",
    "limit": "5/1h",
}
_CONNECTING_SECONDS = 60
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Demo:
    paths: Paths
    bot: Simulator
    url: str
    token: str  # of the client `assistant`; `moderator` comes in over the bridge


@contextmanager
def demo_installation() -> Iterator[Demo]:
    """Everything is running and trusted, and no client has called yet."""
    paths = Paths(tempfile.mkdtemp(prefix="doorward-demo-"))
    with (
        _supervisor(paths) as supervisor,
        Simulator(token=secrets.token_hex(16), log_file=paths.root / "napcat.log") as bot,
        OperatorApi(paths) as api,
    ):
        _write_config(paths, bot)
        _start_daemon(supervisor)
        review = api.review("notes")
        tools = {
            tool["name"]: TrustedTool(tier=_NOTE_TIERS[tool["name"]], digest=tool["digest"]) for tool in review["tools"]
        }
        api.trust("notes", review["launch_digest"], tools)
        issued = api.add_client("assistant", {"tools_blacklist": ["leave_group"]})
        api.add_client("moderator", {"sources": ["main"], "chats": ["group:30001"]})
        api.add_client("scheduler", {"sources": ["main"], "tools_whitelist": ["send_message"], "hold_seconds": 0})
        api.add_rule(_GREETINGS)
        _wait_for_sources(api)
        yield Demo(paths, bot, issued["url"] or "", issued["token"])


def _supervisor(paths: Paths) -> subprocess.Popen[str]:
    """Leaving its `with` block closes its stdin and waits until it has cleaned up."""
    return subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("supervisor.py")), str(paths.root)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,  # out of reach of the hang-up that ends the console
    )


def _start_daemon(supervisor: subprocess.Popen[str]) -> None:
    assert supervisor.stdin is not None and supervisor.stdout is not None
    print(file=supervisor.stdin, flush=True)
    answer = supervisor.stdout.readline()
    if answer != "\n":
        cause = (answer + supervisor.stdout.read()).strip()
        raise DoorwardError(sentences(_("The demo's daemon did not start."), cause))


def _write_config(paths: Paths, bot: Simulator) -> None:
    write_private(paths.secrets / "bot", bot.token)
    main = {
        "url": bot.ws_url,
        "token": {"file": "secrets/bot"},
        "log_file": "napcat.log",
        "budget": {"moderation_gap_seconds": 0.2},
    }
    notes = {
        "command": sys.executable,
        "args": ["-P", "-m", "doorward.simulator.notes"],
        "targets": {"read_note": "title", "write_note": "title"},
    }
    config = {
        "server": {"enabled": True, "secrets": "none"},
        "policy": {"read_only": False, "allow_dangerous": True},
        "bots": {"main": main},
        "upstreams": {"notes": notes},
    }
    write_private(paths.config, tomlkit.dumps(config))


def _wait_for_sources(api: OperatorApi) -> None:
    deadline = time.monotonic() + _CONNECTING_SECONDS
    while True:
        missing = [source for source in api.status()["sources"] if source["state"] != "online"]
        if not missing:
            return
        if time.monotonic() > deadline:
            message = _("The demo's source {name} did not come online: {cause}")
            raise DoorwardError(message.format(name=missing[0]["name"], cause=translate(missing[0]["detail"])))
        time.sleep(_POLL_SECONDS)
