"""Adding and importing bots and upstreams."""

import os
import shlex

from doorward.api.messages import BotSetup, Imported, SourceAdded, UpstreamSetup
from doorward.errors import InvalidInput
from doorward_tui.console.cards import field_lines, text_field
from doorward_tui.console.dialogs.trust import review_upstream
from doorward_tui.console.toolkit.dialog import PageDialog
from doorward_tui.console.toolkit.fields import ChoiceField, TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.view import Console

_TESTING = "Testing the link…"
_USUAL_ADDRESS = "ws://127.0.0.1:3001"


def full_path(typed: str) -> str:
    """The daemon has another working directory."""
    return os.path.abspath(os.path.expanduser(typed))  # noqa: PTH100, PTH111  # pathlib raises on an unknown ~user


async def add_bot(console: Console) -> None:
    name = TextField(
        "Name",
        "" if "main" in console.daemon.source_names else "main",
        required=True,
        hint="What clients will call it.",
    )
    hint = "The bot's OneBot server, ws:// or http://. Just a port: Doorward listens there for a bot that dials in."
    address = TextField("Address", example=_USUAL_ADDRESS, hint=hint)
    token = TextField(
        "Token", secret=True, example="none", hint="The access token set in the bot. It is not put in config.toml."
    )
    protocol = ChoiceField("OneBot", ["11", "12"], hint="NapCat, LLOneBot, Lagrange and go-cqhttp speak 11.")
    log_file = TextField(
        "Log file", example="none", hint="A file, or a glob whose newest match is read, for the log panel."
    )
    check = ChoiceField("Link test", ["must pass", "skip"], hint="Skip it to add a bot that is down now.")

    async def submit() -> SourceAdded:
        is_port = address.value.isdecimal() and len(address.value) < 10
        setup: BotSetup = {"listen": int(address.value)} if is_port else {"url": address.value or _USUAL_ADDRESS}
        setup["protocol"] = int(protocol.value)
        if token.value:
            setup["token"] = token.value
        if log_file.value:
            setup["log_file"] = full_path(log_file.value)
        return await console.call(console.api.add_bot, name.value, setup, check=check.at == 0)

    fields = [name, address, token, protocol, log_file, check]
    added = await FormDialog(console, "Add a bot", fields, "Test and add", submit, busy=_TESTING).ask()
    console.say(_added(added) + console.daemon.reach_advice(added["name"]), "news")


async def replace_bot_token(console: Console, name: str) -> None:
    token = TextField(
        "New token", required=True, secret=True, hint="The old one stays unless the link works with this."
    )

    async def submit() -> SourceAdded:
        return await console.call(console.api.set_bot_token, name, token.value)

    added = await FormDialog(console, f"Token of {name}", [token], "Test and save", submit, busy=_TESTING).ask()
    console.say(_added(added), "news")


async def add_upstream(console: Console) -> None:
    name = TextField("Name", required=True, example="like files", hint="Its tools are offered as NAME__TOOL.")
    example = "like uvx mcp-server-git"
    launch = TextField(
        "Command or URL", required=True, example=example, hint="A command as in a shell, or an http(s) address."
    )
    hint = 'Variables for a command, or headers for a URL: KEY=value "Other=two words". Secrets stay out of the config.'
    extras = TextField("Environment", example="none", secret=True, hint=hint)
    folder = TextField("Folder", example="the default", hint="Where a command starts.")

    async def submit() -> SourceAdded:
        pairs = [word.partition("=") for word in _words(extras)]
        if not all(key and equals for key, equals, _ in pairs):
            raise InvalidInput('Write each as KEY=value, and quote one with spaces: "Authorization=Bearer abc".')
        values = {key: value for key, _, value in pairs}
        setup: UpstreamSetup = {"url": launch.value, "headers": values}
        if not launch.value.startswith(("http://", "https://")):
            command, *arguments = _words(launch) or [""]
            setup = {
                "command": command,
                "args": arguments,
                "env": values,
                "cwd": folder.value and full_path(folder.value),
            }
        return await console.call(console.api.add_upstream, name.value, setup)

    added = await FormDialog(
        console, "Add an MCP server", [name, launch, extras, folder], "Add", submit, busy="Starting it…"
    ).ask()
    await review_upstream(console, added["name"])


async def import_sources(console: Console) -> None:
    hint = "NapCat's config file or folder, or the mcpServers JSON of Claude, Cursor or Cline."
    path = TextField("Path", required=True, hint=hint)
    kind = ChoiceField("It holds", ["NapCat bots", "MCP servers"], hint=hint)

    async def submit() -> Imported:
        return await console.call(
            console.api.import_upstreams if kind.at else console.api.import_bots, full_path(path.value)
        )

    found = await FormDialog(console, "Import", [path, kind], "Import", submit, busy="Importing…").ask()
    fields = [text_field("✓ Added", _added(each)) for each in found["added"]]
    fields += [text_field("✕ Skipped", cause) for cause in found["skipped"]]
    await PageDialog(
        console, "Imported", lambda width: field_lines(fields or [text_field("Found", "nothing")], width)
    ).ask()


def _words(field: TextField) -> list[str]:
    try:
        return shlex.split(field.value)
    except ValueError as error:
        raise InvalidInput(f"{field.label}: {error}.") from None


def _added(added: SourceAdded) -> str:
    kept = f" Its secret is kept in {added['secret_store']}." if added["secret_store"] else ""
    return f"{added['name']}: {added['detail'].rstrip('.')}.{kept}"
