"""The daemon's state, as the operator's messages."""

import os
from typing import Literal, cast

from doorward import __version__
from doorward.api.messages import Card, ClientInfo, ClientScope, Permissions, Status
from doorward.config.model import ClientConfig
from doorward.control.components import Components
from doorward.gate.policy.access import has_expired


def status_of(daemon: Components) -> Status:
    config = daemon.gate.policy.config
    return {
        "running": not daemon.temporary,
        "pid": os.getpid(),
        "version": __version__,
        "url": daemon.port.url,
        "enabled": config.server.enabled,
        "read_only": config.policy.read_only,
        "allow_dangerous": config.policy.allow_dangerous,
        "pending": len(daemon.gate.challenges.pending()),
        "unlocks": {key: deadline.at for key, deadline in daemon.settings.unlocks.items()},
        "sources": daemon.source_manager.statuses(),
        "clients": sum(not client.revoked for client in config.clients.values()),
        "operators": len(config.operators),
        "secrets": config.server.secrets,
        "passphrase": daemon.passphrase.is_set,
        "problems": daemon.problems(),
    }


def cards_of(daemon: Components) -> list[Card]:
    return [daemon.gate.cards.show(challenge) for challenge in daemon.gate.challenges.listed()]


def permissions_of(daemon: Components) -> Permissions:
    return {
        "clients": [_client(daemon, name) for name in daemon.settings.config.clients],
        "grants": [grant.message() for grant in daemon.gate.grants.live()],
        "rules": daemon.settings.values.get("rules", []),
        "limits": daemon.gate.allow_rules.limit_use(),
    }


def _state_of(client: ClientConfig) -> Literal["active", "expired", "revoked"]:
    if client.revoked:
        return "revoked"
    if has_expired(client):
        return "expired"
    return "active"


def _client(daemon: Components, name: str) -> ClientInfo:
    config, tokens = daemon.settings.config.clients[name], daemon.gate.identities.tokens.of(name)
    uses = [daemon.gate.identities.last_calls.get(name), *(token.last_used_at for token in tokens)]
    return {
        "name": name,
        "last_used_at": max(filter(None, uses), default=None),
        "state": _state_of(config),
        "scope": cast(ClientScope, config.model_dump(mode="json", include=set(ClientScope.__annotations__))),
        "tokens": [
            {
                "fingerprint": token.fingerprint,
                "created_at": token.created_at,
                "last_used_at": token.last_used_at,
                "ends_at": token.ends_at,
            }
            for token in tokens
        ],
        "in_keyring": bool(tokens) and tokens[0].in_keyring,
    }
