"""A client's scope, as options and in words."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar, cast

import click

from doorward.api.messages import TIERS, ClientScope
from doorward.errors import InvalidInput, suggestion
from doorward.times import parse_moment
from doorward_tui.cli.parameters import ParsedValue, comma_separated

F = TypeVar("F", bound=Callable[..., None])

_NEVER = "never"
# Each list: its option, the word that lifts its limit, and its help.
_LISTS = {
    "sources": ("--sources", "all", "Only these bots and upstreams; `all` includes later ones."),
    "tiers": ("--tiers", "all", f"Only tools of these tiers: {', '.join(TIERS)}."),
    "tools_whitelist": ("--tools", "all", "Only these tools and actions."),
    "tools_blacklist": ("--deny-tools", "none", "Never these tools and actions."),
    "chats": ("--chats", "all", "Only these chats, like group:30001,private:20002."),
}


def _items(text: str) -> list[str]:
    if not (items := comma_separated(text)):  # an empty whitelist would allow everything
        raise InvalidInput("name at least one.")
    return items


def _expiry(text: str) -> str:
    if text.strip().lower() == _NEVER:
        return _NEVER
    return datetime.fromtimestamp(parse_moment(text, future=True)).astimezone().isoformat(timespec="seconds")


def scope_options(command: F) -> F:
    options = [
        *(
            click.option(flag, key, type=ParsedValue("a,b", _items), multiple=True, help=help)
            for key, (flag, _, help) in _LISTS.items()
        ),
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
    for key, (_, no_limit, _) in _LISTS.items():
        if items := list(dict.fromkeys(item for given in options[key] for item in given)):
            scope[key] = None if items == [no_limit] else items
    return cast(ClientScope, scope)


def with_sources_changed(
    sources: list[str] | None, every: list[str], added: tuple[str, ...], removed: tuple[str, ...]
) -> list[str] | None:
    for name in (*added, *removed):
        if name not in every:
            raise InvalidInput(f"No bot or upstream is named {name}.{suggestion(name, every)}")
    if sources is None and not removed:
        return None
    return [name for name in dict.fromkeys([*(every if sources is None else sources), *added]) if name not in removed]


def describe_scope(scope: ClientScope) -> str:
    sources, tiers, chats = scope.get("sources"), scope.get("tiers"), scope.get("chats")
    parts = ["all sources" if sources is None else f"sources {', '.join(sources)}" if sources else "no sources yet"]
    if tiers is not None and set(tiers) != set(TIERS):
        parts.append(f"tiers {', '.join(tiers) or 'none'}")
    if only := scope.get("tools_whitelist"):
        parts.append(f"only {', '.join(only)}")
    if never := scope.get("tools_blacklist"):
        parts.append(f"never {', '.join(never)}")
    if chats is not None:
        parts.append(f"chats {', '.join(chats) or 'none'}")
    if scope.get("confirm") == "token":
        parts.append("asks its own user")
    if scope.get("push_events"):
        parts.append("gets pushed events")
    if expires := scope.get("expires"):
        parts.append(f"until {datetime.fromisoformat(expires).astimezone():%Y-%m-%d %H:%M}")
    return "; ".join(parts)
