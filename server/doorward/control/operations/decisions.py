"""Pending calls, and the operator's decisions on them."""

from doorward.api.messages import Approval, Card, GrantTerms
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.registry import operation
from doorward.control.views import cards_of


@operation(Needs.NOTHING)
async def pending(daemon: Components, actor: Actor) -> list[Card]:
    return cards_of(daemon)


@operation(Needs.PASSPHRASE)
async def approve(
    daemon: Components, actor: Actor, id: str, grant: GrantTerms | None = None, skip_rows: list[int] | None = None
) -> Approval:
    return daemon.gate.decisions.approve(id, grant, skip_rows)


@operation(Needs.NOTHING)
async def deny(daemon: Components, actor: Actor, id: str, reason: str = "") -> None:
    daemon.gate.decisions.deny(id, reason)


@operation(Needs.NOTHING)
async def revoke_grant(daemon: Components, actor: Actor, id: str) -> None:
    daemon.gate.decisions.revoke_grant(id)
