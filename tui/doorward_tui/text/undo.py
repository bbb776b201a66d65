"""What the command and the console both say of an undo."""

from doorward.api.messages import UndoPlan, UndoResult
from doorward.words import _, translate


def plan_heading(plan: UndoPlan) -> str:
    return _("Row {id}: {summary}").format(id=plan["id"], summary=translate(plan["summary"]))


def plan_verdict(plan: UndoPlan) -> str:
    if plan["undo"] is None:
        return _("Cannot be undone. {reason}").format(reason=translate(plan["refusal"] or ""))
    return _("To undo it: {summary}").format(summary=translate(plan["undo"]))


def result_text(result: UndoResult) -> str:
    if result["outcome"] == "ok":
        sentence = _("Undid row {id}: {message}")
    elif result["outcome"] == "unknown":
        sentence = _("Row {id} may have been undone. {message}")
    else:
        sentence = _("Row {id} was not undone. {message}")
    return sentence.format(id=result["id"], message=translate(result["message"]))
