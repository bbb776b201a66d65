"""What the operator sees of a challenge: everything, unmasked, with whatever looks like a secret flagged."""

from doorward.api.messages import Card, CardRow
from doorward.gate.approval.challenges import Challenge
from doorward.gate.approval.grants import is_grantable
from doorward.gate.call import Call
from doorward.redaction import Redactor

_SECRET_WARNING = "It holds something that looks like a secret."


def card_of(challenge: Challenge, redactor: Redactor) -> Card:
    if challenge.card is None:
        challenge.card = _make_card(challenge, redactor)
    return {
        **challenge.card,
        "revision": challenge.revision,
        "waiting": challenge.waiters > 0,
        "expires_at": challenge.deadline.at,
    }


def _make_card(challenge: Challenge, redactor: Redactor) -> Card:
    call = challenge.call
    whole = _row(challenge, call, redactor)
    rows = [_row(challenge, part, redactor) for part in call.parts] if call.rows else []
    warnings = whole["warnings"]
    if refused := len(call.rows) - len(rows):
        warnings.append(f"{refused} more calls of this batch were refused and will not run.")
    if flagged := [str(number) for number, row in enumerate(rows, 1) if row["warnings"]]:
        warnings.append(f"See the warnings on row {', '.join(flagged)}.")
    if not challenge.needs_operator:
        warnings.append("This client asks its own user: the call runs without you unless you deny it first.")
    return {
        "id": challenge.id,
        "revision": 0,
        "client": call.client,
        "transport": call.request.caller.transport,
        "source": call.source.name,
        "tool": call.request.tool,
        "tier": call.tier,
        "arguments": call.request.arguments,
        "summary": whole["summary"],
        "target": call.action.target,
        "fields": whole["fields"],
        "warnings": warnings,
        "rows": rows,
        "waiting": False,
        "grantable": is_grantable(call),
        "created_at": challenge.created_at,
        "expires_at": 0,
    }


def _row(challenge: Challenge, call: Call, redactor: Redactor) -> CardRow:
    description = challenge.looked_up.get(call) or call.action.describe()
    fields = [field.copy() for field in description.fields]
    for field in fields:
        if spans := redactor.secret_spans(field["text"]):
            field["secrets"] = spans
    warnings = [*challenge.warnings.get(call, ()), *description.warnings]
    if any("secrets" in field for field in fields) or redactor.secret_spans(description.summary):
        warnings.append(_SECRET_WARNING)
    return {
        "source": call.source.name,
        "tool": call.request.tool,
        "tier": call.tier,
        "summary": description.summary,
        "fields": fields,
        "warnings": warnings,
    }
