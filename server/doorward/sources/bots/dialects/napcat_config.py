"""Finds in NapCat's own config how to reach each of its accounts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import json5

from doorward.api.messages import BotSetup, JsonObject
from doorward.errors import ConfigError, InvalidInput
from doorward.sources.bots.connection import split_token
from doorward.sources.bots.fields import as_object, as_text, objects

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
            skipped.append(f"{file.name}: another file is for the same account.")
        elif setup is None:
            skipped.append(
                f"{file.name}: it enables no WebSocket or HTTP server, and no WebSocket client that dials this host "
                "with a token. Enable a WebSocket server in NapCat."
            )
        else:
            found[name] = setup
    if len(unreadable) == len(files):
        raise InvalidInput(" ".join(unreadable))
    return found, skipped + unreadable


def _account_files(folder: Path) -> list[Path]:
    for pattern in "onebot11_*.json", "onebot11.json":  # the second is a template for accounts without a file
        for inner in _FOLDERS:
            if files := sorted((folder / inner).glob(pattern), key=lambda file: (len(file.name), file.name)):
                return files
    raise InvalidInput(f"{folder} holds no onebot11_ACCOUNT.json. Give NapCat's config folder, or that file.")


def _network(file: Path) -> JsonObject:
    try:
        if file.exists() and (not file.is_file() or file.stat().st_size > _LARGEST_FILE):
            raise InvalidInput(f"{file} is not a NapCat config: it is too large, or not a plain file.")
        config = as_object(json5.loads(file.read_text(encoding="utf-8-sig"), allow_duplicate_keys=False))
    except OSError as error:
        raise InvalidInput(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{file} is not valid JSON5: {str(error).replace('<string>:', 'line ')}.") from None
    if "network" in config:
        return as_object(config["network"])
    if config.keys().isdisjoint(("ws", "http", "reverseWs")):
        raise InvalidInput(f"{file} has no `network`, so it is not NapCat's onebot11_ACCOUNT.json.")
    # Up to version 3: one of each, and one token for all.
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
    host = "127.0.0.1" if host in _EVERY_INTERFACE else f"[{host.strip('[]')}]" if ":" in host else host
    port = str(entry.get("port", usual_port)).strip().removesuffix(".0")
    return {"url": f"{scheme}://{host}:{port}", "token": as_text(entry.get("token"))}
