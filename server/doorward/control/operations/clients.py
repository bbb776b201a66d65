"""Adding clients, changing their scopes, and issuing, rotating and revoking their tokens."""

import time
from datetime import datetime

from doorward.api.messages import ClientScope, IssuedToken, JsonObject
from doorward.config.file import Edit
from doorward.config.model import ClientConfig
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.registry import operation
from doorward.credentials import Token
from doorward.credentials.tokens import digest_of
from doorward.errors import DoorwardError, InvalidInput, KeyringError, NotFound, suggestion
from doorward.gate.policy.access import has_expired
from doorward.times import describe_duration, parse_moment
from doorward.words import phrase


def client_named(daemon: Components, name: str) -> ClientConfig:
    clients = daemon.settings.config.clients
    if name not in clients:
        raise NotFound(
            phrase("There is no client {name}.{suggestion}", name=name, suggestion=suggestion(name, clients))
        )
    return clients[name]


def _as_config(scope: ClientScope) -> JsonObject:
    values: JsonObject = dict(scope)
    expires = scope.get("expires")
    if expires:
        values["expires"] = datetime.fromtimestamp(round(parse_moment(expires, future=True))).astimezone()
    return values


@operation(Needs.PASSPHRASE)
async def add_client(
    daemon: Components, actor: Actor, name: str, scope: ClientScope, keyring: bool = True
) -> IssuedToken:
    values = _as_config(scope)
    if values.get("expires") and values["expires"].timestamp() <= time.time():
        raise InvalidInput(phrase("That expiry is in the past."))
    # The keyring goes first: it is the step most likely to fail, and then nothing has changed.
    token, secret = await _mint(daemon, name, keyring)
    try:
        known = daemon.settings.config.clients.get(name)
        if known is None:
            chosen = {key: value for key, value in values.items() if value is not None}
            edits = [Edit(("clients", name), {"sources": list(daemon.settings.config.sources), **chosen})]
        elif daemon.gate.identities.tokens.of(name) and not has_expired(known):
            raise InvalidInput(
                phrase(
                    "There is a client {name} already. For a new token, run `doorward client rotate {name}`.", name=name
                )
            )
        else:  # revoked, expired or written by hand: it keeps the limits that it had, except those given anew
            lifted = ["revoked", "expires"] if has_expired(known) else ["revoked"]
            edits = _scope_edits(name, dict.fromkeys(lifted) | values)
        daemon.settings.edit(edits, actor.require_passphrase)
    except DoorwardError:
        daemon.gate.identities.tokens.discard_copy(token)
        raise
    return _put_in_force(daemon, token, secret, 0)


def _scope_edits(name: str, values: JsonObject) -> list[Edit]:
    return [Edit(("clients", name, key), value) for key, value in values.items()]


@operation(Needs.PASSPHRASE_TO_LOOSEN)
async def set_scope(daemon: Components, actor: Actor, name: str, scope: ClientScope) -> None:
    if client_named(daemon, name).tools_whitelist and scope.get("tools_whitelist") == []:
        raise InvalidInput(
            phrase("An empty whitelist would open every tool. Keep one on it, or remove the whitelist itself.")
        )
    daemon.settings.edit(_scope_edits(name, _as_config(scope)), actor.require_passphrase)


@operation(Needs.PASSPHRASE)
async def rotate(
    daemon: Components, actor: Actor, name: str, overlap_seconds: float = 0, keyring: bool = True
) -> IssuedToken:
    client_named(daemon, name)
    token, secret = await _mint(daemon, name, keyring)
    return _put_in_force(daemon, token, secret, max(0, overlap_seconds))


@operation(Needs.NOTHING)
async def end_overlap(daemon: Components, actor: Actor, name: str) -> None:
    client_named(daemon, name)
    for token in daemon.gate.end_tokens(lambda token: token.client == name and token.ends_at is not None):
        daemon.services.recorder.note(
            "token",
            phrase("The old token {fingerprint} of {name} was ended", fingerprint=token.fingerprint, name=name),
            client=name,
        )


@operation(Needs.NOTHING)
async def revoke(daemon: Components, actor: Actor, name: str) -> None:
    client_named(daemon, name)
    fingerprints = [token.fingerprint for token in daemon.gate.identities.tokens.of(name)]
    try:
        daemon.settings.edit([Edit(("clients", name, "revoked"), True)], actor.require_passphrase)
    finally:
        daemon.services.recorder.note(
            "token", phrase("{name} was revoked", name=name), client=name, details={"fingerprints": fingerprints}
        )


@operation(Needs.PASSPHRASE_TO_LOOSEN)
async def connection(daemon: Components, actor: Actor, name: str) -> IssuedToken:
    secret = ""
    client_named(daemon, name)
    token = next(iter(daemon.gate.identities.tokens.of(name)), None)
    if token is not None and token.in_keyring:
        actor.require_passphrase()  # showing a token lets its reader in, so it counts as a loosening
        copy = await daemon.keyring.get(daemon.keyring.entry(token.keyring_name)) or ""
        if digest_of(copy) == token.sha256:
            secret = copy
            daemon.services.recorder.note(
                "token",
                phrase("The token {fingerprint} of {name} was shown again", fingerprint=token.fingerprint, name=name),
                client=name,
            )
    return {"name": name, "token": secret, "url": daemon.port.reserve_url(), "in_keyring": bool(secret)}


async def _mint(daemon: Components, name: str, keep_copy: bool) -> tuple[Token, str]:
    token, secret = Token.mint(name)
    if keep_copy and daemon.settings.config.server.secrets == "keyring":
        try:
            await daemon.keyring.set(daemon.keyring.entry(token.keyring_name), secret)
        except KeyringError as error:
            message = phrase(
                "{cause} No token was issued, and any old one still works. To go ahead without a copy, use "
                "--no-keyring.",
                cause=error.message,
            )
            raise KeyringError(message) from error
        token.in_keyring = True
    return token, secret


def _describe_issue(token: Token, old_fingerprints: list[str], overlap_seconds: float) -> str:
    name, new, old = token.client, token.fingerprint, ", ".join(old_fingerprints)
    if not old:
        return phrase("{name} got a token with the fingerprint {new}", name=name, new=new)
    if not overlap_seconds:
        return phrase("{name} got a token with the fingerprint {new}; {old} ends now", name=name, new=new, old=old)
    overlap = describe_duration(overlap_seconds)
    return phrase(
        "{name} got a token with the fingerprint {new}; {old} ends in {time}", name=name, new=new, old=old, time=overlap
    )


def _put_in_force(daemon: Components, token: Token, secret: str, overlap_seconds: float) -> IssuedToken:
    name, tokens = token.client, daemon.gate.identities.tokens
    old = [each.fingerprint for each in tokens.of(name)]
    try:
        if client_named(daemon, name).revoked:
            raise InvalidInput(
                phrase("{name} is revoked. To let it in again, run `doorward client add {name}`.", name=name)
            )
        tokens.add(token, overlap_seconds)
    except DoorwardError:
        tokens.discard_copy(token)
        raise
    if not overlap_seconds:
        daemon.gate.void_calls_made_with_tokens(name)
    daemon.gate.end_tokens(tokens.has_ended)
    summary = _describe_issue(token, old, overlap_seconds)
    daemon.services.recorder.note(
        "token", summary, client=name, details={"fingerprint": token.fingerprint, "replaces": old}
    )
    daemon.gate.changes.emit("permissions")
    return {"name": name, "token": secret, "url": daemon.port.reserve_url(), "in_keyring": token.in_keyring}
