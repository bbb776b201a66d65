"""Says what would become of a call, by asking the gate's own checks and plan."""

import asyncio
from typing import Literal, NamedTuple

from doorward.api.messages import Explanation, JsonObject
from doorward.config.file import ConfigFile
from doorward.config.parse import key_name
from doorward.errors import Refusal
from doorward.gate.approval.cards import repeat_warning
from doorward.gate.approval.grants import Cover, LiveGrant
from doorward.gate.call import CONFIRM_TOKEN, Call, CallState, CheckedCall, RefusedRow
from doorward.gate.caller import Caller
from doorward.gate.consent import AskFirst, CollectOutcome, JoinEarlier, RunCovered
from doorward.gate.gate import Gate
from doorward.gate.policy.access import TIER_WORDS, ConfigKey, PolicyRefusal
from doorward.gate.policy.rules import CompiledRule
from doorward.words import phrase


class Verdict(NamedTuple):
    what: Literal["run", "ask", "refuse"]
    reason: str
    key: ConfigKey = ()
    error: str | None = None


async def explain(gate: Gate, file: ConfigFile, client: str, tool: str, arguments: JsonObject) -> Explanation:
    arguments = {name: value for name, value in arguments.items() if name != CONFIRM_TOKEN}
    call = Call(Caller(client, "explain"), tool, arguments)
    try:
        verdict = _judge(gate, await gate.checker.check(call))
    except Refusal as refusal:
        key = refusal.key if isinstance(refusal, PolicyRefusal) else ()
        verdict = Verdict("refuse", refusal.message, key, refusal.code)
    line = None
    if verdict.key:
        line = await asyncio.to_thread(file.line_of, verdict.key)  # it may parse the whole file
    return {
        "verdict": verdict.what,
        "reason": gate.redactor.text(verdict.reason),
        "error": verdict.error,
        "tier": call.operation.tier if call.operation else None,
        "source": call.source,
        "key": key_name(verdict.key) or None,
        "line": line,
    }


def _judge(gate: Gate, checked: CheckedCall) -> Verdict:
    if checked.is_plain_read:
        return _plain_read()
    if not checked.parts and isinstance(checked.rows[0], RefusedRow):
        reason = phrase("Every call of the batch is refused. The first: {cause}", cause=checked.rows[0].refusal.message)
        return Verdict("refuse", reason, error="batch_failed")
    match gate.consent.plan(checked):
        case RunCovered(_, cover):
            return _covered(cover)
        case AskFirst(_, needs_operator):
            return _asked(gate, checked, needs_operator=needs_operator)
        case JoinEarlier(earlier):
            return _joined(gate, earlier)
        case CollectOutcome(outcome):
            reply = gate.outcomes.reply_of(outcome)
            if reply.body.get("error") == "denied":
                return Verdict("refuse", reply.body["message"], error="denied")
            return Verdict("run", phrase("The same call has just finished, and this one would get its outcome."))


def _plain_read() -> Verdict:
    return Verdict(
        "run", phrase("It is a read in the client's scope, which needs no confirmation."), ("server", "enabled")
    )


def _covered(cover: Cover) -> Verdict:
    by = next(filter(None, cover.values()), None)
    if isinstance(by, CompiledRule):
        return Verdict("run", phrase("Rule {number} allows it.", number=by.index + 1), ("rules", by.index))
    if isinstance(by, LiveGrant):
        return Verdict("run", phrase("The live {grant} covers it.", grant=by.name))
    return _plain_read()


def _joined(gate: Gate, earlier: Call) -> Verdict:
    challenge = gate.challenges.challenge_of(earlier)
    if challenge is not None and earlier.state is CallState.PENDING:
        return Verdict("ask", phrase("It would join the pending challenge {id}.", id=challenge.id))
    if challenge is not None and earlier.state is CallState.APPROVED:
        return Verdict("run", phrase("The same call is approved (challenge {id}) and would run once.", id=challenge.id))
    return Verdict("run", phrase("The same call is running, and this one would get its outcome."))


def _asked(gate: Gate, checked: CheckedCall, *, needs_operator: bool) -> Verdict:
    for each in checked, *checked.parts.values():
        if each.ruling.asking is not None:
            index = each.ruling.asking.index
            return Verdict("ask", phrase("Rule {number} sends it to the operator.", number=index + 1), ("rules", index))
    for part in checked.parts.values():
        if part.action.needs_operator:
            return Verdict("ask", part.action.describe().warnings[0])
        earlier = gate.consent.repeats.doubt(part)
        if earlier is not None:
            return Verdict("ask", repeat_warning(earlier))
    reasons = gate.allow_rules.reasons_for_asking(checked)
    if reasons:
        return Verdict("ask", reasons[0])
    if checked.tier == "exec":
        return Verdict("ask", phrase("An exec call that no exact rule covers waits for the operator."))
    if needs_operator:
        reason = phrase(
            "A {tier} call that no grant or rule covers waits for the operator's approval.",
            tier=TIER_WORDS[checked.tier],
        )
    else:
        reason = phrase(
            "A {tier} call that no grant or rule covers waits for the client's own replay with its token.",
            tier=TIER_WORDS[checked.tier],
        )
    return Verdict("ask", reason, ("clients", checked.client, "confirm"))
