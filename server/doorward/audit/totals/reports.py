"""Totals, arranged as the operator's answers. Every list has the most frequent first."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from operator import itemgetter

from doorward.api.messages import (
    ClientReport,
    Durations,
    Ranking,
    RefusalCount,
    Timeline,
    ToolChanges,
)
from doorward.audit.entries import MAY_HAVE_RUN, UNATTENDED
from doorward.audit.pacing import give_way
from doorward.audit.totals.counting import OTHERS, CountedGroup, Section, Totals, bar_seconds

MOST_LISTED = 100
NOT_RUN = ("refused", "denied", "expired", "voided")

_Counters = list[tuple[CountedGroup, dict[str, int]]]


def client_reports(totals: Totals, client: str | None = None) -> list[ClientReport]:
    by_client: defaultdict[str, Totals] = defaultdict(Totals)
    for group, items in totals.counters.items():
        if group[1] and client in (None, group[1]):
            by_client[group[1]].counters[group] = items
    reports = [_client_report(name, its_totals) for name, its_totals in sorted(by_client.items())]
    return sorted(reports, key=lambda report: -report["calls"])


def summed(totals: Totals, section: Section, **wanted: str) -> Counter[str]:
    """The items of the groups that have the `wanted` values."""
    counts: Counter[str] = Counter()
    for group, items in totals.section(section):
        if all(getattr(group, name) == value for name, value in wanted.items()):
            counts.update(items)
            give_way()
    return counts


def ranking(counts: Mapping[str, int]) -> Ranking:
    top = heapq.nlargest(MOST_LISTED + 1, counts.items(), itemgetter(1))
    give_way()
    listed = sorted(((name, count) for name, count in top if name != OTHERS), key=lambda item: (-item[1], item[0]))
    return {
        "top": dict(listed[:MOST_LISTED]),
        "distinct": len(counts) - (OTHERS in counts),
        "exact": OTHERS not in counts,
    }


def durations(counts: Mapping[str, int]) -> Durations | None:
    """`counts` is by seconds."""
    ordered = sorted((float(seconds), count) for seconds, count in counts.items())
    total = sum(counts.values())
    if not total:
        return None

    def quantile(share: float) -> float:
        passed = 0
        for seconds, count in ordered:
            passed += count
            if passed >= share * total:
                return seconds
        return ordered[-1][0]

    return {"count": total, "median": quantile(0.5), "p95": quantile(0.95), "longest": quantile(1)}


def timeline(totals: Totals, since: float, now: float) -> Timeline:
    seconds = bar_seconds(now - since)
    first = int(since // seconds)
    calls = [0] * max(1, int(now // seconds) - first + 1)
    not_run = calls.copy()
    for group, items in totals.section("timeline"):
        for start, count in items.items():
            bar = min(max(int(start) // seconds - first, 0), len(calls) - 1)  # a clock set back leaves later calls
            calls[bar] += count
            if group.outcome in NOT_RUN:
                not_run[bar] += count
    return {"start_at": first * seconds, "bar_seconds": seconds, "calls": calls, "not_run": not_run}


def is_change(group: CountedGroup) -> bool:
    return group.tier != "read" and group.outcome in MAY_HAVE_RUN


def is_unattended(group: CountedGroup) -> bool:
    return is_change(group) and group.decided_by.startswith(UNATTENDED)


def count_by(calls: Iterable[tuple[CountedGroup, dict[str, int]]], field: str) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for group, tools in calls:
        counts[getattr(group, field)] += sum(tools.values())
    return dict(counts.most_common())


def _client_report(client: str, totals: Totals) -> ClientReport:
    calls = list(totals.section("calls"))
    outcomes = count_by(calls, "outcome")
    return {
        "client": client,
        "calls": sum(outcomes.values()),
        "outcomes": outcomes,
        "changes": _changes([each for each in calls if is_change(each[0])], totals),
        "unattended": _changes([each for each in calls if is_unattended(each[0])], totals, decided_by="unattended"),
        "chats_read": ranking(summed(totals, "chats_read")),
        "files_read": ranking(summed(totals, "files_read")),
        "refused": _refusals(calls),
        "only_counted": dict(summed(totals, "only_counted").most_common()),
        "auth_failures": summed(totals, "auth_failures").total(),
        "decisions": durations(summed(totals, "decisions")),
    }


def _changes(calls: _Counters, totals: Totals, **wanted: str) -> list[ToolChanges]:
    by_tool: defaultdict[tuple[str, str], _Counters] = defaultdict(list)
    for group, tools in calls:
        for tool, count in tools.items():
            by_tool[group.source, tool].append((group, {tool: count}))
    changes: list[ToolChanges] = []
    for (source, tool), its_calls in sorted(by_tool.items()):
        outcomes = count_by(its_calls, "outcome")
        changes.append(
            {
                "source": source,
                "tool": tool,
                "count": sum(outcomes.values()),
                "unknown": outcomes.get("unknown", 0),
                "deciders": count_by(its_calls, "decided_by"),
                "targets": ranking(summed(totals, "changed", source=source, tool=tool, **wanted)),
            }
        )
    return sorted(changes, key=lambda change: -change["count"])


def _refusals(calls: _Counters) -> list[RefusalCount]:
    by_cause: defaultdict[tuple[str, str], _Counters] = defaultdict(list)
    for group, tools in calls:
        if group.outcome in NOT_RUN:
            by_cause[group.outcome, group.error].append((group, tools))
    refusals: list[RefusalCount] = []
    for (outcome, error), its_calls in sorted(by_cause.items()):
        by_tool: Counter[str] = Counter()
        for _group, tools in its_calls:
            by_tool.update(tools)
        deciders = {name: count for name, count in count_by(its_calls, "decided_by").items() if name}
        refusals.append(
            {
                "outcome": outcome,
                "error": error or None,
                "count": by_tool.total(),
                "deciders": deciders,
                "tools": ranking(by_tool),
            }
        )
    return sorted(refusals, key=lambda refusal: -refusal["count"])
