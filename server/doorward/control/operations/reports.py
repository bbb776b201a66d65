"""What the record adds up to. The counting runs in a thread, so that calls never wait for it."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from doorward.api.messages import Activity, LimitUse, Metric, Ranking, Report, SourceActivity
from doorward.audit.totals import reports
from doorward.audit.totals.counting import Totals
from doorward.config.model import OPERATOR
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.metrics import state_metrics
from doorward.control.operations.clients import client_named
from doorward.control.operations.registry import operation
from doorward.control.views import status_of
from doorward.errors import RecordError
from doorward.sources.bots import BotSource

_NAMED_OF_EACH_LIST = 20
_MOST_LOOKED_UP = 50
_LOOK_UP_SECONDS = 1


@operation(Needs.NOTHING)
async def report(
    daemon: Components, actor: Actor, since: float, until: float | None = None, client: str | None = None
) -> Report:
    record = daemon.services.recorder.record
    period = (since,) if until is None else (since, until)
    clients = await asyncio.to_thread(lambda: reports.client_reports(record.totals(*period), client))
    if client not in (None, OPERATOR) and not clients:
        client_named(daemon, client or "")  # a misspelt name must not read as a quiet client
    rankings = [each["chats_read"] for each in clients]
    rankings += [change["targets"] for each in clients for change in (*each["changes"], *each["unattended"])]
    until = time.time() if until is None else until
    return {"since_at": since, "until_at": until, "clients": clients, "names": _names_in(daemon, rankings)}


@operation(Needs.NOTHING)
async def activity(daemon: Components, actor: Actor, seconds: float) -> Activity:
    now, record = time.time(), daemon.services.recorder.record
    since = now - max(seconds, 0)
    found = await asyncio.to_thread(lambda: _activity_in(record.totals(since), since, now))
    found["names"] = _names_in(daemon, [found["chats"]])
    found["limits"] = _limits(daemon)
    return found


@operation(Needs.NOTHING)
async def metrics(daemon: Components, actor: Actor) -> list[Metric]:
    record = daemon.services.recorder.record
    found = state_metrics(status_of(daemon), record)
    with suppress(RecordError):  # `doorward_problems` tells of that, and is needed most then
        found += await asyncio.to_thread(daemon.call_counters.metrics, record)
    return found


@operation(Needs.NOTHING)
async def chat_names(daemon: Components, actor: Actor, chats: list[str]) -> dict[str, str]:
    """Asks the bots for those that are not known yet, and waits only briefly."""
    unknown = [chat for chat in dict.fromkeys(chats) if not known_names(daemon, [chat])][:_MOST_LOOKED_UP]
    with suppress(TimeoutError):
        async with asyncio.timeout(_LOOK_UP_SECONDS):
            await asyncio.gather(*(bot.learn_group_name(chat) for bot in _bots(daemon) for chat in unknown))
    return known_names(daemon, chats)


def known_names(daemon: Components, targets: Iterable[str]) -> dict[str, str]:
    bots = _bots(daemon)
    names = ((target, bot.name_of(target)) for target in targets for bot in bots)
    return {target: name for target, name in names if name}


def _bots(daemon: Components) -> list[BotSource]:
    return [source for source in daemon.source_manager.sources.values() if isinstance(source, BotSource)]


def _names_in(daemon: Components, rankings: list[Ranking]) -> dict[str, str]:
    return known_names(daemon, {target for each in rankings for target in islice(each["top"], _NAMED_OF_EACH_LIST)})


def _limits(daemon: Components) -> list[LimitUse]:
    rules = [
        LimitUse(kind="rule", name=str(use["rule"]), used=use["used"], most=use["most"], seconds=use["seconds"])
        for use in daemon.gate.allow_rules.limit_use()
    ]
    return [*daemon.gate.budgets.uses(), *rules]


def _activity_in(totals: Totals, since: float, now: float) -> Activity:
    calls = list(totals.section("calls"))
    failures = reports.count_by((each for each in calls if each[0].outcome == "failed"), "source")
    sources: dict[str, SourceActivity] = {}
    for source, count in reports.count_by(calls, "source").items():
        latency = reports.durations(reports.summed(totals, "latency", source=source))
        sources[source] = {"calls": count, "failed": failures.get(source, 0), "latency": latency}
    sizes = Counter({group: sum(tools.values()) for group, tools in calls})
    return {
        "since_at": since,
        "outcomes": reports.count_by(calls, "outcome"),
        "changes": sum(count for group, count in sizes.items() if reports.is_change(group)),
        "unattended": sum(count for group, count in sizes.items() if reports.is_unattended(group)),
        "timeline": reports.timeline(totals, since, now),
        "clients": reports.ranking(reports.count_by(calls, "client")),
        "tools": reports.ranking(reports.summed(totals, "calls")),
        "chats": reports.ranking(reports.summed(totals, "chats")),
        "sources": sources,
        "limits": [],
        "names": {},
    }
