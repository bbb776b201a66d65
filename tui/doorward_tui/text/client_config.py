"""Ready-made configuration for the AI apps that people connect."""

import getpass
import json
import os
import shlex
import socket
from pathlib import Path
from typing import NamedTuple

from doorward.errors import InvalidInput
from doorward.paths import Paths
from doorward.words import _, phrase, translate
from doorward_tui.launch import own_command

APPS = {"claude": "Claude Code", "cursor": "Cursor", "cline": "Cline", "codex": "Codex"}
FORMS = ("http", "stdio", "ssh")
TOKEN_PLACEHOLDER = "PASTE_THE_TOKEN_HERE"

_ENTRY = "doorward"
_WHERE = {
    "claude": phrase("Run this in a shell where Claude Code is installed."),
    "cursor": phrase("Add this to ~/.cursor/mcp.json."),
    "cline": phrase("Add this to cline_mcp_settings.json (in Cline: MCP Servers, Configure)."),
    "codex": phrase("Add this to ~/.codex/config.toml."),
}


class Snippet(NamedTuple):
    text: str  # what to copy
    where: str  # a sentence that says where it goes
    note: str  # what else it takes; may have several lines


def render(
    app: str, form: str, *, name: str, url: str | None, token: str, paths: Paths, has_passphrase: bool = False
) -> Snippet:
    """Only the `http` form uses `url` and `token`. With a passphrase set, the others read the token from a file."""
    where = translate(_WHERE[app])
    if form == "http":
        if url is None:
            raise InvalidInput(_("Doorward has no port yet. See `doorward status`, or use the stdio form."))
        return Snippet(_for_url(app, url, f"Bearer {token or TOKEN_PLACEHOLDER}"), where, _http_note(name, token))
    bridge = [*own_command(), "--data-dir", str(paths.root), "mcp", "--client", name]
    notes = []
    if has_passphrase:
        # Not in the command itself, which other users can see in `ps`.
        token_file = str(Path.home() / f".doorward-{name}.token")
        bridge += ["--token-file", token_file]
        notes.append(_token_file_note(name, token_file))
    if form == "stdio":
        if has_passphrase:
            notes.append(_("The app must run on this host as this user, and the daemon must be running."))
        else:
            notes.append(
                _("It needs no token. The app must run on this host as this user, and the daemon must be running.")
            )
        return Snippet(_for_command(app, bridge), where, "\n".join(notes))
    key = f"~/.ssh/doorward_{name}"
    notes.append(_ssh_note(key, bridge))
    return Snippet(_for_command(app, [*_ssh(key), shlex.join(bridge)]), where, "\n".join(notes))


def _token_file_note(name: str, token_file: str) -> str:
    return _(
        "A passphrase is set, so the bridge needs this client's token. On this host, run this, paste the token,"
        " and press Enter and Ctrl-D:\n  (umask 077; cat > {file})\n"
        "If the token is lost, `doorward client rotate {name}` makes a new one."
    ).format(name=name, file=shlex.quote(token_file))


def _http_note(name: str, token: str) -> str:
    reach = _("The address works on this host only. From another machine, use the SSH form.")
    if token:
        return reach
    missing = _(
        "Doorward keeps no copy of the token: put it in place of {placeholder}."
        " If it is lost, `doorward client rotate {name}` makes a new one."
    ).format(placeholder=TOKEN_PLACEHOLDER, name=name)
    return f"{reach}\n{missing}"


def _ssh_note(key: str, bridge: list[str]) -> str:
    return _(
        "On the app's machine, make a key for this client alone:\n  ssh-keygen -t ed25519 -N '' -f {key}\n"
        "On this host, add this line to ~/.ssh/authorized_keys, with the text of {key}.pub at its end:\n"
        "  {options} PASTE_THE_PUBLIC_KEY_HERE\n"
        "That key can then start the bridge as this client, and nothing else."
    ).format(key=key, options=_key_options(bridge))


def _for_url(app: str, url: str, authorization: str) -> str:
    if app == "claude":
        return _claude_add("http", url, "--header", f"Authorization: {authorization}")
    if app == "codex":
        return _codex_table(f"url = {_quoted(url)}", f"http_headers = {{ Authorization = {_quoted(authorization)} }}")
    kind = {"type": "streamableHttp"} if app == "cline" else {}  # without it, Cline assumes SSE
    return _servers_json({**kind, "url": url, "headers": {"Authorization": authorization}})


def _for_command(app: str, command: list[str]) -> str:
    program, *arguments = command
    if app == "claude":
        return _claude_add("stdio", "--", *command)
    if app == "codex":
        return _codex_table(f"command = {_quoted(program)}", f"args = {_quoted(arguments)}")
    return _servers_json({"type": "stdio", "command": program, "args": arguments})


def _claude_add(transport: str, *rest: str) -> str:
    return shlex.join(["claude", "mcp", "add", "--scope", "user", "--transport", transport, _ENTRY, *rest])


def _codex_table(*lines: str) -> str:
    return "\n".join([f"[mcp_servers.{_ENTRY}]", *lines])


def _quoted(value: str | list[str]) -> str:
    """A JSON string, or a list of them, is also TOML."""
    return json.dumps(value, ensure_ascii=False)


def _servers_json(entry: dict[str, object]) -> str:
    return json.dumps({"mcpServers": {_ENTRY: entry}}, indent=2, ensure_ascii=False)


def _ssh(key: str) -> list[str]:
    """Reaches this host the way the operator did, and never on the operator's own key or shared connection."""
    host, port = os.environ.get("SSH_CONNECTION", "").split()[2:4] or (socket.gethostname(), "22")
    options = ["-o", "IdentitiesOnly=yes", "-o", "ControlPath=none", "-o", "BatchMode=yes"]
    if port != "22":
        options += ["-p", port]
    return ["ssh", "-T", "-i", key, *options, f"{getpass.getuser()}@{host}"]


def _key_options(bridge: list[str]) -> str:
    escaped = shlex.join(bridge).replace('"', '\\"')
    return f'restrict,command="{escaped}"'
