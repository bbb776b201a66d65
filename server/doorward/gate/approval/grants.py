"""Approvals given ahead, for one client, source, tool and target."""

import secrets
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from doorward.api.messages import Grant
from doorward.gate.call import CheckedCall
from doorward.gate.caller import Caller
from doorward.gate.policy.rules import CompiledRule
from doorward.times import Deadline
from doorward.words import phrase

GRANT_SECONDS = 300
LONGEST_GRANT_SECONDS = 86400


@dataclass(eq=False)
class LiveGrant:
    id: str
    first_call: CheckedCall
    target: str | None
    deadline: Deadline
    most_uses: int | None
    used: int = 0

    @property
    def caller(self) -> Caller:
        return self.first_call.call.caller

    @property
    def source(self) -> str:
        return self.first_call.source.name

    @property
    def tool(self) -> str:
        return self.first_call.action.operation.name

    @property
    def name(self) -> str:
        return f"grant:{self.id}"

    @property
    def scope(self) -> str:
        if self.target is None:
            return phrase("{tool} on {source} for any target", tool=self.tool, source=self.source)
        return phrase("{tool} on {source} for {target}", tool=self.tool, source=self.source, target=self.target)

    def covers(self, call: CheckedCall, more_uses: int = 0) -> bool:
        return (
            (self.caller.name, self.source, self.tool) == (call.client, call.source.name, call.action.operation.name)
            and self.target in (None, call.action.target)
            and is_grantable(call)
            and self.is_live(more_uses)
        )

    def is_live(self, more_uses: int = 0) -> bool:
        return not self.deadline.passed and (self.most_uses is None or self.used + more_uses < self.most_uses)

    def message(self) -> Grant:
        return {
            "id": self.id,
            "client": self.caller.name,
            "source": self.source,
            "tool": self.tool,
            "target": self.target,
            "expires_at": self.deadline.at,
            "uses_left": None if self.most_uses is None else self.most_uses - self.used,
            "used": self.used,
        }


Cover = dict[
    int, CompiledRule | LiveGrant | None
]  # what approves each part of a call ahead, by position; None for a plain read


def is_grantable(call: CheckedCall) -> bool:
    return call.action.operation.tier == "write" and not call.is_asked and not call.rows


class Grants:
    def __init__(self, changed: Callable[[], None]) -> None:
        self._grants: list[LiveGrant] = []
        self._changed = changed

    def live(self) -> list[LiveGrant]:
        return [grant for grant in self._grants if grant.is_live()]

    def add(self, call: CheckedCall, seconds: float, most_uses: int | None, *, any_target: bool) -> LiveGrant:
        target = None if any_target else call.action.target
        grant = LiveGrant(secrets.token_hex(3), call, target, Deadline(seconds), most_uses)
        self._grants.append(grant)
        return grant

    def find(self, call: CheckedCall, promised: Counter[LiveGrant]) -> LiveGrant | None:
        """`promised` counts the uses that earlier rows of the same batch will take."""
        return next((grant for grant in self._grants if grant.covers(call, promised[grant])), None)

    def is_in_force(self, name: str) -> bool:
        """Also when its uses are spent: those that it has approved still run."""
        return any(grant.name == name and not grant.deadline.passed for grant in self._grants)

    def use(self, grant: LiveGrant) -> None:
        grant.used += 1
        self._changed()

    def end(self, ended: Callable[[LiveGrant], bool]) -> list[LiveGrant]:
        removed = [grant for grant in self._grants if ended(grant)]
        if removed:
            self._grants = [grant for grant in self._grants if grant not in removed]
            self._changed()
        return removed
