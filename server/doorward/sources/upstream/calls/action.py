"""One call to an upstream."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from mcp_types import METHOD_NOT_FOUND

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, OutcomeUnknown, Refusal
from doorward.gate.caller import Progress
from doorward.gate.policy.conditions import TARGET
from doorward.gate.source import Action, Context, Description, PathsIn
from doorward.mcp_compat.wire import TOOL_CALL, is_one_text
from doorward.redaction import Cleaned, Redactor
from doorward.redaction.limits import all_texts
from doorward.redaction.marks import TRUNCATED, TRUNCATED_KEY
from doorward.sources.upstream.calls.cards import (
    MATCHING_STEPS_IN_THREAD,
    MATCHING_STEPS_ON_LOOP,
    ReplacedText,
    argument_fields,
)
from doorward.sources.upstream.calls.parts import PartReader, starts_a_part
from doorward.sources.upstream.calls.rereading import Rereader
from doorward.sources.upstream.calls.resolving import PathResolver, size_of, tested_paths
from doorward.sources.upstream.calls.results import EMPTY_RESULTS, checked_result
from doorward.sources.upstream.calls.summaries import call_summary
from doorward.sources.upstream.calls.targets import find_targets, unexplained_texts
from doorward.sources.upstream.calls.uri_aliases import UriAliases
from doorward.sources.upstream.connection.messages import LONGEST_MESSAGE, MOST_VALUES, ReplyTooLong
from doorward.sources.upstream.connection.session import SessionEnded
from doorward.sources.upstream.connection.supervisor import UpstreamSupervisor
from doorward.sources.upstream.marks.call import MarkedCall, moves_files
from doorward.sources.upstream.tools.input_schema import InputSchema
from doorward.words import phrase

_READY_SECONDS = 15
_FRESH_SECONDS = 1
_LONGEST_PROGRESS_MESSAGE = 1024
_MOST_USUAL_FIELDS = 8
_LONGEST_KEY = 64
_QUICK_TO_RESOLVE = 1024
_MOST_SUBJECTS = 16  # paths under which the history finds a call that has several


@dataclass(eq=False, kw_only=True)
class UpstreamAction(Action):
    native: bool = True
    cancellable: bool = True
    targets: tuple[str, ...] = ()
    method: str
    name: str  # of the tool, as the upstream has it
    marks: MarkedCall
    supervisor: UpstreamSupervisor
    is_offered: Callable[[], bool]
    prepare_read: Callable[[str, JsonObject], "UpstreamAction"]
    aliases: UriAliases | None
    redactor: Redactor
    schema: InputSchema
    folders: tuple[str, ...]  # of this machine, from which its server may count a relative path
    unfinished_check: Callable[[], Awaitable[None]] | None = None  # of arguments that take too long for the event loop
    is_checked: bool = False

    def take_arguments(self, *, is_target_chosen: bool) -> None:
        """Once `marks` has put the masked values back."""
        marks, targets = self.marks, self.marks.targets
        self.arguments = marks.sent
        if marks.restorer is not None:
            self.arguments_to_record = marks.marked
        self.summary = call_summary(self.name, self.supervisor.name, marks.marked, targets, self.redactor)
        self.target, self.targets, self.targets_owner = targets.name, targets.paths, targets.owners
        self.other_paths = targets.other_paths
        if self.operation.tier != "read" and not is_target_chosen:
            self.other_paths += unexplained_texts(marks.marked, self.schema.parameters, targets)
        if len(targets.paths) > 1:
            self.subjects = targets.paths[:_MOST_SUBJECTS]
        self.like = {key: value for key, value in targets.arguments.items() if value is marks.marked[key]}

    async def finish_checking(self) -> None:
        if self.is_checked:
            return
        if self.unfinished_check is not None:
            await self.unfinished_check()
        if self.operation.tier == "read":
            text = "\n".join(all_texts(self.arguments))
            self.needs_operator = await self.redactor.run(self.marks.client, text, partial(self.marks.check_read, text))
        else:
            self.needs_operator = (await self.marks.review_write()).needs_operator
        self.is_checked = True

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
        self.marks.max_result_chars = context.max_result_chars
        progress = self._redacting(context.progress) if context.progress else None
        try:
            if self.operation.tier == "read":
                return await self._run_read(progress)
            return await self.marks.send_write(partial(self._run, progress))
        except (CallFailed, OutcomeUnknown) as error:
            await self.marks.mask_error(error)
            raise

    async def _run(self, progress: Progress | None) -> JsonObject:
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
        received: list[JsonObject] = []
        # The rules find defaults in `Operation.parameters`, which a tool that takes any argument does not have.
        if self.schema.takes_undeclared and self.schema.defaults:
            received.append(self.schema.defaults | self.arguments)
        targets = [*self.other_paths, *self.marks.targets.decoded_uris]
        left_out = {name: value for name, value in self.schema.defaults.items() if self.arguments.get(name) is None}
        if left_out:
            targets += find_targets(left_out).paths
        if targets:
            received.append({TARGET: targets})
        return received

    async def as_resolved(self, keys: frozenset[str], paths_in: PathsIn) -> list[JsonObject]:
        targets = self.marks.targets
        tested = tested_paths(targets._replace(other_paths=self.other_paths), keys)
        size = size_of(tested)
        if not size:
            return []
        resolver = PathResolver(self.folders, targets.base)
        if moves_files(self.marks.tool):
            return [await asyncio.to_thread(resolver.resolved_move, tested, targets.paths, paths_in)]
        if size <= _QUICK_TO_RESOLVE:
            return [resolver.resolved(tested)]
        return [await asyncio.to_thread(resolver.resolved, tested)]

    async def why_person_must_decide(self, operators: frozenset[str]) -> str | None:
        return None  # an upstream has no members or roles to look up

    def describe(self) -> Description:
        return self._describe(MATCHING_STEPS_ON_LOOP)

    async def look_up(self) -> Description:
        """With more time for its diffs."""
        last_read = self.marks.last_read()
        if self.marks.written_file and (self.marks.review is None or self.marks.review.last_read is None):
            await self.marks.review_write()  # after a restart, `changes_since` has only now read the file
        shown = [self.arguments, last_read.text if last_read else None]
        return await self.redactor.run(self.marks.client, shown, partial(self._describe, MATCHING_STEPS_IN_THREAD))

    async def note_facts(self) -> JsonObject | None:
        return await Rereader(self.marks, self._read).note_facts()

    async def changes_since(self, facts: JsonObject) -> list[str]:
        return await Rereader(self.marks, self._read).changes_since(facts)

    def note_result_cut(self) -> None:
        self.marks.note_result_cut()

    def clean(self, result: JsonObject, redactor: Redactor) -> Cleaned:
        cleaned = self.marks.clean(result)
        if self.aliases and cleaned.masked:
            self.aliases.tag_masked_uris(result, cleaned)
        return cleaned

    async def _run_read(self, progress: Progress | None) -> JsonObject:
        result = await self._run(progress)
        for key, value in self.arguments.items():
            if type(value) in (int, float) and starts_a_part(key[:_LONGEST_KEY]):
                reader = PartReader(self.marks, self.schema.parameters, self._read)
                self.marks.secret_lines = await reader.secret_lines(key, result)
                break
        return result

    def _describe(self, matching_steps: int) -> Description:
        review, restorer = self.marks.review, self.marks.restorer
        replaced = None
        warnings = []
        if review is not None:
            warnings += review.warnings
            if review.content_key and review.last_read and review.last_read.text:
                replaced = ReplacedText(review.content_key, review.last_read.text)
        elif self.needs_operator:
            warnings.append(phrase("This read would send a vendor's key or a private key to the upstream."))
        if restorer is not None and restorer.values and not restorer.secret_marks:
            warnings.append(phrase("The client gave some addresses or folders as marks, so a restart drops it."))
        fields = argument_fields(self.arguments, replaced, matching_steps)
        return Description(self.summary, fields, tuple(warnings), self.marks.secrets)

    async def _read(self, tool: str, arguments: JsonObject) -> tuple[MarkedCall, JsonObject]:
        read = self.prepare_read(tool, arguments)
        await read.finish_checking()
        await read.ready()
        return read.marks, await read._run(None)

    async def _send(self, progress: Progress | None) -> JsonObject:
        session = self.supervisor.session
        if session is None:
            raise Refusal(phrase("The upstream is down, so nothing was sent."), code="upstream_down")
        if not self.is_offered():
            raise Refusal(phrase("The tool was withdrawn or changed. Nothing ran."), code="tool_changed")
        params = {"name": self.name, "arguments": self.arguments} if self.method == TOOL_CALL else self.arguments
        try:
            sent = await session.request(self.method, params, self.schema.headers(self.arguments), progress)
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
        style = self.marks.style._replace(known=self.marks.secrets)

        async def relay(progress: float, total: float | None, message: str | None) -> None:
            if message:
                # A long one is left out: redacting it would hold the event loop, and a cut could halve a secret.
                is_short = len(message) <= _LONGEST_PROGRESS_MESSAGE
                message = self.redactor.text(message, style) if is_short else TRUNCATED
            await report(progress, total, message)

        return relay
