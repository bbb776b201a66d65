"""Turns a client's arguments into a call to an upstream: checks them, and finds what the call acts on."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from doorward.api.messages import JsonObject, Tier
from doorward.errors import Refusal
from doorward.gate.arguments import CpuDeadline, OutOfTime
from doorward.gate.source import Tool
from doorward.mcp_compat.wire import COMPLETION, TOOL_CALL
from doorward.redaction import RedactionStyle, Redactor, holds_mark
from doorward.redaction.limits import is_within
from doorward.sources.upstream.calls.action import UpstreamAction
from doorward.sources.upstream.calls.targets import find_targets
from doorward.sources.upstream.calls.uri_aliases import UriAliases
from doorward.sources.upstream.connection.supervisor import UpstreamSupervisor
from doorward.sources.upstream.tools.definitions import ToolDefinition
from doorward.sources.upstream.tools.input_schema import InputSchema
from doorward.words import phrase
from doorward.worker_thread import WorkerThread

_LONGEST_TARGET_IN_SUMMARY = 200

# CPU time for checking one call's arguments. Clients take turns at the thread.
_CHECK_SECONDS_ON_LOOP = 0.005
_CHECK_SECONDS_IN_THREAD = 2.0
_RELAYED_CHECK_SECONDS = 0.025
_QUICK_TO_SEARCH = 4096, 256 << 10  # for marks; in values and characters
_CHECK_THREAD = WorkerThread("upstream-arguments")

_COMPLETED = {"ref/prompt": "prompts/get", "ref/resource": "resources/read"}
_RELAYED_TARGETS = {"prompts/get": "name"}


class OfferedTool(NamedTuple):
    tool: Tool
    definition: ToolDefinition


class CallPreparer:
    """For one upstream."""

    def __init__(
        self, supervisor: UpstreamSupervisor, redactor: Redactor, offered: Callable[[], Mapping[str, OfferedTool]]
    ) -> None:
        self._supervisor = supervisor
        self._redactor = redactor
        self._offered = offered
        self._aliases = UriAliases()

    def prepare(self, tool: str, arguments: JsonObject, client: str, style: RedactionStyle) -> UpstreamAction:
        upstream, config = self._supervisor.name, self._supervisor.config
        offer = self._offered()[tool]
        name, schema = offer.definition.name, offer.definition.schema
        (operation,) = offer.tool.operations
        is_tool = offer.tool.listed  # otherwise it stands for a method such as `resources/read`
        arguments = schema.as_sent(arguments)
        unfinished_check = None
        if is_tool:
            unfinished_check = _start_checking(schema, arguments, operation.tier, client)
        else:
            schema.check(arguments, CpuDeadline(_RELAYED_CHECK_SECONDS))  # the lines below rely on it
        if name == COMPLETION and _COMPLETED.get(str(arguments["ref"].get("type"))) not in self._offered():
            raise Refusal(f"The upstream {upstream} does not pass those through.", code="out_of_scope")
        if name == "resources/read":
            arguments = {"uri": self._aliases.real(arguments["uri"])}  # here, so that rules see the real one
        targets = find_targets(arguments, (config.targets if is_tool else _RELAYED_TARGETS).get(name))
        target = targets.name
        summary = phrase("{tool} on {upstream}", tool=name, upstream=upstream)
        if target and len(target) <= _LONGEST_TARGET_IN_SUMMARY and target.isprintable():
            summary = phrase("{tool} on {upstream}: {target}", tool=name, upstream=upstream, target=target)
        return UpstreamAction(
            operation=operation,
            arguments=arguments,
            summary=summary,
            target=target,
            targets=targets.paths,
            targets_owner=targets.owners,
            like={key: value for key, value in targets.arguments.items() if value is arguments[key]},
            seconds=config.timeout_seconds,
            method=TOOL_CALL if is_tool else name,
            params={"name": name, "arguments": arguments} if is_tool else arguments,
            headers=schema.headers(arguments),
            supervisor=self._supervisor,
            is_offered=lambda: self._offered().get(tool) is offer,
            style=style,
            aliases=self._aliases if config.resources else None,
            redactor=self._redactor,
            schema=schema,
            unfinished_check=unfinished_check,
        )


def _check_arguments(schema: InputSchema, arguments: JsonObject, tier: Tier, seconds: float) -> None:
    schema.check(arguments, CpuDeadline(seconds))
    if tier != "read" and holds_mark(arguments):
        raise Refusal(
            "The arguments hold a mark that stands for masked or cut text, and would write it over the real value. "
            "Change only the parts that you saw whole.",
            code="holds_mark",
        )


def _start_checking(
    schema: InputSchema, arguments: JsonObject, tier: Tier, client: str
) -> Callable[[], Awaitable[None]] | None:
    """Checks the arguments now if that is quick. If not, it gives a function that checks them in a thread."""
    if tier == "read" and schema.passes_at_once(arguments):
        return None
    if tier == "read" or is_within(arguments, *_QUICK_TO_SEARCH):
        with suppress(OutOfTime):
            _check_arguments(schema, arguments, tier, _CHECK_SECONDS_ON_LOOP)
            return None
    check = partial(_check_arguments, schema, arguments, tier, _CHECK_SECONDS_IN_THREAD)
    return partial(_CHECK_THREAD.run, client, check)
