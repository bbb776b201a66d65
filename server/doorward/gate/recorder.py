"""Puts calls and events on the record, and keeps what the record cannot take yet.

The record must say what ran, so only secrets are masked in it. What a client reads back is masked like any result.
"""

import hashlib
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from doorward.api.messages import JsonObject, Kind, Outcome, Topic
from doorward.audit import CallStep, Record, RecordedCall, Step
from doorward.errors import DoorwardError, RecordError
from doorward.gate.call import Call, CallState, encode_arguments, error_reply
from doorward.gate.caller import Caller, Reply
from doorward.gate.policy.access import PolicyRefusal
from doorward.gate.shared_commit import SharedCommit
from doorward.gate.source import Batch
from doorward.redaction import PLAIN, SECRETS_ONLY, WHOLE_BOUNDS, RedactionStyle, Redactor
from doorward.redaction.limits import all_texts
from doorward.redaction.marks import SECRET_MARK
from doorward.signals import Signal
from doorward.times import iso_time
from doorward.words import phrase

log = logging.getLogger(__name__)

_MOST_KEPT = 1000
_MOST_KEPT_WITH_ROUTINE = 100
_LONGEST_NAME = 200
_LONGEST_SUMMARY = 500
_LONGEST_MESSAGE = 8192
# Past these, the record keeps an excerpt and a digest. Any client can send such calls without end.
_LARGEST_REFUSED_BYTES = 2048
_LARGEST_READ_BYTES = 8192
_MOST_NOTED_JOINS = 10
_MOST_TARGETS = 100


class Backlog:
    """What could not be put on record when it happened. It is written, in order, as soon as the record takes it."""

    def __init__(self, record: Record, written: Callable[[], None]) -> None:
        self._record = record
        self._written = written
        self._writes: deque[Callable[[], object]] = deque()
        self._since: float | None = None
        self._has_essential = False
        self._late = 0
        self._lost = 0

    def keep(self, write: Callable[[], object], *, is_routine: bool) -> None:
        """Others can cause routine entries without end, and must not crowd out an outcome or a revocation."""
        self._since = self._since or time.time()
        self._has_essential |= not is_routine
        if len(self._writes) < (_MOST_KEPT_WITH_ROUTINE if is_routine else _MOST_KEPT):
            self._writes.append(write)
        else:
            self._lost += 1

    def flush(self) -> None:
        """Comes before every write, so that a call's steps stay in order. Raises `RecordError`."""
        if self._since is None:
            return
        if self._record.low_on_space and not self._has_essential:
            return  # routine entries must wait for room, but outcomes and tightenings need not wait behind them
        while self._writes:
            try:
                self._writes[0]()
                self._late += 1
            except RecordError:
                if self._record.problem:
                    raise
                self._lost += 1  # the fault is this entry's, and would hold up all the rest
            self._writes.popleft()
        summary = phrase(
            "The record could not be written from {time} until now. Entries written late: {late}; lost: {lost}",
            time=iso_time(self._since),
            late=self._late,
            lost=self._lost,
        )
        self._record.add_event("daemon", summary, details={"written_late": self._late, "lost": self._lost})
        self._since, self._has_essential = None, False
        self._late = self._lost = 0
        self._written()

    def sweep(self) -> None:
        with suppress(RecordError):
            self.flush()


class Note(NamedTuple):
    kind: Kind
    summary: str
    source: str | None
    alarming: bool


class EventRecorder:
    """For what happens outside a call."""

    def __init__(self, record: Record, redactor: Redactor, changes: Signal[Topic]) -> None:
        self.record = record
        self.backlog = Backlog(record, lambda: changes.emit("history"))
        self.notes: Signal[Note] = Signal()
        self._redactor = redactor
        self._changes = changes

    def note(
        self,
        kind: Kind,
        summary: str,
        *,
        client: str | None = None,
        source: str | None = None,
        targets: tuple[str, ...] = (),
        details: JsonObject | None = None,
        fingerprint: str | None = None,
        alarming: bool = False,
    ) -> None:
        """Never raises: turning off and revoking must work on a full disk. `alarming` notes become alerts."""
        event = {"summary": summary, "targets": list(targets), "details": details or {}}
        clean = self._redactor.clean(event, style=SECRETS_ONLY).value
        summary = self._redactor.text(clean["summary"])  # for the log and alerts, which others may read
        if kind not in ("request", "moderation"):
            log.log(logging.WARNING if alarming else logging.INFO, "%s", summary)
        write = partial(
            self.record.add_event,
            kind,
            clean["summary"],
            client=client,
            source=source,
            targets=tuple(clean.get("targets", ())),
            details=clean.get("details", {}),
            fingerprint=fingerprint,
        )
        try:
            self.backlog.flush()
            write()
        except RecordError as error:
            log.error("Not on record yet: %s (%s)", summary, error)
            self.backlog.keep(write, is_routine=kind not in ("permission", "token", "daemon"))
        self._changes.emit("history")
        self.notes.emit(Note(kind, summary, source, alarming))

    def note_read(self, read: RecordedCall) -> None:
        """For what a client is given without a call. Raises `RecordError`, and then it must not be given."""
        self.backlog.flush()
        self.record.add_call(read, Step("ok"))
        self._changes.emit("history")


class CallRecorder:
    """Writes each step of a call, and makes the replies that say a call did not run."""

    def __init__(self, record: Record, backlog: Backlog, redactor: Redactor, changes: Signal[Topic]) -> None:
        self.record = record
        self._backlog = backlog
        self._redactor = redactor
        self._changes = changes
        self._shared_commit = SharedCommit(self._try_to_write)

    async def mask_arguments(self, call: Call) -> None:
        """For a call that is recorded whole. It comes before `write`, which must not hold up the event loop."""
        if call.masked_arguments is None:
            arguments = _what_runs(call)
            job = partial(self._masked_whole, arguments)
            call.masked_arguments, call.has_secret = await self._redactor.run(call.caller.name, arguments, job)

    def write(self, call: Call, step: Step) -> None:
        """Raises `RecordError`. The step's own texts must be redacted already."""
        self._backlog.flush()
        self._write({call: step})

    async def write_shared(self, call: Call, step: Step, *, is_alone: bool) -> None:
        """As `write`, in one commit with the steps of other calls. `is_alone` says that no other is at work."""
        if not await self._shared_commit.add(call, step, is_alone=is_alone):
            self.write(call, step)
        if call.unwritten_notes:
            self._write_notes(call)

    def write_waiting_steps(self) -> None:
        """Before a step of a call that is at work, which must not overtake one that waits for the shared commit."""
        self._shared_commit.commit()

    def write_if_possible(self, call: Call, step: Step) -> None:
        """For a step that must take effect whatever the disk does: a refusal, or the outcome of what already ran."""
        try:
            self.write(call, step)
        except RecordError as error:
            log.error(
                "Not on record yet: %s by %s was %s (%s)", self._name(call), call.caller.name, step.outcome, error
            )
            call.last_step = step
            self._backlog.keep(partial(self._write, {call: step}), is_routine=call.record_id is None)

    def refuse(
        self,
        call: Call,
        error: DoorwardError,
        outcome: Outcome = "refused",
        decided_by: str | None = None,
        facts: JsonObject | None = None,
    ) -> Reply:
        """Ends the call."""
        if isinstance(error, PolicyRefusal) and error.key[:1] == ("rules",):
            decided_by = f"rule:{int(error.key[1]) + 1}"
        reply = self.reply_for(error)
        self.write_if_possible(call, Step(outcome, decided_by, error.code, reply.body["message"], facts=facts))
        return call.end(reply)

    def reply_for(self, error: DoorwardError) -> Reply:
        details = self._redactor.clean(error.details).value if error.details else {}
        return error_reply(error.code, self.text(error.message), details)

    def note_joined(self, call: Call, caller: Caller) -> None:
        """Only the first few: a client may ask after its call all night."""
        call.joins += 1
        if call.joins <= _MOST_NOTED_JOINS:
            way = f"{caller.transport} ({caller.fingerprint})" if caller.fingerprint else caller.transport
            note = phrase("The same call came again over {transport}, and joined this one.", transport=way)
            call.unwritten_notes += (note,)
            self._write_notes(call)

    def note_collected(self, call: Call) -> None:
        if call.last_step is not None:
            outcome, _, error, *_ = call.last_step
            self.write_if_possible(call, Step(outcome, error=error, note=phrase("The client collected the outcome.")))

    def add_step(self, call_id: int, edition: int, step: Step) -> None:
        """For a call of which only its row is still known. Nothing is written to a record that was replaced since."""

        def write() -> None:
            if self.record.edition() == edition:
                self.record.add_step(call_id, step)
                self._changes.emit("history")

        try:
            self._backlog.flush()
            write()
        except RecordError:
            self._backlog.keep(write, is_routine=False)

    def text(self, text: str, longest: int = _LONGEST_MESSAGE, style: RedactionStyle = PLAIN) -> str:
        """Masked and cut. It is quick however long the text is."""
        if len(text) > _LONGEST_MESSAGE:
            text = self._redactor.excerpt(text, style).value
        else:
            text = self._redactor.text(text, style)
        return text if len(text) <= longest else f"{text[:longest]}[truncated]"

    def _write_notes(self, call: Call) -> None:
        """They wait for the call's first step, and do not count as steps of its own."""
        step = call.last_step
        if step is not None:
            notes, call.unwritten_notes = call.unwritten_notes, ()
            for note in notes:
                self.write_if_possible(call, Step(step.outcome, note=note))
            call.last_step = step

    def _masked_whole(self, arguments: JsonObject) -> tuple[JsonObject, bool]:
        """And whether they hold a secret, or the mark that will be replaced by one."""
        masked, was_masked, was_cut = self._redactor.clean(arguments, WHOLE_BOUNDS, SECRETS_ONLY)
        return masked, was_masked or was_cut or bool(SECRET_MARK.search("\n".join(all_texts(arguments))))

    def _try_to_write(self, steps: dict[Call, Step]) -> bool:
        try:
            self._backlog.flush()
            self._write(steps)
        except RecordError:
            return False  # each is then tried alone, and gets its own error
        return True

    def _write(self, steps: dict[Call, Step]) -> None:
        edition = self.record.edition()
        entries: list[CallStep] = []
        for call, step in steps.items():
            if call.record_id is None or call.record_edition != edition:
                entries.append((self._entry(call, step.outcome), step))
            else:
                entries.append((call.record_id, step))
        for call, position in zip(steps, self.record.add_steps(entries), strict=True):
            if call.record_id is None or call.record_edition != edition:
                call.record_id, call.record_edition = position, edition
            call.last_step = steps[call]
        self._changes.emit("history")

    def _entry(self, call: Call, outcome: Outcome) -> RecordedCall:
        caller, operation, action = call.caller, call.operation, call.action
        name = self._name(call)
        targets: tuple[str | None, ...] = ()
        if action is not None:
            targets = (*(action.targets[:_MOST_TARGETS] or [action.target]), *action.subjects)
        arguments, facts = self._arguments(call, outcome)
        return RecordedCall(
            client=caller.name,
            transport=caller.transport,
            fingerprint=caller.fingerprint,
            source=call.source,
            tool=name,
            operation=operation.name if operation else None,
            tier=operation.tier if operation else None,
            targets=tuple(self.text(target, _LONGEST_SUMMARY, SECRETS_ONLY) for target in targets if target),
            summary=self.text(action.summary, _LONGEST_SUMMARY, SECRETS_ONLY) if action else name,
            arguments=arguments,
            facts=facts,
        )

    def _arguments(self, call: Call, outcome: Outcome) -> tuple[JsonObject, JsonObject | None]:
        """What the record keeps of them, and for an excerpt the facts that identify the whole."""
        # A batch that needs no card is kept whole by its rows.
        is_kept_whole = outcome == "pending" or (
            call.state is not CallState.RECEIVED and not isinstance(call.action, Batch)
        )
        if is_kept_whole and call.masked_arguments is not None:
            return call.masked_arguments, None
        arguments = _what_runs(call)
        encoded = encode_arguments(arguments)
        largest = _LARGEST_REFUSED_BYTES if call.state is CallState.RECEIVED else _LARGEST_READ_BYTES
        if len(encoded) <= largest:
            return self._redactor.clean(arguments, style=SECRETS_ONLY).value, None
        facts = {"arguments_bytes": len(encoded), "arguments_sha256": hashlib.sha256(encoded).hexdigest()}
        return self._redactor.excerpt(arguments, SECRETS_ONLY).value, facts

    def _name(self, call: Call) -> str:
        """A name that matched no tool is the client's own text."""
        return call.tool if call.source else self.text(call.tool, _LONGEST_NAME)


def _what_runs(call: Call) -> JsonObject:
    if call.action is None or call.action.arguments_to_record is None:
        return call.arguments
    return call.action.arguments_to_record
