"""The daemon's state, as the operator's messages."""

import os
from typing import cast

from doorward import __version__
from doorward.api.messages import Card, ClientInfo, ClientScope, Permissions, Status
from doorward.control.components import Components
from doorward.gate.policy.access import has_expired
from doorward.turns import TimeSlice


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
        "secrets": config.server.secrets,
        "passphrase": daemon.passphrase.is_set,
        "problems": daemon.problems(),
    }


async def cards_of(daemon: Components) -> list[Card]:
    """Making a large card takes time, and many may be new at once."""
    cards = []
    time_slice = TimeSlice(daemon.operator_turns)
    for challenge in daemon.gate.challenges.pending():
        cards.append(daemon.gate.cards.show(challenge))
        await time_slice.pause_if_spent()
    return cards


def permissions_of(daemon: Components) -> Permissions:
    return {
        "clients": [_client(daemon, name) for name in daemon.settings.config.clients],
        "grants": [grant.message() for grant in daemon.gate.grants.live()],
        "rules": daemon.settings.values.get("rules", []),
    }


def _client(daemon: Components, name: str) -> ClientInfo:
    config, tokens = daemon.settings.config.clients[name], daemon.gate.identities.tokens.of(name)
    uses = [daemon.gate.identities.last_calls.get(name), *(token.last_used_at for token in tokens)]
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
