"""Adding and importing bots and upstreams."""

import os
import shlex

from doorward.api.messages import BotSetup, Imported, SourceAdded, UpstreamSetup
from doorward.defaults import PROTOCOL
from doorward.errors import InvalidInput
from doorward.words import _
from doorward_tui.console.cards import field_lines, text_field
from doorward_tui.console.dialogs.trust import reach_advice, review_upstream
from doorward_tui.console.toolkit.dialog import PageDialog
from doorward_tui.console.toolkit.fields import ChoiceField, TextField
from doorward_tui.console.toolkit.form import FormDialog
from doorward_tui.console.toolkit.view import Console
from doorward_tui.text.wording import sentences

_USUAL_ADDRESS = "ws://127.0.0.1:3001"


def full_path(typed: str) -> str:
    """The daemon has another working directory."""
    return os.path.abspath(os.path.expanduser(typed))  # noqa: PTH100, PTH111  # pathlib raises on an unknown ~user


async def add_bot(console: Console) -> None:
    name = TextField(
        _("Name"),
        "" if "main" in console.daemon.source_names else "main",
        required=True,
        hint=_("What clients will call it."),
    )
    hint = _("The bot's OneBot server, ws:// or http://. Just a port: Doorward listens there for a bot that dials in.")
    address = TextField(_("Address"), example=_USUAL_ADDRESS, hint=hint)
    token = TextField(
        _("Token"),
        secret=True,
        example=_("none"),
        hint=_("The access token set in the bot. It is not put in config.toml."),
    )
    protocol = ChoiceField("OneBot", ["11", "12"], str(PROTOCOL), hint=_("NapCat, SnowLuma and LLOneBot speak 11."))
    log_file = TextField(
        _("Log file"), example=_("none"), hint=_("A file, or a glob whose newest match is read, for the log panel.")
    )
    check = ChoiceField(_("Link test"), [_("must pass"), _("skip")], hint=_("Skip it to add a bot that is down now."))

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
    added = await FormDialog(
        console, _("Add a bot"), fields, _("Test and add"), submit, busy=_("Testing the link…")
    ).ask()
    console.say(sentences(_added(added), reach_advice(console.daemon, added["name"])), "news")


async def replace_bot_token(console: Console, name: str) -> None:
    token = TextField(
        _("New token"), required=True, secret=True, hint=_("The old one stays unless the link works with this.")
    )

    async def submit() -> SourceAdded:
        return await console.call(console.api.set_bot_token, name, token.value)

    added = await FormDialog(
        console,
        _("Token of {name}").format(name=name),
        [token],
        _("Test and save"),
        submit,
        busy=_("Testing the link…"),
    ).ask()
    console.say(_added(added), "news")


async def add_upstream(console: Console) -> None:
    name = TextField(_("Name"), required=True, example=_("like files"), hint=_("Its tools are offered as NAME__TOOL."))
    example = _("like uvx mcp-server-git")
    launch = TextField(
        _("Command or URL"), required=True, example=example, hint=_("A command as in a shell, or an http(s) address.")
    )
    hint = _(
        'Variables for a command, or headers for a URL: KEY=value "Other=two words". Secrets stay out of the config.'
    )
    extras = TextField(_("Environment"), example=_("none"), secret=True, hint=hint)
    folder = TextField(_("Folder"), example=_("the default"), hint=_("Where a command starts."))

    async def submit() -> SourceAdded:
        pairs = [word.partition("=") for word in _words(extras)]
        if not all(key and equals for key, equals, _value in pairs):
            raise InvalidInput(_('Write each as KEY=value, and quote one with spaces: "Authorization=Bearer abc".'))
        values = {key: value for key, _equals, value in pairs}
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
        console, _("Add an MCP server"), [name, launch, extras, folder], _("Add"), submit, busy=_("Starting it…")
    ).ask()
    await review_upstream(console, added["name"])


async def import_sources(console: Console) -> None:
    hint = _(
        "NapCat's or SnowLuma's config file or folder, or the MCP config of an AI app such as Claude, Cursor or Codex."
    )
    path = TextField(_("Path"), required=True, hint=hint)
    kind = ChoiceField(_("It holds"), [_("bots"), _("MCP servers")], hint=hint)

    async def submit() -> Imported:
        return await console.call(
            console.api.import_upstreams if kind.at else console.api.import_bots, full_path(path.value)
        )

    found = await FormDialog(console, _("Import"), [path, kind], _("Import"), submit, busy=_("Importing…")).ask()
    fields = [text_field("✓ " + _("Added"), _added(each)) for each in found["added"]]
    fields += [text_field("✕ " + _("Skipped"), cause) for cause in found["skipped"]]
    await PageDialog(
        console, _("Imported"), lambda width: field_lines(fields or [text_field(_("Found"), _("nothing"))], width)
    ).ask()


def _words(field: TextField) -> list[str]:
    try:
        return shlex.split(field.value)
    except ValueError as error:
        raise InvalidInput(f"{field.label}: {error}.") from None


def _added(added: SourceAdded) -> str:
    outcome = _("{name}: {detail}.").format(name=added["name"], detail=added["detail"].rstrip(".。"))
    if not added["secret_store"]:
        return outcome
    return sentences(outcome, _("Its secret is kept in {store}.").format(store=added["secret_store"]))
