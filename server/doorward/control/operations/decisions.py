"""Pending calls, and the operator's decisions on them."""

from doorward.api.messages import Approval, Card, GrantTerms
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.registry import operation
from doorward.control.views import cards_of
from doorward.gate.approval.cards import FRESH_SECONDS
from doorward.gate.approval.decisions import Decider

_REVIEW_SECONDS = 1


@operation(Needs.NOTHING)
async def pending(daemon: Components, actor: Actor) -> list[Card]:
    gate = daemon.gate
    await gate.reviewer.refresh(gate.challenges.listed(), older_than=FRESH_SECONDS, seconds=_REVIEW_SECONDS)
    return cards_of(daemon)


@operation(Needs.PASSPHRASE)
async def approve(
    daemon: Components,
    actor: Actor,
    id: str,
    grant: GrantTerms | None = None,
    skip_rows: list[int] | None = None,
    revision: int | None = None,
) -> Approval:
    return await daemon.gate.decisions.approve(id, grant, skip_rows, revision=revision, by=_decider(actor))


@operation(Needs.NOTHING)
async def deny(daemon: Components, actor: Actor, id: str, reason: str = "") -> None:
    daemon.gate.decisions.deny(id, reason, by=_decider(actor))


@operation(Needs.NOTHING)
async def revoke_grant(daemon: Components, actor: Actor, id: str) -> None:
    daemon.gate.decisions.revoke_grant(id)


def _decider(actor: Actor) -> Decider:
    return Decider(actor.name, actor.place or None)
