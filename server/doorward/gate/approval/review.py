"""Checks a queued call again, since the config, the source and the world can change while it waits."""

from dataclasses import dataclass

from doorward.errors import Refusal
from doorward.gate.approval.challenge import LiveChallenge
from doorward.gate.call import CheckedCall, RefusedRow
from doorward.gate.checks import Checker


@dataclass
class Reviewer:
    checker: Checker

    async def check_again(self, challenge: LiveChallenge) -> None:
        """Raises `Refusal` if it may not run."""
        checked = await self.checker.check(challenge.call)
        pending = challenge.pending
        if checked.key != pending.key:
            raise tool_changed()
        # Only the rows that were on the card can run, and only as they were on the card.
        for position, row in enumerate(checked.rows):
            if isinstance(row, CheckedCall) and position not in pending.parts:
                checked.rows[position] = challenge.checked.rows[position]
            elif isinstance(row, CheckedCall) and row.key != pending.parts[position].key:
                checked.rows[position] = RefusedRow(row.call, tool_changed())
        challenge.checked = checked


def tool_changed() -> Refusal:
    return Refusal("The tool was withdrawn or changed. Nothing ran.", code="tool_changed")
