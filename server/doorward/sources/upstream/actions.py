"""One call to an upstream."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from mcp_types import METHOD_NOT_FOUND

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, OutcomeUnknown, Refusal
from doorward.gate.caller import Progress
from doorward.gate.source import Action, Context, Description
from doorward.mcp_compat.wire import TOOL_CALL
from doorward.redaction import Cleaned, RedactionStyle, Redactor
from doorward.redaction.marks import TRUNCATED, TRUNCATED_KEY
from doorward.sources.upstream.aliases import Aliases
from doorward.sources.upstream.cards import argument_fields
from doorward.sources.upstream.link import SessionEnded
from doorward.sources.upstream.results import LONGEST_MESSAGE, NOTHING, TooLong, checked
from doorward.sources.upstream.schemas import InputSchema
from doorward.sources.upstream.supervisor import Supervisor

_READY_SECONDS = 15
_FRESH_SECONDS = 1
_LONGEST_PROGRESS_MESSAGE = 1024


@dataclass(eq=False, kw_only=True)
class UpstreamAction(Action):
    native: bool = True
    cancellable: bool = True
    method: str
    params: JsonObject
    headers: Mapping[str, str]
    supervisor: Supervisor
    is_offered: Callable[[], bool]
    style: RedactionStyle
    aliases: Aliases | None
    redactor: Redactor
    schema: InputSchema

    @property
    def is_ready(self) -> bool:
        link = self.supervisor.link
        return link is not None and link.checked == link.doubts and self.supervisor.checked_at >= self._fresh_since()

    async def ready(self) -> None:
        if not self.is_ready:
            link, seconds = self.supervisor.link, self.seconds * 0.8
            # A server that does one thing at a time lists its tools only after the calls that it is working on.
            patience = seconds if link and link.calls else min(_READY_SECONDS, seconds)
            await self.supervisor.ready(patience, self._fresh_since())

    async def run(self, context: Context) -> JsonObject:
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
        except TooLong:
            text = f"{TRUNCATED} The reply was left out, because it is over {LONGEST_MESSAGE >> 20} MiB."
            if self.method != TOOL_CALL:
                raise CallFailed(text, code="upstream_error") from None
            return {"content": [{"type": "text", "text": text}], "_meta": {TRUNCATED_KEY: True}}

    def readings(self) -> list[JsonObject]:
        """The rules find defaults in `Operation.parameters`, which a tool that takes any argument does not have."""
        if self.schema.takes_undeclared and self.schema.defaults:
            return [self.schema.defaults | self.arguments]
        return []

    def describe(self) -> Description:
        return Description(self.summary, list(argument_fields(self.arguments)))

    def clean(self, result: JsonObject, redactor: Redactor) -> Cleaned:
        cleaned = redactor.clean_result(result, self.style)
        if self.aliases and cleaned.masked:
            self.aliases.give(result, cleaned)
        return cleaned

    async def _send(self, progress: Progress | None) -> JsonObject:
        link = self.supervisor.link
        if link is None:
            raise Refusal("The upstream is down, so nothing was sent.", code="upstream_down")
        if not self.is_offered():
            raise Refusal("The tool was withdrawn or changed. Nothing ran.", code="tool_changed")
        try:
            return checked(self.method, await link.request(self.method, self.params, self.headers, progress))
        except CallFailed as error:
            if error.details.get("upstreamCode") != METHOD_NOT_FOUND or self.method not in NOTHING:
                raise
            return NOTHING[self.method]

    def _fresh_since(self) -> float:
        """A server may change or restart without a word, and a non-read cannot be taken back."""
        return 0.0 if self.operation.tier == "read" else time.monotonic() - _FRESH_SECONDS

    def _redacting(self, report: Progress) -> Progress:
        async def relay(progress: float, total: float | None, message: str | None) -> None:
            await report(
                progress, total, message and self.redactor.text(message, self.style)[:_LONGEST_PROGRESS_MESSAGE]
            )

        return relay
