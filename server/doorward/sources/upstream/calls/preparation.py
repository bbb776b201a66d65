"""Turns a client's arguments into a call to an upstream: puts their marks back, and checks them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from doorward.api.messages import JsonObject
from doorward.errors import Refusal
from doorward.gate.arguments import CpuDeadline, OutOfTime
from doorward.gate.source import Tool
from doorward.mcp_compat.wire import COMPLETION, TOOL_CALL
from doorward.redaction import RedactionStyle, Redactor
from doorward.redaction.limits import is_within
from doorward.sources.upstream.calls.action import UpstreamAction
from doorward.sources.upstream.calls.uri_aliases import UriAliases
from doorward.sources.upstream.connection.supervisor import UpstreamSupervisor
from doorward.sources.upstream.marks.call import MarkedCall
from doorward.sources.upstream.marks.memory import MarkMemory
from doorward.sources.upstream.tools.definitions import ToolDefinition
from doorward.words import phrase
from doorward.worker_thread import WorkerThread

# CPU time for checking one call's arguments. Clients take turns at the thread.
_CHECK_SECONDS_ON_LOOP = 0.005
_CHECK_SECONDS_IN_THREAD = 2.0
_RELAYED_CHECK_SECONDS = 0.025
_QUICK_TO_SEARCH = 1024, 128 << 10  # for marks and targets; in values and characters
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
        self._memory = MarkMemory()
        self.folders: tuple[str, ...] = ()  # see `server_folders`

    def prepare(self, tool: str, arguments: JsonObject, client: str, style: RedactionStyle) -> UpstreamAction:
        config = self._supervisor.config
        offer = self._offered()[tool]
        name, schema = offer.definition.name, offer.definition.schema
        (operation,) = offer.tool.operations
        is_tool = offer.tool.listed  # otherwise it stands for a method such as `resources/read`
        arguments = schema.as_sent(arguments)
        if not is_tool:
            arguments = self._relayed_arguments(offer.definition, arguments)
        action = UpstreamAction(
            operation=operation,
            arguments=arguments,
            summary=name,
            seconds=config.timeout_seconds,
            method=TOOL_CALL if is_tool else name,
            name=name,
            marks=MarkedCall(self._redactor, self._memory, client, style, tool, operation.tier, arguments, arguments),
            supervisor=self._supervisor,
            is_offered=lambda: self._offered().get(tool) is offer,
            prepare_read=partial(self._prepare_read, client=client, style=style),
            aliases=self._aliases if config.resources else None,
            redactor=self._redactor,
            schema=schema,
            folders=self.folders,
        )
        _start_checking(action, (config.targets if is_tool else _RELAYED_TARGETS).get(name))
        return action

    def _relayed_arguments(self, definition: ToolDefinition, arguments: JsonObject) -> JsonObject:
        definition.schema.check(arguments, CpuDeadline(_RELAYED_CHECK_SECONDS))  # the lines below rely on it
        if definition.name == COMPLETION and _COMPLETED.get(str(arguments["ref"].get("type"))) not in self._offered():
            raise Refusal(f"The upstream {self._supervisor.name} does not pass those through.", code="out_of_scope")
        if definition.name == "resources/read":
            return {"uri": self._aliases.real(arguments["uri"])}  # here, so that rules see the real one
        return arguments

    def _prepare_read(self, tool: str, arguments: JsonObject, client: str, style: RedactionStyle) -> UpstreamAction:
        """For repeating a read. Its tool may have been withdrawn since, or given another tier."""
        offer = self._offered().get(tool)
        if offer is None or offer.tool.operations[0].tier != "read":
            raise Refusal(phrase("The tool was withdrawn or changed. Nothing ran."), code="tool_changed")
        return self.prepare(tool, arguments, client, style)


def _start_checking(action: UpstreamAction, target_key: str | None) -> None:
    """Puts marks back and checks the arguments now, as far as that is quick. The action does the rest in a thread."""
    marks, schema = action.marks, action.schema

    def put_back() -> None:
        marks.put_back(target_key)
        action.take_arguments(is_target_chosen=target_key is not None)

    def check_in_thread() -> None:
        if not is_small:
            put_back()
        schema.check(marks.sent, CpuDeadline(_CHECK_SECONDS_IN_THREAD))

    is_small = is_within(marks.marked, *_QUICK_TO_SEARCH)
    if is_small:
        put_back()
        if schema.passes_at_once(marks.sent):
            return
        with suppress(OutOfTime):
            schema.check(marks.sent, CpuDeadline(_CHECK_SECONDS_ON_LOOP))
            return
    action.unfinished_check = partial(_CHECK_THREAD.run, marks.client, check_in_thread)
