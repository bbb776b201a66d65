"""Pending calls, and the operator's decisions on them."""

from doorward.api.messages import Approval, Card, GrantTerms
from doorward.control.parts import Desk
from doorward.control.views import cards_of


async def pending(desk: Desk) -> list[Card]:
    return cards_of(desk.parts)


async def approve(desk: Desk, id: str, grant: GrantTerms | None = None, skip_rows: list[int] | None = None) -> Approval:
    desk.authorise()
    return desk.parts.gate.decisions.approve(id, grant, skip_rows)


async def deny(desk: Desk, id: str, reason: str = "") -> None:
    desk.parts.gate.decisions.deny(id, reason)


async def revoke_grant(desk: Desk, id: str) -> None:
    desk.parts.gate.decisions.revoke_grant(id)


OPERATIONS = pending, approve, deny, revoke_grant
