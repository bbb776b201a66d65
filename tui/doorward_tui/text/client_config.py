"""Ready-made configuration for the AI apps that people connect."""

import getpass
import json
import os
import shlex
import socket
from pathlib import Path
from typing import NamedTuple

from doorward.api.messages import ClientScope, JsonObject
from doorward.errors import InvalidInput
from doorward.paths import Paths
from doorward.words import _, translate
from doorward_tui.launch import own_command
from doorward_tui.text.apps import APPS, TIMEOUT_SECONDS

FORMS = ("http", "stdio", "ssh")
TOKEN_PLACEHOLDER = "PASTE_THE_TOKEN_HERE"

_ENTRY = "doorward"


class Snippet(NamedTuple):
    text: str  # what to copy
    where: str  # a sentence that says where it goes
    note: str  # what else it takes; may have several lines


def render(
    app: str,
    form: str,
    *,
    name: str,
    scope: ClientScope,
    url: str | None,
    token: str,
    paths: Paths,
    has_passphrase: bool = False,
) -> Snippet:
    """Only the `http` form uses `url` and `token`. With a passphrase set, the others read the token from a file."""
    # With `confirm = "token"`, the app's own prompt is the only one that a person sees.
    app_asks = scope.get("confirm") == "token"
    if form == "http":
        if url is None:
            raise InvalidInput(_("Doorward has no port yet. See `doorward status`, or use the stdio form."))
        text = _for_url(app, url, f"Bearer {token or TOKEN_PLACEHOLDER}", app_asks)
        notes = [_http_note(app, name, token)]
    elif app == "astrbot":
        raise InvalidInput(_("AstrBot refuses to start Doorward as a command. Use the http form."))
    else:
        command, notes = _bridge_command(form, name, paths, has_passphrase)
        text = _for_command(app, command, app_asks)
    notes += _app_notes(app, name, scope, app_asks)
    return Snippet(text, translate(APPS[app].where), "\n".join(notes))


def app_must_ask_again(name: str) -> str:
    """For a client that has just been given `confirm = "token"`."""
    return _(
        "Its app may be set never to ask, and then nobody would. Replace its entry with what"
        " `doorward client config {name} --app APP` prints now."
    ).format(name=name)


def _bridge_command(form: str, name: str, paths: Paths, has_passphrase: bool) -> tuple[list[str], list[str]]:
    """The command that the app starts, and notes on what else it takes."""
    bridge = [*own_command(), "--data-dir", str(paths.root), "mcp", "--client", name]
    notes = []
    if has_passphrase:
        # Not in the command itself, which other users can see in `ps`.
        token_file = str(Path.home() / f".doorward-{name}.token")
        bridge += ["--token-file", token_file]
        notes.append(_token_file_note(name, token_file))
    if form == "ssh":
        key = f"~/.ssh/doorward_{name}"
        return [*_ssh(key), shlex.join(bridge)], [*notes, _ssh_note(key, bridge)]
    if has_passphrase:
        notes.append(_("The app must run on this host as this user, and the daemon must be running."))
    else:
        notes.append(
            _("It needs no token. The app must run on this host as this user, and the daemon must be running.")
        )
    return bridge, notes


def _app_notes(app: str, name: str, scope: ClientScope, app_asks: bool) -> list[str]:
    profile = APPS[app]
    notes = []
    about_asking = profile.never_asks if app_asks else profile.stop_asking
    if about_asking:
        notes.append(translate(about_asking))
    page_size = scope.get("max_result_chars")
    if profile.max_result_chars and (page_size is None or page_size > profile.max_result_chars):
        advice = _("{title} cuts long results. `doorward client scope {name} --app {app}` makes pages fit.")
        notes.append(advice.format(title=profile.title, name=name, app=app))
    return notes


def _token_file_note(name: str, token_file: str) -> str:
    return _(
        "A passphrase is set, so the bridge needs this client's token. On this host, run this, paste the token,"
        " and press Enter and Ctrl-D:\n  (umask 077; cat > {file})\n"
        "If the token is lost, `doorward client rotate {name}` makes a new one."
    ).format(name=name, file=shlex.quote(token_file))


def _http_note(app: str, name: str, token: str) -> str:
    if app == "astrbot":  # it cannot use the ssh form
        reach = _("The address works on this host only.")
    else:
        reach = _(
            "The address works on this host only. For another machine, run"
            " `doorward client config {name} --app {app} --form ssh`."
        ).format(name=name, app=app)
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


def _for_url(app: str, url: str, authorization: str, app_asks: bool) -> str:
    if app == "claude":
        return _claude_add("http", url, "--header", f"Authorization: {authorization}")
    if app == "codex":
        headers = f"http_headers = {{ Authorization = {_quoted(authorization)} }}"
        return _codex_table([f"url = {_quoted(url)}", headers], app_asks)
    addresses: dict[str, JsonObject] = {
        "cline": {"type": "streamableHttp", "url": url},  # without the type, it assumes SSE
        "qwen": {"httpUrl": url},  # its `url` means SSE
        "opencode": {"type": "remote", "url": url},
        "astrbot": {"transport": "streamable_http", "url": url},
    }
    address = addresses.get(app, {"url": url})
    return _json_file(app, {**address, "headers": {"Authorization": authorization}}, app_asks)


def _for_command(app: str, command: list[str], app_asks: bool) -> str:
    program, *arguments = command
    if app == "claude":
        return _claude_add("stdio", "--", *command)
    if app == "codex":
        return _codex_table([f"command = {_quoted(program)}", f"args = {_quoted(arguments)}"], app_asks)
    if app == "opencode":
        return _json_file(app, {"type": "local", "command": command}, app_asks)
    return _json_file(app, {"type": "stdio", "command": program, "args": arguments}, app_asks)


def _claude_add(transport: str, *rest: str) -> str:
    return shlex.join(["claude", "mcp", "add", "--scope", "user", "--transport", transport, _ENTRY, *rest])


def _codex_table(address: list[str], app_asks: bool) -> str:
    lines = [f"[mcp_servers.{_ENTRY}]", *address, f"tool_timeout_sec = {TIMEOUT_SECONDS}"]
    if not app_asks:
        lines.append('default_tools_approval_mode = "approve"')
    return "\n".join(lines)


def _quoted(value: str | list[str]) -> str:
    """A JSON string, or a list of them, is also TOML."""
    return json.dumps(value, ensure_ascii=False)


def _json_file(app: str, entry: JsonObject, app_asks: bool) -> str:
    content: JsonObject = {"mcpServers": {_ENTRY: entry}}
    if app == "cline":
        entry["timeout"] = TIMEOUT_SECONDS
    elif app in ("gemini", "qwen"):
        entry["timeout"] = TIMEOUT_SECONDS * 1000
        if not app_asks:
            entry["trust"] = True
    elif app == "opencode":
        entry["timeout"] = TIMEOUT_SECONDS * 1000
        content = {"mcp": {_ENTRY: entry}}
        if app_asks:  # it does not ask unless told to
            content["permission"] = {f"{_ENTRY}_*": "ask"}
    return json.dumps(content, indent=2, ensure_ascii=False)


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
