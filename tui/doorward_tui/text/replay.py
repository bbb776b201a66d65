"""The words for what a replay of the record found."""

from doorward.api.messages import ReplayDifference, ReplayReason, ReplayReport
from doorward.words import _, ngettext
from doorward_tui.text.wording import sentences


def replay_summary(report: ReplayReport) -> str:
    if not report["calls"]:
        return _("There are no recorded calls to try it on.")
    changed = ngettext(
        "{changed:,} of {count:,} recorded call would have gone differently.",
        "{changed:,} of {count:,} recorded calls would have gone differently.",
        report["calls"],
    )
    said = [changed.format(changed=report["changed"], count=report["calls"])]
    if report["unjudged"]:
        said.append(_("{count:,} cannot be judged.").format(count=report["unjudged"]))
    return sentences(*said)


def replay_progress(report: ReplayReport) -> str:
    text = _("Replaying: {percent}%, {count:,} calls, {changed:,} different so far")
    return text.format(percent=int(report["progress"] * 100), count=report["calls"], changed=report["changed"])


def change_text(change: ReplayDifference | ReplayReason) -> str:
    """Such as "asked → runs"."""
    before = {"run": _("ran"), "ask": _("asked"), "refuse": _("refused")}
    after = {"run": _("runs"), "ask": _("asks"), "refuse": _("is refused"), "unknown": "?"}
    return f"{before[change['was']]} → {after[change['would']]}"
