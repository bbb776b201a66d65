"""Finds in NapCat's or SnowLuma's own config how to reach each of its accounts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import json5

from doorward.api.messages import BotSetup, JsonObject
from doorward.errors import InvalidInput, cause_of
from doorward.sources.bots.fields import as_object, as_text, objects
from doorward.words import joined, phrase

_LARGEST_FILE = 256 << 10
_FOLDERS = (".", "config", "napcat/config")
# The later ones are templates for accounts that have no file.
_PATTERNS = ("onebot11_*.json", "onebot_*.json", "onebot11.json", "onebot.json")
_EVERY_INTERFACE = ("", "0.0.0.0", "::", "[::]")
_SNOWLUMA_LISTS = {"wsServers": "websocketServers", "httpServers": "httpServers", "wsClients": "websocketClients"}


def name_of(account: str) -> str:
    return f"qq{account}" if account else "napcat"


def read_bot_configs(path: Path) -> tuple[dict[str, BotSetup], list[str]]:
    """A set-up for each account by name, and what was skipped. Raises `InvalidInput` if no file can be read."""
    files = _account_files(path) if path.is_dir() else [path]
    found: dict[str, BotSetup] = {}
    skipped: list[str] = []
    unreadable = []
    for file in files:
        try:
            network = _network(file)
        except InvalidInput as error:
            unreadable.append(error.message)
            continue
        setup = next(_setups(network), None)
        account = re.search(r"onebot(?:11)?_([0-9]{1,20})", file.name)
        name = name_of(account[1] if account else "")
        if name in found:
            skipped.append(phrase("{file}: another file is for the same account.", file=file.name))
        elif setup is None:
            skipped.append(_why_unusable(file, name, network))
        else:
            found[name] = setup
    if len(unreadable) == len(files):
        raise InvalidInput(joined(" ", unreadable))
    return found, skipped + unreadable


def _why_unusable(file: Path, name: str, network: JsonObject) -> str:
    """The port that a bot dials belongs to the framework that it serves, so it is never taken unasked."""
    for entry in _enabled(network, "websocketClients"):
        with suppress(ValueError):
            port = urlsplit(as_text(entry.get("url")).strip()).port
            if port:
                return phrase(
                    "{file}: its only link dials port {port}, which another program may own. Enable a WebSocket "
                    "server in the bot. If that link is meant for Doorward, run "
                    "`doorward bot add {name} --listen {port}`.",
                    file=file.name,
                    name=name,
                    port=port,
                )
    return phrase(
        "{file}: it enables no WebSocket or HTTP server. Enable a WebSocket server in the bot.", file=file.name
    )


def _account_files(folder: Path) -> list[Path]:
    for pattern in _PATTERNS:
        for inner in _FOLDERS:
            files = list((folder / inner).glob(pattern))
            if files:
                return sorted(files, key=lambda file: (len(file.name), file.name))  # by account number
    raise InvalidInput(
        phrase(
            "{folder} holds neither NapCat's onebot11_ACCOUNT.json nor SnowLuma's onebot_ACCOUNT.json. "
            "Give the bot's config folder, or that file.",
            folder=str(folder),
        )
    )


def _read_file(file: Path) -> JsonObject:
    try:
        if file.exists() and (not file.is_file() or file.stat().st_size > _LARGEST_FILE):
            raise InvalidInput(
                phrase("{file} is not a bot's config: it is too large, or not a plain file.", file=str(file))
            )
        return as_object(json5.loads(file.read_text(encoding="utf-8-sig"), allow_duplicate_keys=False))
    except OSError as error:
        raise InvalidInput(phrase("Cannot read {file}: {cause}.", file=str(file), cause=cause_of(error))) from None
    except UnicodeDecodeError:
        raise InvalidInput(phrase("{file} is not UTF-8 text. Save it as UTF-8.", file=str(file))) from None
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("<string>:", "line ")
        raise InvalidInput(phrase("{file} is not valid JSON5: {cause}.", file=str(file), cause=cause)) from None


def _network(file: Path) -> JsonObject:
    """Its links, in the form of NapCat's `network`."""
    config = _read_file(file)
    if "network" in config:
        return as_object(config["network"])
    if not config.keys().isdisjoint(("ws", "http", "reverseWs")):
        return _network_of_version_3(config)
    if file.name.startswith("onebot_") or not config.keys().isdisjoint(("networks", *_SNOWLUMA_LISTS)):
        return _network_of_snowluma(file, config)
    raise InvalidInput(
        phrase("{file} has no `network` or `networks`, so it is not NapCat's or SnowLuma's config.", file=str(file))
    )


def _network_of_version_3(config: JsonObject) -> JsonObject:
    """Up to version 3, NapCat had one link of each kind, and one token for all."""
    token, reverse = {"token": config.get("token")}, as_object(config.get("reverseWs"))
    urls = reverse["urls"] if isinstance(reverse.get("urls"), list) else []
    return {
        "websocketServers": [as_object(config.get("ws")) | token],
        "httpServers": [as_object(config.get("http")) | token],
        "websocketClients": [reverse | token | {"url": url} for url in urls],
    }


def _network_of_snowluma(file: Path, own_config: JsonObject) -> JsonObject:
    """An account has the links of onebot.json too. One of its own replaces the one there with the same name."""
    shared_file = file.with_name("onebot.json")
    configs = [own_config]
    if shared_file != file and shared_file.exists():
        configs.insert(0, _read_file(shared_file))
    network = {}
    for kind, napcat_kind in _SNOWLUMA_LISTS.items():
        by_name: dict[object, JsonObject] = {}
        for config in configs:
            for entry in objects(as_object(config.get("networks")).get(kind)) + objects(config.get(kind)):
                is_usable = entry.get("enabled") is not False and as_text(entry.get("role")).lower() != "event"
                name = as_text(entry.get("name")).strip() or len(by_name)
                by_name[name] = entry | {"enable": is_usable, "token": entry.get("accessToken")}
        network[napcat_kind] = list(by_name.values())
    return network


def _enabled(network: JsonObject, kind: str) -> list[JsonObject]:
    return [entry for entry in objects(network.get(kind)) if entry.get("enable") in (True, "true")]


def _setups(network: JsonObject) -> Iterator[BotSetup]:
    """Best first: those that carry events."""
    plain_http = _enabled(network, "httpServers")
    yield from (_server(entry, "ws", 3001) for entry in _enabled(network, "websocketServers"))
    yield from (_server(entry, "ws", 3000) for entry in plain_http if entry.get("enableWebsocket") is True)
    yield from (_server(entry, "http", 3000) for entry in _enabled(network, "httpSseServers"))
    yield from (_server(entry, "http", 3000) for entry in plain_http)


def _server(entry: JsonObject, scheme: str, usual_port: int) -> BotSetup:
    host = as_text(entry.get("host")).strip()
    if host in _EVERY_INTERFACE:
        host = "127.0.0.1"
    elif ":" in host:
        host = f"[{host.strip('[]')}]"
    port = str(entry.get("port", usual_port)).strip().removesuffix(".0")
    url = f"{scheme}://{host}:{port}/{as_text(entry.get('path')).strip().strip('/')}".removesuffix("/")
    return {"url": url, "token": as_text(entry.get("token"))}
