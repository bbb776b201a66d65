"""Adding clients, changing their scopes, and issuing, rotating and revoking their tokens."""

import time
from datetime import datetime

from doorward.api.messages import ClientScope, IssuedToken, JsonObject
from doorward.config.file import Edit
from doorward.config.model import ClientConfig
from doorward.control.parts import Desk, Parts
from doorward.credentials import Token
from doorward.credentials.tokens import digest_of
from doorward.errors import DoorwardError, InvalidInput, KeyringError, NotFound, suggestion
from doorward.gate.policy.access import has_expired
from doorward.times import describe_duration, parse_moment


def client_named(parts: Parts, name: str) -> ClientConfig:
    clients = parts.settings.config.clients
    if name not in clients:
        raise NotFound(f"There is no client {name}.{suggestion(name, clients)}")
    return clients[name]


def _as_config(scope: ClientScope) -> JsonObject:
    values: JsonObject = dict(scope)
    if expires := scope.get("expires"):
        values["expires"] = datetime.fromtimestamp(round(parse_moment(expires, future=True))).astimezone()
    return values


async def add_client(desk: Desk, name: str, scope: ClientScope, keyring: bool = True) -> IssuedToken:
    desk.authorise()
    parts, values = desk.parts, _as_config(scope)
    if values.get("expires") and values["expires"].timestamp() <= time.time():
        raise InvalidInput("That expiry is in the past.")
    # The keyring goes first: it is the step most likely to fail, and then nothing has changed.
    token, secret = await _mint(parts, name, keyring)
    try:
        known = parts.settings.config.clients.get(name)
        if known is None:
            chosen = {key: value for key, value in values.items() if value is not None}
            edits = [Edit(("clients", name), {"sources": list(parts.settings.config.sources), **chosen})]
        elif parts.gate.identities.tokens.of(name) and not has_expired(known):
            raise InvalidInput(
                f"There is a client {name} already. For a new token, run `doorward client rotate {name}`."
            )
        else:  # revoked, expired or written by hand: it keeps the limits that it had, except those given anew
            lifted = ["revoked", "expires"] if has_expired(known) else ["revoked"]
            edits = _scope_edits(name, dict.fromkeys(lifted) | values)
        parts.settings.edit(edits, desk.authorise)
    except DoorwardError:
        parts.gate.identities.tokens.discard_copy(token)
        raise
    return _put_in_force(parts, token, secret, 0)


def _scope_edits(name: str, values: JsonObject) -> list[Edit]:
    return [Edit(("clients", name, key), value) for key, value in values.items()]


async def set_scope(desk: Desk, name: str, scope: ClientScope) -> None:
    if client_named(desk.parts, name).tools_whitelist and scope.get("tools_whitelist") == []:
        raise InvalidInput("An empty whitelist would open every tool. Keep one on it, or remove the whitelist itself.")
    desk.parts.settings.edit(_scope_edits(name, _as_config(scope)), desk.authorise)


async def rotate(desk: Desk, name: str, overlap_seconds: float = 0, keyring: bool = True) -> IssuedToken:
    desk.authorise()
    client_named(desk.parts, name)
    token, secret = await _mint(desk.parts, name, keyring)
    return _put_in_force(desk.parts, token, secret, max(0, overlap_seconds))


async def end_overlap(desk: Desk, name: str) -> None:
    client_named(desk.parts, name)
    for token in desk.parts.gate.end_tokens(lambda token: token.client == name and token.ends_at is not None):
        desk.parts.services.recorder.note(
            "token", f"The old token {token.fingerprint} of {name} was ended", client=name
        )


async def revoke(desk: Desk, name: str) -> None:
    client_named(desk.parts, name)
    fingerprints = [token.fingerprint for token in desk.parts.gate.identities.tokens.of(name)]
    try:
        desk.parts.settings.edit([Edit(("clients", name, "revoked"), True)], desk.authorise)
    finally:
        desk.parts.services.recorder.note(
            "token", f"{name} was revoked", client=name, details={"fingerprints": fingerprints}
        )


async def connection(desk: Desk, name: str) -> IssuedToken:
    parts, secret = desk.parts, ""
    client_named(parts, name)
    token = next(iter(parts.gate.identities.tokens.of(name)), None)
    if token is not None and token.in_keyring:
        desk.authorise()
        copy = await parts.keyring.get(parts.keyring.entry(token.keyring_name)) or ""
        if digest_of(copy) == token.sha256:
            secret = copy
            parts.services.recorder.note(
                "token", f"The token {token.fingerprint} of {name} was shown again", client=name
            )
    return {"name": name, "token": secret, "url": parts.port.reserve_url(), "in_keyring": bool(secret)}


async def _mint(parts: Parts, name: str, keep_copy: bool) -> tuple[Token, str]:
    token, secret = Token.mint(name)
    if keep_copy and parts.settings.config.server.secrets == "keyring":
        try:
            await parts.keyring.set(parts.keyring.entry(token.keyring_name), secret)
        except KeyringError as error:
            remedy = "No token was issued, and any old one still works. To go ahead without a copy, use --no-keyring."
            raise KeyringError(f"{error} {remedy}") from error
        token.in_keyring = True
    return token, secret


def _put_in_force(parts: Parts, token: Token, secret: str, overlap_seconds: float) -> IssuedToken:
    name, tokens = token.client, parts.gate.identities.tokens
    old = [each.fingerprint for each in tokens.of(name)]
    try:
        if client_named(parts, name).revoked:
            raise InvalidInput(f"{name} is revoked. To let it in again, run `doorward client add {name}`.")
        tokens.add(token, overlap_seconds)
    except DoorwardError:
        tokens.discard_copy(token)
        raise
    parts.gate.end_tokens(tokens.has_ended)
    ending = f"in {describe_duration(overlap_seconds)}" if overlap_seconds else "now"
    summary = f"{name} got the token {token.fingerprint}" + (f"; {', '.join(old)} ends {ending}" if old else "")
    parts.services.recorder.note(
        "token", summary, client=name, details={"fingerprint": token.fingerprint, "replaces": old}
    )
    parts.gate.changes.emit("permissions")
    return {"name": name, "token": secret, "url": parts.port.reserve_url(), "in_keyring": token.in_keyring}


OPERATIONS = add_client, set_scope, rotate, end_overlap, revoke, connection
