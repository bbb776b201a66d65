"""What a draft config would have done with one recorded call."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic_core import to_json

from doorward.api.messages import HistoryRow, JsonObject
from doorward.config.model import BUILTIN_SOURCE, Config, UpstreamConfig
from doorward.config.parse import key_name
from doorward.errors import DoorwardError
from doorward.gate.call import Call, CheckedCall
from doorward.gate.caller import Caller
from doorward.gate.gate import Gate
from doorward.gate.policy.access import Policy, PolicyRefusal
from doorward.gate.policy.catalog import ToolCatalog
from doorward.gate.policy.conditions import TARGET
from doorward.gate.policy.config_check import ConfigCheck
from doorward.gate.policy.rules import CompiledRule
from doorward.gate.replay.look_ups import NotOnRecord, ReplayedCall, replayed_call
from doorward.gate.source import Action, Batch, Source, Tool
from doorward.redaction import holds_mark
from doorward.words import phrase

_MOST_REMEMBERED = 20_000
_LONGEST_REMEMBERED_BYTES = 512


class DraftVerdict(NamedTuple):
    what: Literal["run", "ask", "refuse", "unknown"]
    reason: str
    key: str | None = None  # of the draft, that decides
    allowing: tuple[CompiledRule, ...] = ()  # it runs only if one of these is within its limit
    is_grantable: bool = False


class DraftPolicy:
    """It counts the uses of limits as it goes, so it must be given the calls in their order."""

    def __init__(self, gate: Gate, config: Config, check: ConfigCheck | None) -> None:
        self._config = config
        # Whether a client had expired depends on the time of each call.
        clients = {name: client.model_copy(update={"expires": None}) for name, client in config.clients.items()}
        self._policy = Policy(config.model_copy(update={"clients": clients}))
        sources = [
            _under_draft(source, gate.policy.config, config)
            for name, source in gate.catalog.sources.items()
            if name == BUILTIN_SOURCE or name in config.sources
        ]
        catalog = ToolCatalog(self._policy, sources, check)
        self._offered_now = gate.catalog
        self._checker = replace(gate.checker, catalog=lambda: catalog)
        self._remembered: dict[tuple[object, ...], DraftVerdict] = {}
        self._uses: dict[str, list[float]] = defaultdict(list)  # by count key

    async def judge(self, row: HistoryRow) -> DraftVerdict:
        client = self._config.clients.get(row["client"] or "")
        if client is not None and client.expires is not None and client.expires.timestamp() <= _time_of(row):
            return DraftVerdict("refuse", phrase("The client would have expired."), f"clients.{row['client']}.expires")
        arguments = to_json(row["arguments"]) if _is_whole(row) else b""
        key = row["client"], row["source"], row["tool"], row["target"], arguments
        verdict = self._remembered.get(key)
        if verdict is None:
            verdict = await self._check(row)
            if 0 < len(arguments) <= _LONGEST_REMEMBERED_BYTES and len(self._remembered) < _MOST_REMEMBERED:
                self._remembered[key] = verdict
        if verdict.allowing:
            return self._within_limits(verdict, row)
        return verdict

    async def _check(self, row: HistoryRow) -> DraftVerdict:
        source = None if row["source"] == BUILTIN_SOURCE else row["source"]
        if source in self._offered_now.sources and source not in self._config.sources:
            return DraftVerdict("refuse", phrase("The draft has no source {name}.", name=source))
        call = Call(Caller(row["client"] or "", "replay", None, source), row["tool"] or "", row["arguments"])
        replayed = ReplayedCall(row["target"])
        token = replayed_call.set(replayed)
        try:
            return await self._check_call(call, row, replayed)
        except NotOnRecord:
            return _needs_look_up()
        except PolicyRefusal as refusal:
            return DraftVerdict("refuse", refusal.message, key_name(refusal.key) or None)
        except DoorwardError as error:
            return self._not_checked(row, error)
        finally:
            replayed_call.reset(token)

    async def _check_call(self, call: Call, row: HistoryRow, replayed: ReplayedCall) -> DraftVerdict:
        checked = self._checker.check_locally(call)
        if isinstance(checked.action, Batch):
            return DraftVerdict("unknown", phrase("It is a batch that never ran, so its calls have no rows."))
        rules = self._policy.rules_for(checked.client, checked.source.name, checked.action.operation, call.tool)
        if _rests_on_lost_text(checked, row, [rule.config.when for rule in rules.rules]):
            return _not_kept()
        replayed.arguments = checked.action.arguments
        await self._checker.check_reach(checked)
        if replayed.is_chat_from_record and "user_id" in rules.keys:
            return _needs_look_up()
        if checked.ruling.allowing and (not _is_whole(row) or holds_mark(row["arguments"])):
            return _not_kept()  # no rule covers a call with a secret, and the mark may stand for one
        return _verdict_of(checked)

    def _not_checked(self, row: HistoryRow, error: DoorwardError) -> DraftVerdict:
        """The checks stopped at something that is not the draft's doing, unless it took the tool away."""
        if error.code == "unknown_tool":
            source = self._offered_now.sources.get(row["source"] or "")
            if source is not None and row["tool"] in source.tools:
                return DraftVerdict("refuse", phrase("The draft does not offer this tool."))
            return DraftVerdict("unknown", phrase("Its tool is not offered now."))
        if not _is_whole(row) or holds_mark(row["arguments"]):
            return _not_kept()
        return DraftVerdict("unknown", error.message)

    def _within_limits(self, verdict: DraftVerdict, row: HistoryRow) -> DraftVerdict:
        moment = _time_of(row)
        for rule in verdict.allowing:
            uses, limits = self._uses[rule.count_key], self._policy.rule_book.limits.get(rule.count_key, [])
            if rule.config.limit is None:
                return _allowed_by(rule, row)
            if all(len(uses) - bisect_right(uses, moment - limit.seconds) < limit.most for limit in limits):
                uses.append(moment)
                return _allowed_by(rule, row)
        number = verdict.allowing[0].index + 1
        reason = phrase("Rule {number} would have reached its limit.", number=number)
        return DraftVerdict("ask", reason, f"rules[{number}]", is_grantable=verdict.is_grantable)


def _verdict_of(checked: CheckedCall) -> DraftVerdict:
    asking = checked.ruling.asking
    if asking is not None:
        number = asking.index + 1
        return DraftVerdict("ask", phrase("Rule {number} sends it to the operator.", number=number), f"rules[{number}]")
    if checked.is_plain_read:
        return DraftVerdict("run", phrase("It is a read in the client's scope, which needs no confirmation."))
    reason = phrase("No allow rule covers it.")
    if checked.is_asked:
        return DraftVerdict("ask", reason)
    return DraftVerdict("ask", reason, allowing=checked.ruling.allowing, is_grantable=checked.tier == "write")


def _allowed_by(rule: CompiledRule, row: HistoryRow) -> DraftVerdict:
    number = rule.index + 1
    reason = phrase("Rule {number} allows it.", number=number)
    if row["tier"] == "dangerous":
        reason = phrase("Rule {number} allows it, unless a look-up shows that it needs a person.", number=number)
    return DraftVerdict("run", reason, f"rules[{number}]")


def _rests_on_lost_text(checked: CheckedCall, row: HistoryRow, conditions: list[Mapping[str, object]]) -> bool:
    """Whether a rule or the chat scope would test something that the record has masked or cut."""
    keys = {key for when in conditions for key in when}
    if not _is_whole(row):
        return bool(keys) or checked.chats is not None
    arguments = checked.action.arguments
    tested = [arguments.get(key, arguments.get(key.partition(".")[0])) for key in keys]
    if TARGET in keys:
        tested += [*checked.action.targets, *checked.action.other_paths]
    return holds_mark(tested)


def _is_whole(row: HistoryRow) -> bool:
    return "arguments_bytes" not in row.get("facts", {})


def _time_of(row: HistoryRow) -> float:
    return datetime.fromisoformat(row["time"]).timestamp()


def _needs_look_up() -> DraftVerdict:
    return DraftVerdict("unknown", phrase("It needs a look-up whose answer is not on record."))


def _not_kept() -> DraftVerdict:
    return DraftVerdict("unknown", phrase("The record holds its arguments masked or cut."))


def _under_draft(source: Source, now: Config, draft: Config) -> Source:
    upstream = draft.upstreams.get(source.name)
    if upstream is None or source.name not in now.upstreams or upstream.tiers == now.upstreams[source.name].tiers:
        return source
    return _RetieredUpstream(source, upstream)


class _RetieredUpstream(Source):
    """A running upstream's tools, at the tiers that a draft gives them."""

    def __init__(self, source: Source, config: UpstreamConfig) -> None:
        self.name = source.name
        self._source = source
        self._tools: dict[str, Tool] = {}
        for name, tool in source.tools.items():
            (operation,) = tool.operations
            tier = config.tiers.get(operation.name.removeprefix(f"{source.name}__"))
            if not tool.listed:
                self._tools[name] = tool
            elif tier is not None:
                self._tools[name] = replace(tool, operations=(replace(operation, tier=tier),))

    @property
    def tools(self) -> Mapping[str, Tool]:
        return self._tools

    def prepare(self, tool: str, arguments: JsonObject, caller: Caller) -> Action:
        action = self._source.prepare(tool, arguments, caller)
        (action.operation,) = self._tools[tool].operations
        return action
