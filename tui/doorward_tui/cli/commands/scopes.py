"""A client's scope, as options."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, TypeVar, cast

import click

from doorward.api.messages import ClientScope
from doorward.errors import InvalidInput
from doorward.times import parse_moment
from doorward.words import _
from doorward_tui.cli.parameters import ParsedValue
from doorward_tui.text.wording import did_you_mean, items_of, sentences

F = TypeVar("F", bound=Callable[..., None])

_NEVER = "never"
# For each list in a scope, the word that lifts its limit.
_NO_LIMIT = {"sources": "all", "tiers": "all", "tools_whitelist": "all", "tools_blacklist": "none", "chats": "all"}


def _items(text: str) -> list[str]:
    items = items_of(text)
    if not items:  # an empty whitelist would allow everything
        raise InvalidInput(_("name at least one."))
    return items


def _expiry(text: str) -> str:
    if text.strip().lower() == _NEVER:
        return _NEVER
    return datetime.fromtimestamp(parse_moment(text, future=True)).astimezone().isoformat(timespec="seconds")


def scope_options(command: F) -> F:
    list_option = partial(click.option, type=ParsedValue("a,b", _items), multiple=True)
    options = [
        list_option("--sources", help="Only these bots and upstreams; `all` includes later ones."),
        list_option("--tiers", help="Only tools of these tiers: read, write, dangerous, exec."),
        list_option("--tools", "tools_whitelist", help="Only these tools and actions."),
        list_option("--deny-tools", "tools_blacklist", help="Never these tools and actions."),
        list_option("--chats", help="Only these chats, like group:30001,private:20002; 'group:*' is every group."),
        click.option(
            "--expires", type=ParsedValue("time", _expiry), help="End its access then: 8h, 2027-01-31 or never."
        ),
        click.option(
            "--confirm",
            type=click.Choice(["operator", "token"]),
            help="Who confirms its writes: you, or with `token` the client's own user.",
        ),
        click.option("--push-events/--no-push-events", default=None, help="Push bot events to it as notifications."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def read_scope(options: dict[str, Any]) -> ClientScope:
    """Only the keys that were given."""
    scope = {key: options[key] for key in ("expires", "confirm", "push_events") if options[key] is not None}
    if scope.get("expires") == _NEVER:
        scope["expires"] = None
    for key, no_limit in _NO_LIMIT.items():
        items = list(dict.fromkeys(item for given in options[key] for item in given))
        if items:
            scope[key] = None if items == [no_limit] else items
    return cast(ClientScope, scope)


def with_sources_changed(
    sources: list[str] | None, every: list[str], added: tuple[str, ...], removed: tuple[str, ...]
) -> list[str] | None:
    """None stands for every source, also those that come later."""
    for name in (*added, *removed):
        if name not in every:
            unknown = _("No bot or upstream is named {name}.").format(name=name)
            raise InvalidInput(sentences(unknown, did_you_mean(name, every)))
    if sources is None:
        if not removed:
            return None
        sources = every
    return [name for name in dict.fromkeys([*sources, *added]) if name not in removed]
