"""Turns the values of config.toml into a `Config`, or names each fault by key. A fault never quotes a value."""

import types
from collections.abc import Iterable, Iterator
from typing import Any, get_args, get_origin
from urllib.parse import urlsplit

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from doorward.api.messages import JsonObject
from doorward.config.model import BUILTIN_SOURCE, OPERATOR, Config, Section
from doorward.errors import ConfigError, suggestion
from doorward.words import joined

_MOST_FAULTS = 10
_SECRET_KEYS = {"token": 0, "webhook": 0, "env": 1, "headers": 1, "webhook_headers": 1}  # and the depth below each


def parse_config(values: JsonObject) -> Config:
    try:
        config = Config.model_validate(values)
    except ValidationError as error:
        raise faulty(list(map(_name_fault, error.errors()))) from None
    if faults := [*_source_faults(config), *_reference_faults(config)]:
        raise faulty(faults)
    return config


def faulty(faults: Iterable[str]) -> ConfigError:
    return ConfigError(joined("\n  ", list(dict.fromkeys(faults))[:_MOST_FAULTS]))


def key_name(path: tuple[int | str, ...]) -> str:
    """`rules[2].tool`: list items count from 1, as a person counts them."""
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")


def _name_fault(error: ErrorDetails) -> str:
    path = error["loc"]
    if path[0] == "rules" and len(path) > 4:
        return f"{key_name(path[:4])}: write a value, a list of values, {{ glob = }} or {{ min =, max = }}."
    at = 1 if path[0] == "alerts" else 2
    if len(path) > at and (depth := _SECRET_KEYS.get(str(path[at]))) is not None and len(path) > at + 1 + depth:
        return f"{key_name(path[: at + 1 + depth])}: write a string, {{ env = }}, {{ file = }} or {{ keyring = }}."
    if error["type"] == "extra_forbidden":
        return f"{key_name(path)}: unknown key.{suggestion(str(path[-1]), _keys_at(path[:-1])) or _home_of(path)}"
    if path[-1] == "[key]" and len(path) == 3:
        return f"{key_name(path[:-1])}: a name has up to 32 letters, digits, _ or -, and starts with a letter or digit."
    plain = {"tuple_type": "should be a list", "model_type": "should be a table", "dict_type": "should be a table"}
    cause = plain.get(error["type"]) or error["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return f"{key_name(path)}: {cause}."


def _keys_at(path: tuple[int | str, ...]) -> list[str]:
    kind: Any = Config
    for part in path:
        if get_origin(kind) in (dict, tuple):
            kind = get_args(kind)[1 if get_origin(kind) is dict else 0]
        else:
            kind = kind.model_fields[part].annotation
    is_section = isinstance(kind, type) and not isinstance(kind, types.GenericAlias) and issubclass(kind, Section)
    return list(kind.model_fields) if is_section else []


def _home_of(path: tuple[int | str, ...]) -> str:
    """For a right key under the wrong heading."""
    for home in ("server",), ("policy",), ("bots", "NAME"), ("upstreams", "NAME"), ("clients", "NAME"):
        if path[-1] in _keys_at(home):
            return f" It belongs under [{'.'.join(home)}]."
    return ""


def _source_faults(config: Config) -> Iterator[str]:
    for name, bot in config.bots.items():
        if (bot.url is None) == (bot.listen is None):
            yield f"bots.{name}: give either `url` or `listen`."
        elif bot.url is None and not bot.token:
            yield f"bots.{name}.token: a bot that dials in needs a token."
        elif bot.url is not None and not _is_url(bot.url, "ws", "wss", "http", "https"):
            yield f"bots.{name}.url: write an address like ws://127.0.0.1:3001 or http://127.0.0.1:3000."
    for name, upstream in config.upstreams.items():
        if bool(upstream.command) == bool(upstream.url):
            yield f"upstreams.{name}: give either `command` or `url`."
        elif upstream.url and not _is_url(upstream.url, "http", "https"):
            yield f"upstreams.{name}.url: write an address like http://127.0.0.1:8000/mcp."
        if name in config.bots:
            yield f"upstreams.{name}: a bot has the same name."


def _is_url(text: str, *schemes: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in schemes and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _reference_faults(config: Config) -> Iterator[str]:
    if BUILTIN_SOURCE in config.sources:
        yield f"{BUILTIN_SOURCE} names the built-in tools; give that source another name."
    if OPERATOR in config.clients:
        yield f"clients.{OPERATOR}: that name is the console's; choose another."
    for name, client in config.clients.items():
        for source in client.sources or ():
            if source not in config.sources:
                yield f"clients.{name}.sources: there is no source {source}.{suggestion(source, config.sources)}"
    alerts = config.alerts
    if (alerts.bot is None) != (alerts.user_id is None):
        yield "alerts: `bot` and `user_id` go together."
    elif alerts.bot is not None and alerts.bot not in config.bots:
        yield f"alerts.bot: no bot is named {alerts.bot}.{suggestion(alerts.bot, config.bots)}"
