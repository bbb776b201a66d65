"""One call to an upstream."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from mcp_types import METHOD_NOT_FOUND

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, OutcomeUnknown, Refusal
from doorward.gate.caller import Progress
from doorward.gate.source import Action, Context, Description
from doorward.redaction import Cleaned, Redactor, Style
from doorward.redaction.marks import TRUNCATED, TRUNCATED_KEY
from doorward.sources.upstream.cards import argument_fields
from doorward.sources.upstream.link import Link, SessionEnded
from doorward.sources.upstream.results import NOTHING, TOOL_CALL, checked
from doorward.sources.upstream.supervisor import Supervisor
from doorward.sources.upstream.wire import LONGEST_MESSAGE, TooLong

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
    style: Style
    redactor: Redactor

    async def run(self, context: Context) -> JsonObject:
        progress = self._redacting(context.progress) if context.progress else None
        try:
            try:
                return await self._send(progress)
            except SessionEnded:
                if self.operation.tier != "read":
                    raise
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

    def describe(self) -> Description:
        return Description(self.summary, list(argument_fields(self.arguments)))

    def clean(self, result: JsonObject, redactor: Redactor) -> Cleaned:
        return redactor.clean_result(result, self.style)

    async def _send(self, progress: Progress | None) -> JsonObject:
        link = self.supervisor.link
        if link and self.operation.tier != "read" and self._has_been_idle(link):
            link.doubt()  # a server may change or restart without a word, and this call cannot be taken back
        if link is None or link.checked != link.doubts:
            link = await self.supervisor.ready(min(_READY_SECONDS, self.seconds * 0.8))
        if not self.is_offered():
            raise Refusal("The tool was withdrawn or changed. Nothing ran.", code="tool_changed")
        try:
            return checked(self.method, await link.request(self.method, self.params, self.headers, progress))
        except CallFailed as error:
            if error.details.get("upstreamCode") != METHOD_NOT_FOUND or self.method not in NOTHING:
                raise
            return NOTHING[self.method]

    def _has_been_idle(self, link: Link) -> bool:
        return not link.calls and time.monotonic() - self.supervisor.checked_at > _FRESH_SECONDS

    def _redacting(self, report: Progress) -> Progress:
        async def relay(progress: float, total: float | None, message: str | None) -> None:
            await report(
                progress, total, message and self.redactor.text(message, self.style)[:_LONGEST_PROGRESS_MESSAGE]
            )

        return relay
