"""`doorward client`."""

from typing import Any

import click

from doorward.api.client import OperatorApi
from doorward.api.messages import ClientInfo, ClientScope, IssuedToken
from doorward.errors import InvalidInput, NotFound
from doorward.words import _
from doorward_tui.cli.advice import name_next_step
from doorward_tui.cli.commands.scopes import read_scope, scope_options, with_sources_changed
from doorward_tui.cli.connection import any_daemon
from doorward_tui.cli.options import SubcommandGroup, shared_options
from doorward_tui.cli.output import labelled, remark, report, report_table, say, say_block
from doorward_tui.cli.parameters import DURATION, PAST_MOMENT, configured
from doorward_tui.cli.questions import confirm
from doorward_tui.text.apps import APPS
from doorward_tui.text.client_config import FORMS, app_must_ask_again, render
from doorward_tui.text.figures import unused_lists, use_text
from doorward_tui.text.terms import term
from doorward_tui.text.wording import date_and_time, did_you_mean, duration_text, listed, scope_text, sentences

_known_name = click.argument("name", shell_complete=configured("clients"))
_no_keyring = click.option("--no-keyring", is_flag=True, help="Keep no copy of the token in the keyring.")
_app = click.Choice(list(APPS), case_sensitive=False)


@click.group(cls=SubcommandGroup)
def client() -> None:
    """Add AI clients, and manage their tokens and scopes."""


@client.command()
@click.argument("name")
@scope_options
@click.option("--app", type=_app, help="Fit its hold and page size to this app, and print the app's configuration.")
@_no_keyring
def add(name: str, app: str | None, no_keyring: bool, **options: Any) -> None:
    """Add a client, and show its token.

    Without --sources it may use the bots and upstreams that exist now, and none that come later.
    """
    chosen = _limits_of(app) | read_scope(options)
    with any_daemon() as api:
        issued = api.add_client(name, chosen, keyring=not no_keyring)
        if chosen.get("sources", []) is None:  # a new client always starts with a list
            api.set_scope(name, {"sources": None})
        granted = _find(api, name)["scope"]
        headline = _("Added {name}: {scope}.").format(name=name, scope=scope_text(granted, whole=True))
        _show_token(issued, granted, headline, app)
        name_next_step(api)


@client.command("list")
def list_clients() -> None:
    """List the clients with their tokens' fingerprints and their scopes."""
    with any_daemon() as api:
        clients = api.permissions()["clients"]
        names = _chat_names(api, *clients)
    headings = [_("NAME"), _("STATE"), _("TOKEN"), _("LAST USED"), _("SCOPE")]
    rows = (row for one in clients for row in _rows(one, names))
    report_table(clients, headings, rows, empty=_("There are no clients. Add one with `doorward client add NAME`."))


@client.command()
@_known_name
@click.option("--app", type=_app, required=True, help="The app to configure.")
@click.option("--form", type=click.Choice(FORMS), default="http", show_default=True, help="How the app connects.")
def config(name: str, app: str, form: str) -> None:
    """Print ready-made configuration for an app.

    \b
    http   an app on this host, with the client's token
    stdio  an app on this host and as this user, with no token unless a passphrase is set
    ssh    an app on another machine, with a key that can do nothing else
    """
    with any_daemon() as api:
        found = _find(api, name)
        if found["state"] != "active":
            message = _("The client {name} is {state}, so no configuration would let it in.")
            raise InvalidInput(message.format(name=name, state=term(found["state"])))
        issued = IssuedToken(name=name, token="", url="", in_keyring=False)
        if form == "http":  # the only form that holds a token, and so may need the passphrase
            issued = api.connection(name)
        _show_config(issued, found["scope"], app, form, has_passphrase=api.status()["passphrase"])
        name_next_step(api)


@client.command()
@_known_name
@scope_options
@click.option(
    "--add-source",
    multiple=True,
    metavar="NAME",
    shell_complete=configured("bots", "upstreams"),
    help="Add a bot or upstream to its sources.",
)
@click.option("--remove-source", multiple=True, metavar="NAME", help="Take one out.")
@click.option("--app", type=_app, help="Fit its hold and page size to this app.")
def scope(
    name: str, add_source: tuple[str, ...], remove_source: tuple[str, ...], app: str | None, **options: Any
) -> None:
    """Show or change what a client may do.

    An option replaces that part of the scope and leaves the rest. `all`, `none` or `never` lifts a limit.
    """
    changes = _limits_of(app) | read_scope(options)
    with any_daemon() as api:
        now = _find(api, name)["scope"]
        if add_source or remove_source:
            every = [source["name"] for source in api.status()["sources"]]
            changes["sources"] = with_sources_changed((now | changes).get("sources"), every, add_source, remove_source)
        if changes:
            api.set_scope(name, changes)
        found = _find(api, name)
        granted = scope_text(found["scope"], whole=True, names=_chat_names(api, found))
        report(found, _("{name}: {scope}.").format(name=name, scope=granted))
        if changes.get("confirm") == "token" and now.get("confirm") != "token":
            remark(app_must_ask_again(name))
        if changes:
            name_next_step(api)


@client.command()
@_known_name
@click.option("--since", type=PAST_MOMENT, default="7d", show_default=True, help="Count its use from then on.")
@click.option("--dry-run", is_flag=True, help="Only show what it has not used.")
def tighten(name: str, since: float, dry_run: bool) -> None:
    """Take away the tools, sources and chats that a client has not used.

    It shows them first, and asks. For a client that has used nothing, it offers revocation.
    """
    with any_daemon() as api:
        unused = api.unused_access(name, since)
        say(use_text(unused))
        action = None
        if unused["scope"]:
            for line in labelled(unused_lists(unused), "  ").values():
                say(line)
            if not dry_run:
                confirm(_("Take away what {name} has not used?").format(name=name))
                api.tighten(name, unused["scope"])
                action = "tightened"
                say(_("Tightened {name}. `doorward client scope {name}` can widen it again.").format(name=name))
        elif unused["calls"] or _find(api, name)["state"] == "revoked":
            say(_("There is nothing to take away."))
        elif not dry_run:
            confirm(_("Revoke {name}?").format(name=name))
            api.revoke(name)
            action = "revoked"
            say(_("Revoked {name}. `doorward client add {name}` would let it in again.").format(name=name))
    report({**unused, "action": action})


@client.command()
@_known_name
@click.option("--overlap", type=DURATION, help="Let the old token work this much longer, like 1h.")
@click.option("--app", type=_app, help="Also print this app's configuration, with the token in it.")
@_no_keyring
def rotate(name: str, overlap: float | None, app: str | None, no_keyring: bool) -> None:
    """Give a client a new token, and end the old one."""
    with any_daemon() as api:
        issued = api.rotate(name, overlap_seconds=overlap or 0, keyring=not no_keyring)
        granted = _find(api, name)["scope"]
    if overlap:
        headline = _("Rotated {name}. The old token works for {duration} more.").format(
            name=name, duration=duration_text(overlap)
        )
    else:
        headline = _("Rotated {name}. The old token no longer works.").format(name=name)
    _show_token(issued, granted, headline, app)


@client.command("end-overlap")
@_known_name
def end_overlap(name: str) -> None:
    """End a client's old token before its overlap is over."""
    with any_daemon() as api:
        api.end_overlap(name)
        report(_find(api, name), _("Only the newest token of {name} works now.").format(name=name))


@client.command()
@_known_name
def revoke(name: str) -> None:
    """Shut a client out at once, on every transport."""
    with any_daemon() as api:
        api.revoke(name)
        message = _("Revoked {name}. `doorward client add {name}` would let it in again.").format(name=name)
        report(_find(api, name), message)


def _limits_of(app: str | None) -> ClientScope:
    if app is None:
        return {}
    return APPS[app].limits


def _find(api: OperatorApi, name: str) -> ClientInfo:
    clients = {one["name"]: one for one in api.permissions()["clients"]}
    if name not in clients:
        hint = did_you_mean(name, clients) or _("See `doorward client list`.")
        raise NotFound(sentences(_("There is no client {name}.").format(name=name), hint))
    return clients[name]


def _chat_names(api: OperatorApi, *clients: ClientInfo) -> dict[str, str]:
    chats = [chat for one in clients for chat in one["scope"].get("chats") or ()]
    return api.chat_names(chats) if chats and not shared_options().json else {}


def _rows(info: ClientInfo, names: dict[str, str]) -> list[list[str]]:
    """The client with its current token, then a row for each old token that still works."""
    fingerprint = _("none")
    used_at = info["last_used_at"]
    old_tokens = []
    for token in info["tokens"]:
        if token["ends_at"]:
            ends = _("works until {time}").format(time=date_and_time(token["ends_at"]))
            old_tokens.append(["", _("old token"), token["fingerprint"], _last_use(token["last_used_at"]), ends])
        else:
            fingerprint = token["fingerprint"]
            if len(info["tokens"]) > 1:  # the operator must see whether the app has moved to the new one
                used_at = token["last_used_at"]
    granted = scope_text(info["scope"], whole=True, names=names)
    return [[info["name"], term(info["state"]), fingerprint, _last_use(used_at), granted], *old_tokens]


def _last_use(moment: float | None) -> str:
    return date_and_time(moment) if moment else "-"


def _show_token(issued: IssuedToken, granted: ClientScope, headline: str, app: str | None) -> None:
    token = _("Token: {token}").format(token=issued["token"])
    url = _("URL:   {url}").format(url=issued["url"] or _("none yet"))
    report(issued, headline, token, url)
    if issued["in_keyring"]:
        remark(_("The keyring has a copy of the token."))
    else:
        remark(_("Copy the token now: it is shown once."))
    if not app:
        advice = _("`doorward client config {name} --app APP` configures {apps}.")
        remark(advice.format(name=issued["name"], apps=listed(APPS)))
    elif not shared_options().json:
        remark()
        _show_config(issued, granted, app, "http")


def _show_config(
    issued: IssuedToken, granted: ClientScope, app: str, form: str, *, has_passphrase: bool = False
) -> None:
    paths = shared_options().paths
    snippet = render(
        app,
        form,
        name=issued["name"],
        scope=granted,
        url=issued["url"],
        token=issued["token"],
        paths=paths,
        has_passphrase=has_passphrase,
    )
    if shared_options().json:
        report(snippet._asdict())
    else:
        remark(f"{snippet.where}\n")
        say_block(snippet.text)
        remark(f"\n{snippet.note}")
