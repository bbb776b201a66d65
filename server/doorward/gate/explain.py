"""Says what would become of a call, by asking the gate's own checks and plan."""

from typing import Literal

from doorward.api.messages import Explanation, JsonObject
from doorward.config.file import ConfigFile
from doorward.config.parse import key_name
from doorward.errors import Refusal
from doorward.gate.approval.confirmation import Plan
from doorward.gate.approval.grants import Grant
from doorward.gate.call import CONFIRM_TOKEN, Call, RefusedRow, Request
from doorward.gate.caller import Caller
from doorward.gate.gate import Gate
from doorward.gate.policy.access import ConfigKey, PolicyRefusal
from doorward.gate.policy.rules import Rule

Verdict = tuple[Literal["run", "ask", "refuse"], str, ConfigKey]


async def explain(gate: Gate, file: ConfigFile, client: str, tool: str, arguments: JsonObject) -> Explanation:
    request = Request(Caller(client, "explain"), tool, {k: v for k, v in arguments.items() if k != CONFIRM_TOKEN})
    error = None
    try:
        call = await gate.check(request)
        if call.is_plain_read:
            verdict, reason, key = _READ
        elif not call.parts and isinstance(first := call.rows[0], RefusedRow):
            raise Refusal(f"Every call of the batch is refused. The first: {first.refusal}", code="batch_failed")
        else:
            plan = gate.confirmation.plan(call)
            if plan.challenge and plan.challenge.reply:
                raise Refusal(plan.challenge.reply.body["message"], code=plan.challenge.reply.body["error"])
            verdict, reason, key = _read_plan(call, plan)
    except Refusal as refusal:
        verdict, reason, error = "refuse", refusal.message, refusal.code
        key = refusal.key if isinstance(refusal, PolicyRefusal) else ()
    return {
        "verdict": verdict,
        "reason": gate.redactor.text(reason),
        "error": error,
        "tier": request.operation.tier if request.operation else None,
        "source": request.source,
        "key": key_name(key) or None,
        "line": file.line_of(key) if key else None,
    }


_READ: Verdict = "run", "It is a read in the client's scope, which needs no confirmation.", ("server", "enabled")


def _read_plan(call: Call, plan: Plan) -> Verdict:
    if plan.flight or plan.outcomes:
        return "run", "The same call is running or has just finished, and this one would get its outcome.", ()
    if plan.challenge:
        if plan.challenge.state == "approved":
            return "run", f"The same call is approved (challenge {plan.challenge.id}) and would run once.", ()
        return "ask", f"It would join the pending challenge {plan.challenge.id}.", ()
    if plan.cover is not None:
        by = next(filter(None, plan.cover.values()), None)
        if isinstance(by, Rule):
            return "run", f"Rule {by.index + 1} allows it.", ("rules", by.index)
        return ("run", f"The live {by.name} covers it.", ()) if isinstance(by, Grant) else _READ
    if rule := next((each.rule for each in (call, *call.parts) if each.is_asked), None):
        return "ask", f"Rule {rule.index + 1} sends it to the operator.", ("rules", rule.index)
    if plan.doubts:
        return "ask", f"It may be a repeat: the same call was sent before, and {plan.doubts[0]}.", ()
    if call.tier == "exec":
        return "ask", "An exec call always waits for the operator.", ()
    who = "the operator's approval" if plan.needs_operator else "the client's own replay with its token"
    return (
        "ask",
        f"A {call.tier} call that no grant or rule covers waits for {who}.",
        ("clients", call.client, "confirm"),
    )
