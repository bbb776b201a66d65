"""Approvals given ahead, for one client, source, tool and target or folder."""

import secrets
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from doorward.api.messages import Grant, GrantTerms
from doorward.errors import InvalidInput
from doorward.gate.approval.folders import is_inside, plain_folder
from doorward.gate.call import CheckedCall
from doorward.gate.caller import Caller
from doorward.gate.policy.access import TIER_WORDS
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
    folder: str | None = None  # instead of a target
    any_tool: bool = False  # only with a folder
    used: int = 0

    @property
    def caller(self) -> Caller:
        return self.first_call.call.caller

    @property
    def source(self) -> str:
        return self.first_call.source.name

    @property
    def tool(self) -> str | None:
        return None if self.any_tool else self.first_call.action.operation.name

    @property
    def name(self) -> str:
        return f"grant:{self.id}"

    @property
    def scope(self) -> str:
        if self.tool is None:
            return phrase("every write on {source} inside {folder}", source=self.source, folder=self.folder or "")
        if self.folder is not None:
            return phrase("{tool} on {source} inside {folder}", tool=self.tool, source=self.source, folder=self.folder)
        if self.target is None:
            return phrase("{tool} on {source} for any target", tool=self.tool, source=self.source)
        return phrase("{tool} on {source} for {target}", tool=self.tool, source=self.source, target=self.target)

    def covers(self, call: CheckedCall, more_uses: int = 0) -> bool:
        return (
            (self.caller.name, self.source) == (call.client, call.source.name)
            and self.tool in (None, call.action.operation.name)
            and self.target in (None, call.action.target)
            and is_grantable(call)
            and self.is_live(more_uses)
            and self._holds_paths_of(call)
        )

    def _holds_paths_of(self, call: CheckedCall) -> bool:
        if self.folder is None:
            return True
        return call.action.targets_owner == self.first_call.action.targets_owner and is_inside(call.action, self.folder)

    def is_live(self, more_uses: int = 0) -> bool:
        return not self.deadline.passed and (self.most_uses is None or self.used + more_uses < self.most_uses)

    def message(self) -> Grant:
        return {
            "id": self.id,
            "client": self.caller.name,
            "source": self.source,
            "tool": self.tool,
            "target": self.target,
            "folder": self.folder,
            "expires_at": self.deadline.at,
            "uses_left": None if self.most_uses is None else self.most_uses - self.used,
            "used": self.used,
        }


# What approves each part of a call ahead, by position. None for a plain read.
Cover = dict[int, CompiledRule | LiveGrant | None]


def is_grantable(call: CheckedCall) -> bool:
    """What the record cannot show, a person must have seen."""
    return call.action.operation.tier == "write" and not (call.is_asked or call.call.has_secret or call.rows)


def check_terms(checked: CheckedCall, terms: GrantTerms) -> None:
    if checked.rows:
        raise InvalidInput(phrase("There is no grant for a batch. Approve it without one."))
    if checked.action.needs_operator or checked.call.has_secret:
        raise InvalidInput(phrase("There is no grant for a call that you have to see. Approve it without one."))
    if checked.is_asked:
        raise InvalidInput(phrase("There is no grant for a call that a rule asks about. Approve it without one."))
    if not is_grantable(checked):
        raise InvalidInput(
            phrase("There is no grant for a {tier} call. Approve it without one.", tier=TIER_WORDS[checked.tier])
        )
    if terms.get("folder") is not None:
        _check_folder(checked, terms)
    elif terms.get("any_tool"):
        raise InvalidInput(phrase("Only a grant for a folder can cover every tool."))
    elif checked.action.target is None and not terms.get("any_target"):
        raise InvalidInput(
            phrase("This call has no target, so a grant would cover any arguments. Ask for that explicitly.")
        )
    if not 0 < terms.get("seconds", GRANT_SECONDS) <= LONGEST_GRANT_SECONDS:
        raise InvalidInput(phrase("A grant lasts at most a day. For longer, write a rule."))
    uses = terms.get("uses")
    if uses is not None and uses < 1:
        raise InvalidInput(phrase("A grant needs at least one use; this call is the first."))


def _check_folder(checked: CheckedCall, terms: GrantTerms) -> None:
    if terms.get("any_target"):
        raise InvalidInput(phrase("A grant covers either a folder or any target."))
    if not checked.action.targets:
        raise InvalidInput(phrase("This call names no path, so a grant for a folder cannot cover it."))
    folder = plain_folder(terms.get("folder") or "")
    if folder is None:
        raise InvalidInput(
            phrase("Name one folder plainly, like /srv/site. It cannot be the root, a dot-folder or inside one.")
        )
    if not is_inside(checked.action, folder):
        raise InvalidInput(
            phrase(
                "This call has a path that is not plainly inside {folder}, is a dot-file or is in a dot-folder.",
                folder=folder,
            )
        )


class Grants:
    def __init__(self, changed: Callable[[], None]) -> None:
        self._grants: list[LiveGrant] = []
        self._changed = changed

    def live(self) -> list[LiveGrant]:
        return [grant for grant in self._grants if grant.is_live()]

    def add(self, call: CheckedCall, terms: GrantTerms) -> LiveGrant:
        """The terms have passed `check_terms`."""
        folder = plain_folder(terms.get("folder") or "")
        target = None if folder or terms.get("any_target") else call.action.target
        deadline = Deadline(terms.get("seconds", GRANT_SECONDS))
        any_tool = terms.get("any_tool", False)
        grant = LiveGrant(secrets.token_hex(3), call, target, deadline, terms.get("uses"), folder, any_tool)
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
