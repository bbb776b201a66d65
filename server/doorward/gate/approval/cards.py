"""What the operator sees of a challenge: everything, unmasked, with whatever looks like a secret flagged."""

import time
from dataclasses import dataclass
from functools import partial

from doorward.api.messages import Card, CardRow
from doorward.gate.approval.allow_rules import AllowRules
from doorward.gate.approval.challenge import LiveChallenge
from doorward.gate.approval.folders import smallest_folder
from doorward.gate.approval.grants import is_grantable
from doorward.gate.approval.pending import EarlierRun
from doorward.gate.approval.repeats import Repeats
from doorward.gate.call import CheckedCall
from doorward.gate.source import Description
from doorward.redaction import SECRETS_ONLY, Redactor
from doorward.words import phrase, plural_phrase

FRESH_SECONDS = 30  # a card that is shown later than this after its last review gets another


@dataclass
class Cards:
    redactor: Redactor
    repeats: Repeats
    allow_rules: AllowRules

    async def describe(self, part: CheckedCall, description: Description) -> CardRow:
        """The slow share of a card: a long text is searched for secrets off the event loop."""
        fields = [field.copy() for field in description.fields]
        has_secret = bool(await self.redactor.secret_spans_async(part.client, description.summary))
        style = SECRETS_ONLY._replace(known=description.secrets)
        for field in fields:
            text = field["text"]
            found = await self.redactor.run(part.client, text, partial(self.redactor.find, text, style))
            spans = [(start, end) for start, end, _ in found]
            if spans:
                field["text"] = str(field["text"])  # no longer a phrase: a translation would move the spans
                field["secrets"] = spans
                has_secret = True
        warnings = [*self._context_warnings(part), *description.warnings]
        if has_secret:
            warnings.append(phrase("It holds something that looks like a secret."))
        return {
            "source": part.source.name,
            "tool": part.call.tool,
            "tier": part.tier,
            "summary": description.summary,
            "fields": fields,
            "warnings": warnings,
        }

    def show(self, challenge: LiveChallenge) -> Card:
        """The card as it now stands. An approval without a revision is taken to be of the last one shown."""
        challenge.shown_revision = challenge.revision
        return self.current(challenge)

    def current(self, challenge: LiveChallenge) -> Card:
        """For a reader whose approvals always name their revision."""
        checked, pending = challenge.checked, challenge.pending
        has_facts = any(part.facts is not None for part in pending.parts.values())
        if has_facts and time.monotonic() - challenge.reviewed_at > FRESH_SECONDS:
            challenge.is_review_due = True
        rows = [_row(challenge, position) for position in pending.open_parts]
        if checked.rows:
            summary, fields, warnings = checked.action.summary, [], _batch_warnings(challenge, rows)
        else:
            only = rows.pop()
            summary, fields, warnings = only["summary"], only["fields"], only["warnings"]
        warnings += self.allow_rules.reasons_for_asking(checked)
        if pending.caller_doubt == "left":
            warnings.append(phrase("Its client left without an answer, and may take the call for cancelled or failed."))
        elif pending.caller_doubt == "silent_cancel":
            warnings.append(phrase("Its user may have cancelled it: this app does not report a cancel."))
        if challenge.has_secret and pending.needs_operator:
            warnings.append(phrase("It holds a secret, so it is kept in memory only: a restart drops it."))
        elif challenge.saving is not None and not challenge.is_stored:
            warnings.append(phrase("It could not be saved, so it is kept in memory only: a restart drops it."))
        if not pending.needs_operator:
            warnings.append(
                phrase("This client asks its own user: the call runs without you unless you deny it first.")
            )
        return {
            "id": pending.id,
            "revision": challenge.revision,
            "client": challenge.client,
            "transport": pending.caller.transport,
            "source": checked.source.name,
            "tool": pending.tool,
            "tier": checked.tier,
            "arguments": pending.arguments,
            "summary": summary,
            "target": checked.action.target,
            "fields": fields,
            "warnings": warnings,
            "rows": rows,
            "recent_reads": challenge.recent_reads,
            "call_id": challenge.call.record_id,
            "approved_by": pending.approval.decided_by if pending.approval else None,
            "waiting": _is_client_waiting(challenge),
            "needs_caller": pending.needs_caller,
            "grantable": is_grantable(checked),
            "folder": smallest_folder(checked.action) if is_grantable(checked) else None,
            "created_at": pending.created_at,
            "expires_at": challenge.deadline.at,
        }

    def _context_warnings(self, part: CheckedCall) -> list[str]:
        warnings: list[str] = []
        ran_at = self.repeats.last_ran_at(part)
        if ran_at and not self.repeats.doubt(part):
            clock = time.strftime("%H:%M:%S", time.localtime(ran_at))
            warnings.append(phrase("The same call just ran, at {time}.", time=clock))
        return warnings


def repeat_warning(earlier: EarlierRun) -> str:
    match earlier.cause:
        case "unknown":
            cause = phrase("its outcome is unknown")
        case "unanswered":
            cause = phrase("it ran, but the client never got the answer")
        case "crashed":
            cause = phrase("the daemon crashed soon after, perhaps before it answered")
        case "ran":
            cause = phrase("it ran while this one waited")
        case "unrecorded":
            return phrase("Possible repeat: the record was replaced or unreadable, so this call may have been sent.")
    return phrase("Possible repeat: the same call was sent before, and {cause}.", cause=cause)


def _is_client_waiting(challenge: LiveChallenge) -> bool | None:
    if challenge.waiters and challenge.pending.caller_doubt == "silent_cancel":
        return None
    return challenge.waiters > 0


def _row(challenge: LiveChallenge, position: int) -> CardRow:
    row = challenge.described[position]
    part = challenge.pending.parts[position]
    warnings = [*challenge.changes.get(position, ()), *row["warnings"]]
    if part.earlier_run is not None:
        warnings.insert(0, repeat_warning(part.earlier_run))
    return {**row, "warnings": warnings}


def _batch_warnings(challenge: LiveChallenge, rows: list[CardRow]) -> list[str]:
    warnings: list[str] = []
    parts = challenge.pending.parts.values()
    done = sum(not part.is_open and not part.is_unticked for part in parts)
    if done:
        warnings.append(
            plural_phrase(
                "{count} call of this batch has already run.", "{count} calls of this batch have already run.", done
            )
        )
    refused = len(challenge.checked.rows) - len(rows) - done
    if refused:
        warnings.append(
            plural_phrase(
                "{count} more call of this batch was refused and will not run.",
                "{count} more calls of this batch were refused and will not run.",
                refused,
            )
        )
    flagged = [str(number) for number, row in enumerate(rows, 1) if row["warnings"]]
    if flagged:
        warnings.append(phrase("See the warnings on row {numbers}.", numbers=", ".join(flagged)))
    return warnings
