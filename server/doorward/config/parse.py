"""Turns the values of config.toml into a `Config`, or names each fault by key. A fault never quotes a value."""

import re
import types
from collections.abc import Iterable, Iterator
from typing import Any, get_args, get_origin
from urllib.parse import urlsplit

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from doorward.api.messages import JsonObject
from doorward.config.model import BUILTIN_SOURCE, OPERATOR, Config, Section, is_one_id
from doorward.errors import ConfigError, suggestion
from doorward.words import Phrase, joined, phrase

_MOST_FAULTS = 10
_SECRET_KEYS = {"token": 0, "webhook": 0, "env": 1, "headers": 1, "webhook_headers": 1}  # and the depth below each


def parse_config(values: JsonObject) -> Config:
    try:
        config = Config.model_validate(values)
    except ValidationError as error:
        raise faulty(map(_name_fault, error.errors())) from None
    faults = [*_source_faults(config), *_reference_faults(config), *_operator_faults(config)]
    if faults:
        raise faulty(faults)
    return config


def faulty(faults: Iterable[str]) -> ConfigError:
    return ConfigError(joined("\n  ", list(dict.fromkeys(faults))[:_MOST_FAULTS]))


def key_name(path: tuple[int | str, ...]) -> str:
    """`rules[2].tool`: list items count from 1, as a person counts them."""
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")


def _name_fault(error: ErrorDetails) -> Phrase:
    path = error["loc"]
    key = key_name(path)
    # Where a value has several forms, pydantic reports a fault for each. They all get one message.
    if path[0] == "rules" and len(path) > 4:
        condition = key_name(path[:4])
        return phrase(
            "{key}: write a value, a list of values, {{ glob = }}, {{ regex = }} or {{ min =, max = }}.", key=condition
        )
    secret = _secret_around(path)
    if secret:
        return phrase("{key}: write a string, {{ env = }}, {{ file = }} or {{ keyring = }}.", key=key_name(secret))
    if error["type"] == "extra_forbidden":
        hint = suggestion(str(path[-1]), _keys_at(path[:-1])) or _home_of(path)
        return phrase("{key}: unknown key.{hint}", key=key, hint=hint)
    if path[-1] == "[key]" and len(path) == 3:
        return phrase(
            "{key}: a name has up to 32 letters, digits, _ or -, and starts with a letter or digit.",
            key=key_name(path[:-1]),
        )
    if error["type"] == "tuple_type":
        return phrase("{key}: should be a list.", key=key)
    if error["type"] in ("model_type", "dict_type"):
        return phrase("{key}: should be a table.", key=key)
    if error["type"] == "value_error":
        return phrase("{key}: {cause}.", key=key, cause=error["ctx"]["error"].args[0])
    return phrase("{key}: {cause}.", key=key, cause=_value_fault(error))


def _value_fault(error: ErrorDetails) -> str:
    """Pydantic's own words are English only, so the usual faults are worded here."""
    limits = error.get("ctx", {})
    match error["type"]:
        case "missing":
            return phrase("Field required")
        case "int_type" | "int_parsing" | "int_from_float":
            return phrase("should be a valid integer")
        case "float_type" | "float_parsing":
            return phrase("should be a valid number")
        case "bool_type" | "bool_parsing":
            return phrase("should be a valid boolean")
        case "string_type":
            return phrase("should be a valid string")
        case "literal_error":
            return phrase("should be {choices}", choices=joined(" or ", limits["expected"].split(" or ")))
        case "greater_than":
            return phrase("should be greater than {limit:g}", limit=limits["gt"])
        case "greater_than_equal":
            return phrase("should be greater than or equal to {limit:.10g}", limit=limits["ge"])
        case "less_than_equal":
            return phrase("should be less than or equal to {limit:.10g}", limit=limits["le"])
    return error["msg"].removeprefix("Input ")


def _secret_around(path: tuple[int | str, ...]) -> tuple[int | str, ...] | None:
    """The path of the secret that this path leads into, if it does."""
    table_depth = 1 if path[0] == "alerts" else 2  # [alerts], or [bots.NAME]
    if len(path) <= table_depth or path[table_depth] not in _SECRET_KEYS:
        return None
    depth = table_depth + 1 + _SECRET_KEYS[str(path[table_depth])]
    return path[:depth] if len(path) > depth else None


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
            return phrase(" It belongs under [{table}].", table=".".join(home))
    return ""


def _source_faults(config: Config) -> Iterator[str]:
    for name, bot in config.bots.items():
        if (bot.url is None) == (bot.listen is None):
            yield phrase("bots.{name}: give either `url` or `listen`.", name=name)
        elif bot.url is None and not bot.token:
            yield phrase("bots.{name}.token: a bot that dials in needs a token.", name=name)
        elif bot.url is not None and not _is_url(bot.url, "ws", "wss", "http", "https"):
            yield phrase(
                "bots.{name}.url: write an address like ws://127.0.0.1:3001 or http://127.0.0.1:3000.", name=name
            )
    for name, upstream in config.upstreams.items():
        if bool(upstream.command) == bool(upstream.url):
            yield phrase("upstreams.{name}: give either `command` or `url`.", name=name)
        elif upstream.url and not _is_url(upstream.url, "http", "https"):
            yield phrase("upstreams.{name}.url: write an address like http://127.0.0.1:8000/mcp.", name=name)
        if upstream.oauth_client_id and not upstream.oauth_issuer:
            yield phrase("upstreams.{name}: `oauth_client_id` needs the `oauth_issuer` that knows it.", name=name)
        if name in config.bots:
            yield phrase("upstreams.{name}: a bot has the same name.", name=name)


def _is_url(text: str, *schemes: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in schemes and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _operator_faults(config: Config) -> Iterator[str]:
    owners: dict[tuple[str, str], str] = {}
    for name, operator in config.operators.items():
        if not operator.tiers or not set(operator.tiers) <= {"write", "dangerous"}:
            yield phrase("operators.{name}.tiers: a phone can decide `write` and `dangerous` calls only.", name=name)
        if operator.ntfy is not None and operator.bot is None and operator.user_id is None:
            if not _is_ntfy_server(operator.ntfy):
                yield phrase(
                    "operators.{name}.ntfy: write only the server, like https://ntfy.sh. Doorward makes the topics.",
                    name=name,
                )
        elif operator.ntfy is not None or operator.bot is None or operator.user_id is None:
            yield phrase("operators.{name}: give either `bot` and `user_id`, or `ntfy`.", name=name)
        elif operator.token is not None:
            yield phrase("operators.{name}.token: only `ntfy` takes a token.", name=name)
        elif operator.bot not in config.bots:
            hint = suggestion(operator.bot, config.bots)
            yield phrase("operators.{name}.bot: no bot is named {bot}.{hint}", name=name, bot=operator.bot, hint=hint)
        elif not _is_account(operator.user_id, config.bots[operator.bot].protocol):
            yield phrase("operators.{name}.user_id: write one account, like 20001.", name=name)
        elif owners.setdefault((operator.bot, operator.user_id), name) != name:
            other = owners[operator.bot, operator.user_id]
            yield phrase("operators.{name}: {other} has the same account.", name=name, other=other)


def _is_ntfy_server(text: str) -> bool:
    if not _is_url(text, "http", "https"):
        return False
    parts = urlsplit(text)
    return parts.path in ("", "/") and not (parts.query or parts.fragment or "@" in parts.netloc)


def _is_account(typed: str, protocol: int) -> bool:
    """Written as the bot writes it, or the operator's chat would go by another name and stay open to clients."""
    if protocol == 11:
        return re.fullmatch("[1-9][0-9]{0,18}", typed) is not None
    return is_one_id(typed)


def _reference_faults(config: Config) -> Iterator[str]:
    if BUILTIN_SOURCE in config.sources:
        yield phrase("{name} names the built-in tools; give that source another name.", name=BUILTIN_SOURCE)
    if OPERATOR in config.clients:
        yield phrase("clients.{name}: that name is the console's; choose another.", name=OPERATOR)
    for name, client in config.clients.items():
        for source in client.sources or ():
            if source not in config.sources:
                hint = suggestion(source, config.sources)
                yield phrase(
                    "clients.{name}.sources: there is no source {source}.{hint}", name=name, source=source, hint=hint
                )
    alerts = config.alerts
    if (alerts.bot is None) != (alerts.user_id is None):
        yield phrase("alerts: `bot` and `user_id` go together.")
    elif alerts.bot is not None and alerts.bot not in config.bots:
        yield phrase(
            "alerts.bot: no bot is named {name}.{hint}", name=alerts.bot, hint=suggestion(alerts.bot, config.bots)
        )
