"""The daemon's state, as the operator's messages."""

import os
from typing import cast

from doorward import __version__
from doorward.api.messages import Card, ClientInfo, ClientScope, Permissions, Status
from doorward.control.parts import Parts
from doorward.gate.approval.cards import card_of
from doorward.gate.policy.access import has_expired


def status_of(parts: Parts) -> Status:
    config = parts.gate.policy.config
    return {
        "running": not parts.temporary,
        "pid": os.getpid(),
        "version": __version__,
        "url": parts.port.url,
        "enabled": config.server.enabled,
        "read_only": config.policy.read_only,
        "allow_dangerous": config.policy.allow_dangerous,
        "pending": len(parts.gate.challenges.pending()),
        "unlocks": {key: deadline.at for key, deadline in parts.settings.unlocks.items()},
        "sources": parts.source_manager.statuses(),
        "clients": sum(not client.revoked for client in config.clients.values()),
        "secrets": config.server.secrets,
        "passphrase": parts.passphrase.is_set,
        "problems": parts.problems(),
    }


def cards_of(parts: Parts) -> list[Card]:
    return [card_of(challenge, parts.gate.redactor) for challenge in parts.gate.challenges.pending()]


def permissions_of(parts: Parts) -> Permissions:
    return {
        "clients": [_client(parts, name) for name in parts.settings.config.clients],
        "grants": [grant.message() for grant in parts.gate.grants.live()],
        "rules": parts.settings.values.get("rules", []),
    }


def _client(parts: Parts, name: str) -> ClientInfo:
    config, tokens = parts.settings.config.clients[name], parts.gate.identities.tokens.of(name)
    uses = [parts.gate.identities.last_calls.get(name), *(token.last_used_at for token in tokens)]
    return {
        "name": name,
        "last_used_at": max(filter(None, uses), default=None),
        "state": "revoked" if config.revoked else "expired" if has_expired(config) else "active",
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
