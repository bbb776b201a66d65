"""One call to an upstream."""

import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial

from mcp_types import METHOD_NOT_FOUND

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, OutcomeUnknown, Refusal
from doorward.gate.caller import Progress
from doorward.gate.source import Action, Context, Description
from doorward.mcp_compat.wire import TOOL_CALL, is_one_text
from doorward.redaction import Cleaned, RedactionStyle, Redactor
from doorward.redaction.marks import TRUNCATED, TRUNCATED_KEY
from doorward.sources.upstream.calls.cards import argument_fields
from doorward.sources.upstream.calls.results import EMPTY_RESULTS, checked_result
from doorward.sources.upstream.calls.uri_aliases import UriAliases
from doorward.sources.upstream.connection.messages import LONGEST_MESSAGE, MOST_VALUES, ReplyTooLong
from doorward.sources.upstream.connection.session import SessionEnded
from doorward.sources.upstream.connection.supervisor import UpstreamSupervisor
from doorward.sources.upstream.tools.input_schema import InputSchema

_READY_SECONDS = 15
_FRESH_SECONDS = 1
_LONGEST_PROGRESS_MESSAGE = 1024
_MOST_USUAL_FIELDS = 8


@dataclass(eq=False, kw_only=True)
class UpstreamAction(Action):
    native: bool = True
    cancellable: bool = True
    targets: tuple[str, ...] = ()
    method: str
    params: JsonObject
    headers: Mapping[str, str]
    supervisor: UpstreamSupervisor
    is_offered: Callable[[], bool]
    style: RedactionStyle
    aliases: UriAliases | None
    redactor: Redactor
    schema: InputSchema
    unfinished_check: Callable[[], Awaitable[None]] | None  # of arguments that take too long for the event loop

    async def finish_checking(self) -> None:
        if self.unfinished_check is not None:
            await self.unfinished_check()
            self.unfinished_check = None

    @property
    def is_ready(self) -> bool:
        session = self.supervisor.session
        if session is None or session.changes_checked != session.possible_changes:
            return False
        return self.supervisor.listed_at >= self._fresh_since()

    async def ready(self) -> None:
        if not self.is_ready:
            session, seconds = self.supervisor.session, self.seconds * 0.8
            # A server that does one thing at a time lists its tools only after the calls that it is working on.
            patience = seconds if session and session.open_calls else min(_READY_SECONDS, seconds)
            await self.supervisor.ready(patience, self._fresh_since())

    async def run(self, context: Context) -> JsonObject:
        await self.finish_checking()  # the gate has done so; this keeps any other caller from sending them unchecked
        progress = self._redacting(context.progress) if context.progress else None
        try:
            try:
                return await self._send(progress)
            except SessionEnded:
                if self.operation.tier != "read":
                    raise
                await self.ready()
                return await self._send(progress)
        except OutcomeUnknown as error:
            if self.operation.tier == "read":
                raise CallFailed(error.message, code="upstream_error") from None
            raise
        except ReplyTooLong:
            limits = f"{LONGEST_MESSAGE >> 20} MiB or {MOST_VALUES:,} values"
            text = f"{TRUNCATED} The reply was left out, because it is over {limits}."
            if self.method != TOOL_CALL:
                raise CallFailed(text, code="upstream_error") from None
            return {"content": [{"type": "text", "text": text}], "_meta": {TRUNCATED_KEY: True}}

    def as_received(self) -> list[JsonObject]:
        """The rules find defaults in `Operation.parameters`, which a tool that takes any argument does not have."""
        if self.schema.takes_undeclared and self.schema.defaults:
            return [self.schema.defaults | self.arguments]
        return []

    async def why_person_must_decide(self, operators: frozenset[str]) -> str | None:
        return None  # an upstream has no members or roles to look up

    def describe(self) -> Description:
        return Description(self.summary, argument_fields(self.arguments))

    def clean(self, result: JsonObject, redactor: Redactor) -> Cleaned:
        cleaned = redactor.clean_result(result, self.style)
        if self.aliases and cleaned.masked:
            self.aliases.tag_masked_uris(result, cleaned)
        return cleaned

    async def _send(self, progress: Progress | None) -> JsonObject:
        session = self.supervisor.session
        if session is None:
            raise Refusal("The upstream is down, so nothing was sent.", code="upstream_down")
        if not self.is_offered():
            raise Refusal("The tool was withdrawn or changed. Nothing ran.", code="tool_changed")
        try:
            sent = await session.request(self.method, self.params, self.headers, progress)
        except CallFailed as error:
            if error.details.get("upstreamCode") != METHOD_NOT_FOUND or self.method not in EMPTY_RESULTS:
                raise
            return EMPTY_RESULTS[self.method]
        if len(sent) <= _MOST_USUAL_FIELDS and is_one_text(sent.get("content")):
            return checked_result(self.method, sent)
        return await self.redactor.run(self.supervisor.name, sent, partial(checked_result, self.method, sent))

    def _fresh_since(self) -> float:
        """A server may change or restart without a word, and a non-read cannot be taken back."""
        return 0.0 if self.operation.tier == "read" else time.monotonic() - _FRESH_SECONDS

    def _redacting(self, report: Progress) -> Progress:
        async def relay(progress: float, total: float | None, message: str | None) -> None:
            if message:
                # A long one is left out: redacting it would hold the event loop, and a cut could halve a secret.
                is_short = len(message) <= _LONGEST_PROGRESS_MESSAGE
                message = self.redactor.text(message, self.style) if is_short else TRUNCATED
            await report(progress, total, message)

        return relay
