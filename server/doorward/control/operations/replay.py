"""Trying a draft config or rule on the recorded calls."""

from collections.abc import AsyncIterator

from doorward.api.messages import HistoryQuery, JsonObject, ReplayReport
from doorward.config.file import parse_toml
from doorward.config.model import Config, RuleConfig
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.permissions import rule_edits
from doorward.control.operations.registry import operation
from doorward.errors import InvalidInput
from doorward.gate.policy.settings import LOOSE, ParsedConfig, switch_edit
from doorward.gate.replay.comparison import RecordComparison
from doorward.gate.replay.draft import DraftPolicy
from doorward.words import phrase

_MOST_IN_RULE_EDITOR = 200


@operation(Needs.NOTHING)
async def replay(
    daemon: Components, actor: Actor, draft: str, since: float, most: int = 200, ignore_switches: bool = False
) -> AsyncIterator[ReplayReport]:
    settings = daemon.settings

    def read() -> Config:
        values = parse_toml(draft, phrase("The draft"))
        if not values:
            raise InvalidInput(phrase("The draft is empty."))
        if values.keys() == {"rules"} and isinstance(values["rules"], list):
            values = settings.values | {"rules": [*settings.values.get("rules", []), *values["rules"]]}
        parsed = settings.try_values(values)
        return _with_switches_open(parsed) if ignore_switches else parsed.config

    policy = DraftPolicy(daemon.gate, await settings.in_thread(read), settings.check)
    record = daemon.services.recorder.record
    comparison = RecordComparison(record, policy, None, most=most, ignore_switches=ignore_switches)
    async for report in comparison.reports({"since": since}):
        yield report


@operation(Needs.NOTHING)
async def replay_rule(
    daemon: Components, actor: Actor, rule: JsonObject, since: float, replacing: JsonObject | None = None
) -> AsyncIterator[ReplayReport]:
    settings, edits = daemon.settings, rule_edits(daemon, rule, replacing)
    configs = await settings.in_thread(lambda: [_with_switches_open(settings.try_edits(each)) for each in (edits, [])])
    draft, baseline = (DraftPolicy(daemon.gate, config, settings.check) for config in configs)
    query: HistoryQuery = {"since": since}
    client = rule.get("client")
    if isinstance(client, str) and client == (replacing or rule).get("client"):
        query["client"] = client.strip()  # no other's calls can change
    record = daemon.services.recorder.record
    rules = [configs[0].rules[-1]]  # the new one; if it was there already, it changes nothing
    if replacing is not None:
        rules.append(RuleConfig.model_validate(replacing))
    comparison = RecordComparison(
        record,
        draft,
        baseline,
        most=_MOST_IN_RULE_EDITOR,
        ignore_switches=True,
        unaffected_tools=_reads_not_named(daemon, rules),
    )
    async for report in comparison.reports(query):
        yield report


def _reads_not_named(daemon: Components, rules: list[RuleConfig]) -> set[str]:
    """The tools that only read and that none of these rules concerns. Most recorded calls are of such tools.

    A write is judged even so, since it may use up a limit that it shares with a tool that is named.
    """
    if not all(rule.tool for rule in rules):
        return set()
    named = {name for rule in rules for name in rule.tool}
    tools = [tool for _source, tool in daemon.gate.catalog.everything()]
    affected = {
        tool.name
        for tool in tools
        for each in tool.operations
        if each.tier != "read" or not named.isdisjoint(each.aliases)
    }
    return {tool.name for tool in tools} - affected - named


def _with_switches_open(parsed: ParsedConfig) -> Config:
    return parsed.edited([switch_edit(key, value) for key, value in LOOSE.items()]).config
