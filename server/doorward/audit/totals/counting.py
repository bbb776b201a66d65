"""What is counted of each call. A call belongs to the moment that it came, and counts by how it ended."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from doorward.audit.database import ENTRIES_PER_FETCH, OF_ROWS, Readers, fetch
from doorward.audit.entries import MAY_HAVE_RUN, UNATTENDED, UNFINISHED, decode, encode, is_chat
from doorward.audit.pacing import give_way

ALL_TIME = (-(1 << 62), 1 << 62)
OTHERS = ""  # the item that stands for those which a group had no room for
MOST_ITEMS = 4096  # of one group in a rollup; the rarest become OTHERS
MOST_BARS = 74
_ENTRIES_AT_A_TIME = 256
# Each divides the next, so that finer bars add up to coarser ones exactly.
_BAR_SECONDS = (60, 300, 600, 1200, 3600, 10800, 21600, 43200, *(86400 << doubling for doubling in range(32)))
TURNED_AWAY = ("refused", "denied")

Section = Literal[
    "calls",  # by tool
    "changed",  # the targets of the non-reads that ran
    "chats_read",
    "files_read",  # and any other target of an upstream
    "chats",  # of every call; the outcome is set only for those that were turned away
    "sources_used",  # by calls that were not turned away, through a built-in tool too
    "decisions",  # by the seconds that the operator took
    "latency",  # by the seconds that the source took
    "only_counted",  # refusals that have no row of their own, by error
    "auth_failures",
    "timeline",  # by the start of a bar
]


class CountedGroup(NamedTuple):
    """What the items of one counter have in common. A section leaves empty what it does not tell apart."""

    section: Section
    client: str = ""
    source: str = ""
    tool: str = ""
    tier: str = ""
    outcome: str = ""
    error: str = ""
    decided_by: str = ""


class _CountedEntry(NamedTuple):
    position: int
    id: int
    at: int
    kind: str | None
    client: str
    source: str
    tool: str
    tier: str
    targets: str | None
    outcome: str
    decided_by: str
    error: str
    facts: list[Any] | None  # ms, gave, from
    details: str | None  # of an "auth" event


def _columns(readers: Readers) -> str:
    extra = readers.columns()[-1]
    return f"""position, id, at, kind, ifnull(client, ''), ifnull(source, ''), coalesce(operation, tool, ''),
    ifnull(tier, ''), targets, ifnull(outcome, ''), ifnull(decided_by, ''), ifnull(error, ''),
    json(CASE WHEN json_valid({extra}) THEN json_extract({extra}, '$[1].ms', '$[1].gave', '$[1].from') END),
    CASE kind WHEN 'auth' THEN arguments END"""


def bar_seconds(period_seconds: float) -> int:
    return next((seconds for seconds in _BAR_SECONDS if period_seconds <= seconds * (MOST_BARS - 1)), _BAR_SECONDS[-1])


class Totals:
    def __init__(self) -> None:
        self.counters: defaultdict[tuple[str, ...], dict[str, int]] = defaultdict(dict)  # by `CountedGroup`
        self.open_calls: list[int] = []  # not counted yet, since they had not ended
        self.latest, self.earliest = ALL_TIME

    def section(self, name: Section) -> Iterator[tuple[CountedGroup, dict[str, int]]]:
        for group, items in self.counters.items():
            if group[0] == name:
                yield CountedGroup(name, *group[1:]), items

    def add(self, group: tuple[str, ...], items: dict[str, int]) -> None:
        """It may keep `items`."""
        known = self.counters.setdefault(group, items)
        if known is not items:
            for item, count in items.items():
                known[item] = known.get(item, 0) + count
        give_way()

    def count_entries(self, readers: Readers, first: int, last: int, times: tuple[int, int] = ALL_TIME) -> None:
        """Takes in the calls that came between these positions and times."""
        rest = "entries WHERE position BETWEEN ? AND ? AND (kind IS NULL OR at BETWEEN ? AND ?)"
        calls: dict[int, list[_CountedEntry]] = {}
        for start in range(first, last + 1, _ENTRIES_AT_A_TIME):
            self._take(readers, calls, rest, start, min(last, start + _ENTRIES_AT_A_TIME - 1), *times)
        self.open_calls += calls

    def settle(self, readers: Readers, through: int, *, as_they_stand: bool = False) -> None:
        """Counts the open calls that ended up to position `through`; or all of them, `as_they_stand` there."""
        ids, self.open_calls = sorted(self.open_calls), []
        for start in range(0, len(ids), ENTRIES_PER_FETCH):
            listed = encode(ids[start : start + ENTRIES_PER_FETCH])
            calls: dict[int, list[_CountedEntry]] = {}
            self._take(
                readers, calls, f"entries WHERE {OF_ROWS} AND (kind IS NOT NULL OR position <= ?2)", listed, through
            )
            if as_they_stand:
                for entries in calls.values():
                    self._count_call(entries)
            else:
                self.open_calls += calls

    def shrink(self) -> None:
        """Bounds the size, whatever the number of calls."""
        seconds = bar_seconds((self.latest - self.earliest) / 1e6)
        for group, items in self.counters.items():
            if group[0] == "timeline":
                bars: Counter[str] = Counter()
                for start, count in items.items():
                    bars[str(int(start) // seconds * seconds)] += count
                self.counters[group] = bars
            elif len(items) > MOST_ITEMS:
                kept = dict(Counter(items).most_common(MOST_ITEMS))
                kept[OTHERS] = kept.get(OTHERS, 0) + sum(items.values()) - sum(kept.values())
                self.counters[group] = kept
            give_way()

    def _take(self, readers: Readers, calls: dict[int, list[_CountedEntry]], rest: str, *values: object) -> None:
        """`calls` holds the entries of those that have not ended so far."""
        with readers.lend() as reader:
            rows = fetch(reader, _columns(readers), rest, *values)
        for entry in map(_CountedEntry._make, sorted(rows)):
            give_way()
            if entry.kind:
                self.earliest, self.latest = min(self.earliest, entry.at), max(self.latest, entry.at)
            if entry.kind == "auth":
                self._count_auth_event(entry)
            elif entry.kind == "call":
                calls[entry.id] = []
            if entry.id in calls:
                calls[entry.id].append(entry)
                if entry.outcome not in UNFINISHED:
                    self._count_call(calls.pop(entry.id))

    def _count(self, item: str, *group: str, times: int = 1) -> None:
        items = self.counters[group]
        items[item] = items.get(item, 0) + times

    def _count_auth_event(self, event: _CountedEntry) -> None:
        match decode(event.details):
            case {"errors": dict(errors)}:
                for error, count in errors.items():
                    self._count(error, "only_counted", event.client, times=count if isinstance(count, int) else 0)
            case {"count": int(count)}:
                self._count("failures", "auth_failures", event.client, times=count)

    def _count_call(self, entries: list[_CountedEntry]) -> None:
        first, last = entries[0], entries[-1]
        client, source, outcome = first.client, first.source, last.outcome
        decider = last.decided_by
        if len(entries) > 1:
            decider = next((entry.decided_by for entry in reversed(entries) if entry.decided_by), "")
            self._count_decision(entries)
        self._count(first.tool, "calls", client, source, "", first.tier, outcome, last.error, decider)
        self._count(str(first.at // 60_000_000 * 60), "timeline", "", "", "", "", outcome)
        milliseconds, gave, origins = last.facts or (None, None, None)
        turned_away = outcome if outcome in TURNED_AWAY else ""
        if isinstance(milliseconds, int | float):
            self._count(_rounded(milliseconds / 1000), "latency", "", source)
        if not turned_away:
            for origin in (source, *_texts(origins)):
                self._count(origin, "sources_used", client)
        for target in dict.fromkeys((*_texts(decode(first.targets)), *_texts(gave))):
            target_is_chat = is_chat(target)
            if target_is_chat:
                self._count(target, "chats", client, "", "", "", turned_away)
            if first.tier != "read" and outcome in MAY_HAVE_RUN:
                unattended = "unattended" if decider.startswith(UNATTENDED) else ""
                self._count(target, "changed", client, source, first.tool, "", "", "", unattended)
            elif first.tier == "read" and outcome == "ok" and not target.startswith("user:"):
                self._count(target, "chats_read" if target_is_chat else "files_read", client)

    def _count_decision(self, entries: list[_CountedEntry]) -> None:
        first = entries[0]
        if first.outcome != "pending":
            return
        for entry in entries:
            if entry.outcome in ("approved", "denied") and entry.decided_by.startswith("operator"):
                self._count(_rounded(max(0, entry.at - first.at) / 1e6), "decisions", first.client)
                return


class ReadTotals(Totals):
    """Complete only for one client's reads.

    SQLite reaches an entry's outcome by walking through its arguments, which a write or a batch keeps whole. So those
    are passed over by the columns that come before.
    """

    def __init__(self, client: str) -> None:
        super().__init__()
        self._client = client

    def _take(self, readers: Readers, calls: dict[int, list[_CountedEntry]], rest: str, *values: object) -> None:
        is_wanted = "kind IS NULL OR (client = ? AND tier = 'read' AND tool != 'call_batch')"
        super()._take(readers, calls, f"(SELECT * FROM {rest}) WHERE {is_wanted}", *values, self._client)


def _rounded(seconds: float) -> str:
    """To two digits, which keeps the distinct values few."""
    return f"{seconds:.2g}"


def _texts(value: object) -> list[str]:
    """Counting must get past an entry that somebody has edited; `verify` is what reports it."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, str)]
    return []
