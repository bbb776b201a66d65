"""A report as lines of figures, for the command and the console alike. Each figure knows the rows that it counts."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple, cast

from doorward.api.messages import (
    ClientReport,
    HistoryQuery,
    Outcome,
    Ranking,
    RefusalCount,
    Report,
    ToolChanges,
    UnusedAccess,
)
from doorward.words import _, ngettext
from doorward_tui.text.terms import term
from doorward_tui.text.wording import chat_label, clock, duration_text, listed

_TOOLS_NAMED = 3


class Figure(NamedTuple):
    """Without a count it is a heading, or at a depth a remark."""

    label: str
    times: int | None = None
    query: HistoryQuery | None = None
    depth: int = 0
    note: str = ""


def seconds_text(seconds: float) -> str:
    if seconds < 1:
        return (
            _("{number:.2g} ms").format(number=seconds * 1000)
            if seconds < 0.1
            else _("{number:.0f} ms").format(number=seconds * 1000)
        )
    if seconds < 60:
        return _("{number:g} s").format(number=seconds)
    return duration_text(round(seconds / 60) * 60)


def client_figures(report: Report, client: ClientReport, most_targets: int) -> Iterator[Figure]:
    calls: HistoryQuery = {
        "kinds": ["call"],
        "client": client["client"],
        "since": report["since_at"],
        "until": report["until_at"],
    }
    outcomes = _counted({term(name): count for name, count in client["outcomes"].items()})
    yield Figure(_("Calls of {client}").format(client=client["client"]), client["calls"], calls, note=outcomes)
    changed: list[tuple[str, list[ToolChanges], HistoryQuery]] = [
        (_("Changed"), client["changes"], {**calls, "changes": True}),
        (_("Of those, ran unattended"), client["unattended"], {**calls, "unattended": True}),
    ]
    for title, changes, query in changed:
        if changes:
            yield Figure(title)
        for change in changes:
            yield from _change_figures(change, query, report["names"], most_targets)
    for title, targets in (_("Chats read"), client["chats_read"]), (_("Files read"), client["files_read"]):
        if targets["top"]:
            yield Figure(title)
            reads: HistoryQuery = {**calls, "tier": "read", "outcome": "ok"}
            yield from _target_figures(targets, reads, report["names"], most_targets, depth=0)
    if client["refused"] or client["only_counted"] or client["auth_failures"]:
        yield Figure(_("Not let through"))
        yield from (_refusal_figure(refusal, calls) for refusal in client["refused"])
        yield from _uncounted_figures(client, calls)
    decisions = client["decisions"]
    if decisions:
        yield Figure(_("Decisions"))
        label = _("median {median}, longest {longest}").format(
            median=seconds_text(decisions["median"]), longest=seconds_text(decisions["longest"])
        )
        yield Figure(label, decisions["count"], {**calls, "decided_by": "operator"})


def unused_lists(unused: UnusedAccess) -> dict[str, str]:
    """By label, what would be taken away and what would stay."""
    names, kept = unused["names"], unused["scope"]
    chats = [_("every other chat") if chat == "*" else chat_label(chat, names) for chat in unused["chats"]]
    lists = {
        _("Keeps sources"): kept.get("sources"),
        _("Keeps tools"): kept.get("tools_whitelist"),
        _("Keeps chats"): [chat_label(chat, names) for chat in kept.get("chats") or ()],
        _("Loses sources"): unused["sources"],
        _("Loses chats"): chats,
        _("Loses tools"): unused["tools"],
    }
    return {label: listed(items) for label, items in lists.items() if items}


def use_text(unused: UnusedAccess) -> str:
    about = {"name": unused["client"], "count": unused["calls"], "time": clock(unused["since_at"])}
    if not unused["calls"]:
        return _("{name} has used nothing since {time}.").format(name=about["name"], time=about["time"])
    return ngettext(
        "{name} made {count:,} call since {time}.", "{name} made {count:,} calls since {time}.", unused["calls"]
    ).format(name=about["name"], count=about["count"], time=about["time"])


def _counted(counts: Mapping[str, int]) -> str:
    return listed(f"{name} {count:,}" for name, count in counts.items())


def _change_figures(change: ToolChanges, query: HistoryQuery, names: dict[str, str], most: int) -> Iterator[Figure]:
    query = {**query, "source": change["source"], "tool": change["tool"]}
    notes = {name: count for name, count in change["deciders"].items() if name}
    if change["unknown"]:
        notes[_("outcome unknown")] = change["unknown"]
    label = _("{tool} on {source}").format(tool=change["tool"], source=change["source"])
    yield Figure(label, change["count"], query, note=_counted(notes))
    yield from _target_figures(change["targets"], query, names, most, depth=1)


def _target_figures(
    targets: Ranking, query: HistoryQuery, names: dict[str, str], most: int, depth: int
) -> Iterator[Figure]:
    shown = list(islice(targets["top"].items(), most))
    for target, count in shown:
        yield Figure(chat_label(target, names), count, {**query, "target": target}, depth)
    rest = targets["distinct"] - len(shown)
    if not targets["exact"]:
        label = _("and over {count:,} more, too many to count singly: those above may be too low").format(count=rest)
        yield Figure(label, None, query, depth + 1)
    elif rest:
        yield Figure(_("and {count:,} more").format(count=rest), None, query, depth + 1)


def _refusal_figure(refusal: RefusalCount, calls: HistoryQuery) -> Figure:
    query: HistoryQuery = {**calls, "outcome": cast(Outcome, refusal["outcome"])}
    label = term(refusal["outcome"])
    if refusal["error"]:
        query["error"] = refusal["error"]
    if refusal["error"] not in (None, refusal["outcome"]):
        label = _("{outcome}: {error}").format(outcome=label, error=refusal["error"])
    if refusal["deciders"]:
        label = _("{outcome} by {decider}").format(outcome=label, decider=listed(refusal["deciders"]))
    tools = dict(islice(refusal["tools"]["top"].items(), _TOOLS_NAMED))
    note = _counted(tools)
    if refusal["tools"]["distinct"] > len(tools):
        note = listed([note, "…"])
    return Figure(label, refusal["count"], query, note=note)


def _uncounted_figures(client: ClientReport, calls: HistoryQuery) -> Iterator[Figure]:
    """What has no row of its own, but is counted in an event."""
    events: HistoryQuery = {**calls, "kinds": ["auth"]}
    only_counted = client["only_counted"]
    if only_counted:
        yield Figure(_("refused, and only counted"), sum(only_counted.values()), events, note=_counted(only_counted))
    if client["auth_failures"]:
        yield Figure(_("with a token that has ended"), client["auth_failures"], events)
