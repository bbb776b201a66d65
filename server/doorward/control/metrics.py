"""The daemon's state and counts, as Prometheus models them. No label holds an argument, a chat or a client's text."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from doorward.api.messages import Metric, MetricSample, Status
from doorward.audit import Record
from doorward.audit.totals.counting import Section, Totals
from doorward.audit.totals.reports import is_unattended

_KEPT_SECTIONS = ("calls", "only_counted", "auth_failures", "latency", "decisions")
_LATENCY_BOUNDS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
_DECISION_BOUNDS = (5, 15, 60, 300, 1800, 7200)


class CallCounters:
    """Counts the calls that have ended since the daemon started. Pruning the record never lowers a count."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._totals = Totals()
        self._position: int | None = None

    def metrics(self, record: Record) -> list[Metric]:
        """For a worker thread."""
        with self._lock:
            if self._position is None:
                self._position, self._totals.open_calls = record.position_at_start, record.open_at_start
            after, through = self._position, record.position
            if through < after:  # the record was replaced by a new one
                after, self._totals.open_calls = 0, []
            ended = record.ended_calls(after, through, self._totals.open_calls)
            for group, items in ended.counters.items():
                if group[0] == "calls" and not group[2]:
                    items = {"": sum(items.values())}  # with no source, the tool's name is the client's own text
                if group[0] in _KEPT_SECTIONS:
                    self._totals.add(group, items)
            self._position, self._totals.open_calls = through, ended.open_calls
            return _call_metrics(self._totals)


def state_metrics(status: Status, record: Record) -> list[Metric]:
    def gauge(name: str, help: str, value: float) -> Metric:
        return _metric(name, "gauge", help, (), {(): value})

    sources = status["sources"]
    online = {(source["name"], source["kind"]): source["state"] == "online" for source in sources}
    withheld = {(source["name"],): source["withheld"] for source in sources}
    return [
        _metric("build_info", "gauge", "The daemon's version.", ("version",), {(status["version"],): 1}),
        gauge("enabled", "1 while clients may connect.", status["enabled"]),
        gauge("read_only", "1 while all but reads are refused.", status["read_only"]),
        gauge("allow_dangerous", "1 while dangerous calls may be approved.", status["allow_dangerous"]),
        gauge("pending_calls", "Calls that wait for a decision.", status["pending"]),
        gauge("problems", "Faults that need the operator; `doorward status` names them.", len(status["problems"])),
        gauge("record_position", "The position of the record's newest entry.", record.position),
        _metric("source_up", "gauge", "1 while a bot or upstream is online.", ("source", "kind"), online),
        _metric("source_withheld_tools", "gauge", "Definitions that wait to be trusted.", ("source",), withheld),
    ]


def _call_metrics(totals: Totals) -> list[Metric]:
    calls: Counter[tuple[str, ...]] = Counter()
    refusals: Counter[tuple[str, ...]] = Counter()
    unattended: Counter[tuple[str, ...]] = Counter()
    for group, tools in totals.section("calls"):
        for tool, count in tools.items():
            calls[group.client, group.source, tool, group.tier, group.outcome] += count
            if group.outcome == "refused":
                refusals[group.client, group.error] += count
            if is_unattended(group):
                unattended[group.client, group.decided_by.partition(":")[0]] += count
    for group, errors in totals.section("only_counted"):
        refusals.update({(group.client, error): count for error, count in errors.items()})
    failures = sum(sum(items.values()) for _group, items in totals.section("auth_failures"))
    call_labels = ("client", "source", "tool", "tier", "outcome")
    return [
        _metric("calls_total", "counter", "Calls that have ended.", call_labels, calls),
        _metric("refusals_total", "counter", "Refused calls, by cause.", ("client", "error"), refusals),
        _metric(
            "unattended_calls_total",
            "counter",
            "Non-reads that ran on a grant, a rule or the client's own user.",
            ("client", "decided_by"),
            unattended,
        ),
        _metric("auth_failures_total", "counter", "Requests that were not let in.", (), {(): failures}),
        _histogram("source_latency_seconds", "How long a source took.", totals, "latency", "source", _LATENCY_BOUNDS),
        _histogram("decision_seconds", "How long the operator took.", totals, "decisions", "client", _DECISION_BOUNDS),
    ]


def _metric(
    name: str,
    type: Literal["counter", "gauge"],
    help: str,
    labels: tuple[str, ...],
    values: Mapping[Any, float],  # by the labels' values
) -> Metric:
    name = f"doorward_{name}"
    samples = [
        MetricSample(name=name, labels=dict(zip(labels, key, strict=True)), value=float(value))
        for key, value in sorted(values.items())
    ]
    return {"name": name, "type": type, "help": help, "samples": samples}


def _histogram(name: str, help: str, totals: Totals, section: Section, label: str, bounds: Iterable[float]) -> Metric:
    name = f"doorward_{name}"
    by_label: defaultdict[str, list[tuple[float, int]]] = defaultdict(list)
    for group, items in totals.section(section):
        by_label[getattr(group, label)] += [(float(seconds), count) for seconds, count in items.items()]
    samples: list[MetricSample] = []
    for value, observed in sorted(by_label.items()):
        labels = {label: value}
        total = sum(count for _seconds, count in observed)
        for bound in bounds:
            within = sum(count for seconds, count in observed if seconds <= bound)
            samples.append({"name": f"{name}_bucket", "labels": {**labels, "le": str(bound)}, "value": within})
        samples += [
            {"name": f"{name}_bucket", "labels": {**labels, "le": "+Inf"}, "value": total},
            {"name": f"{name}_sum", "labels": labels, "value": sum(seconds * count for seconds, count in observed)},
            {"name": f"{name}_count", "labels": labels, "value": total},
        ]
    return {"name": name, "type": "histogram", "help": help, "samples": samples}
