"""Finds in NapCat's own config how to reach each of its accounts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import json5

from doorward.api.messages import BotSetup, JsonObject
from doorward.errors import ConfigError, InvalidInput
from doorward.sources.bots.fields import as_object, as_text, objects
from doorward.sources.bots.transports.address import split_token
from doorward.words import joined, phrase

_LARGEST_FILE = 256 << 10
_FOLDERS = (".", "config", "napcat/config")
_EVERY_INTERFACE = ("", "0.0.0.0", "::", "[::]")
_LOOPBACK = ("127.0.0.1", "localhost")


def name_of(account: str) -> str:
    return f"qq{account}" if account else "napcat"


def read_napcat_config(path: Path) -> tuple[dict[str, BotSetup], list[str]]:
    """A set-up for each account by name, and what was skipped. Raises `InvalidInput` if no file can be read."""
    files = _account_files(path) if path.is_dir() else [path]
    found: dict[str, BotSetup] = {}
    skipped, unreadable = [], []
    for file in files:
        try:
            setup = next(_setups(_network(file)), None)
        except InvalidInput as error:
            unreadable.append(error.message)
            continue
        account = re.search(r"onebot11_([0-9]{1,20})", file.name)
        name = name_of(account[1] if account else "")
        if name in found:
            skipped.append(phrase("{file}: another file is for the same account.", file=file.name))
        elif setup is None:
            skipped.append(
                phrase(
                    "{file}: it enables no WebSocket or HTTP server, and no WebSocket client that dials this host "
                    "with a token. Enable a WebSocket server in NapCat.",
                    file=file.name,
                )
            )
        else:
            found[name] = setup
    if len(unreadable) == len(files):
        raise InvalidInput(joined(" ", unreadable))
    return found, skipped + unreadable


def _account_files(folder: Path) -> list[Path]:
    for pattern in "onebot11_*.json", "onebot11.json":  # the second is a template for accounts without a file
        for inner in _FOLDERS:
            files = list((folder / inner).glob(pattern))
            if files:
                return sorted(files, key=lambda file: (len(file.name), file.name))  # by account number
    raise InvalidInput(
        phrase(
            "{folder} holds no onebot11_ACCOUNT.json. Give NapCat's config folder, or that file.", folder=str(folder)
        )
    )


def _network(file: Path) -> JsonObject:
    try:
        if file.exists() and (not file.is_file() or file.stat().st_size > _LARGEST_FILE):
            raise InvalidInput(
                phrase("{file} is not a NapCat config: it is too large, or not a plain file.", file=str(file))
            )
        config = as_object(json5.loads(file.read_text(encoding="utf-8-sig"), allow_duplicate_keys=False))
    except OSError as error:
        raise InvalidInput(phrase("Cannot read {file}: {cause}.", file=str(file), cause=str(error.strerror))) from None
    except UnicodeDecodeError:
        raise InvalidInput(phrase("{file} is not UTF-8 text. Save it as UTF-8.", file=str(file))) from None
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("<string>:", "line ")
        raise InvalidInput(phrase("{file} is not valid JSON5: {cause}.", file=str(file), cause=cause)) from None
    if "network" in config:
        return as_object(config["network"])
    if config.keys().isdisjoint(("ws", "http", "reverseWs")):
        raise InvalidInput(
            phrase("{file} has no `network`, so it is not NapCat's onebot11_ACCOUNT.json.", file=str(file))
        )
    return _network_of_version_3(config)


def _network_of_version_3(config: JsonObject) -> JsonObject:
    """Up to version 3, NapCat had one link of each kind, and one token for all."""
    token, reverse = {"token": config.get("token")}, as_object(config.get("reverseWs"))
    urls = reverse["urls"] if isinstance(reverse.get("urls"), list) else []
    return {
        "websocketServers": [as_object(config.get("ws")) | token],
        "httpServers": [as_object(config.get("http")) | token],
        "websocketClients": [reverse | token | {"url": url} for url in urls],
    }


def _enabled(network: JsonObject, kind: str) -> list[JsonObject]:
    return [entry for entry in objects(network.get(kind)) if entry.get("enable") in (True, "true")]


def _setups(network: JsonObject) -> Iterator[BotSetup]:
    """Best first: those that carry events, and of these the ones that need no port of Doorward's."""
    plain_http = _enabled(network, "httpServers")
    yield from (_server(entry, "ws", 3001) for entry in _enabled(network, "websocketServers"))
    yield from (_server(entry, "ws", 3000) for entry in plain_http if entry.get("enableWebsocket") is True)
    yield from (_server(entry, "http", 3000) for entry in _enabled(network, "httpSseServers"))
    for entry in _enabled(network, "websocketClients"):
        with suppress(ValueError, ConfigError):
            url, token = split_token(as_text(entry.get("url")).strip())
            address, token = urlsplit(url), as_text(entry.get("token")) or token
            if address.scheme == "ws" and address.hostname in _LOOPBACK and address.port and token:
                yield {"listen": address.port, "token": token}
    yield from (_server(entry, "http", 3000) for entry in plain_http)


def _server(entry: JsonObject, scheme: str, usual_port: int) -> BotSetup:
    host = as_text(entry.get("host")).strip()
    if host in _EVERY_INTERFACE:
        host = "127.0.0.1"
    elif ":" in host:
        host = f"[{host.strip('[]')}]"
    port = str(entry.get("port", usual_port)).strip().removesuffix(".0")
    return {"url": f"{scheme}://{host}:{port}", "token": as_text(entry.get("token"))}
