"""Puts calls and events on the record, redacted, and keeps what the record cannot take yet."""

import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from doorward import audit
from doorward.api.messages import JsonObject, Kind, Outcome, Topic
from doorward.audit import Record, Step
from doorward.errors import DoorwardError, RecordError
from doorward.gate.call import Request, error_reply
from doorward.gate.caller import Reply
from doorward.gate.policy.access import PolicyRefusal
from doorward.redaction import Redactor
from doorward.signals import Signal
from doorward.times import iso_time

log = logging.getLogger(__name__)

_MOST_KEPT = 1000
_MOST_KEPT_WITH_ROUTINE = 100
_LONGEST_NAME = 200
_LONGEST_SUMMARY = 500
_LONGEST_MESSAGE = 8192


class Backlog:
    def __init__(self, record: Record, written: Callable[[], None]) -> None:
        self._record = record
        self._written = written
        self._writes: deque[Callable[[], object]] = deque()
        self._since: float | None = None
        self._late = self._lost = 0

    def keep(self, write: Callable[[], object], *, routine: bool) -> None:
        """Others can cause `routine` entries without end, and must not crowd out an outcome or a revocation."""
        self._since = self._since or time.time()
        if len(self._writes) < (_MOST_KEPT_WITH_ROUTINE if routine else _MOST_KEPT):
            self._writes.append(write)
        else:
            self._lost += 1

    def flush(self) -> None:
        """Comes before every write, so that a call's steps stay in order. Raises `RecordError`."""
        if self._since is None:
            return
        while self._writes:
            try:
                self._writes[0]()
                self._late += 1
            except RecordError:
                if self._record.problem:
                    raise
                self._lost += 1  # the fault is this entry's, and would hold up all the rest
            self._writes.popleft()
        summary = f"The record could not be written from {iso_time(self._since)} until now"
        counts = {"written_late": self._late, "lost": self._lost}
        self._record.add_event(
            "daemon", f"{summary}. Entries written late: {self._late}; lost: {self._lost}", details=counts
        )
        self._since, self._late, self._lost = None, 0, 0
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
        alarming: bool = False,
    ) -> None:
        """Never raises: turning off and revoking must work on a full disk. `alarming` notes become alerts."""
        clean = self._redactor.clean({"summary": summary, "targets": list(targets), "details": details or {}}).value
        summary = clean["summary"]
        if kind not in ("request", "moderation"):
            log.log(logging.WARNING if alarming else logging.INFO, "%s", summary)
        write = partial(
            self.record.add_event,
            kind,
            summary,
            client=client,
            source=source,
            targets=tuple(clean.get("targets", ())),
            details=clean.get("details", {}),
        )
        try:
            self.backlog.flush()
            write()
        except RecordError as error:
            log.error("Not on record yet: %s (%s)", summary, error)
            self.backlog.keep(write, routine=kind not in ("permission", "token", "daemon"))
        self._changes.emit("history")
        self.notes.emit(Note(kind, summary, source, alarming))


class CallRecorder:
    def __init__(self, record: Record, backlog: Backlog, redactor: Redactor, changes: Signal[Topic]) -> None:
        self.record = record
        self._backlog = backlog
        self.redactor = redactor
        self._changes = changes

    def write(self, request: Request, step: Step) -> None:
        """Raises `RecordError`. The step's own texts must be redacted already."""
        self._backlog.flush()
        self._write(request, step)

    def _write(self, request: Request, step: Step) -> None:
        edition = self.record.edition()
        if request.record_id is None or request.record_edition != edition:
            request.record_id, request.record_edition = self.record.add_call(self.entry(request), step), edition
        else:
            self.record.add_step(request.record_id, step)
        self._changes.emit("history")

    def write_if_possible(self, request: Request, step: Step) -> None:
        """For a step that must take effect whatever the disk does: a refusal, or the outcome of what already ran."""
        try:
            self.write(request, step)
        except RecordError as error:
            log.error(
                "Not on record yet: %s by %s was %s (%s)", self._name(request), request.caller.name, step.outcome, error
            )
            self._backlog.keep(partial(self._write, request, step), routine=request.record_id is None)

    def refuse(
        self, request: Request, error: DoorwardError, outcome: Outcome = "refused", decided_by: str | None = None
    ) -> Reply:
        if isinstance(error, PolicyRefusal) and error.key[:1] == ("rules",):
            decided_by = f"rule:{int(error.key[1]) + 1}"
        reply = self.reply_for(error)
        self.write_if_possible(request, Step(outcome, decided_by, error.code, reply.body["message"]))
        return reply

    def reply_for(self, error: DoorwardError) -> Reply:
        details = self.redactor.clean(error.details).value if error.details else {}
        return error_reply(error.code, self.text(error.message), details)

    def text(self, text: str, longest: int = _LONGEST_MESSAGE) -> str:
        text = self.redactor.text(text)
        return text if len(text) <= longest else f"{text[:longest]}[truncated]"

    def entry(self, request: Request) -> audit.RecordedCall:
        caller, operation, action = request.caller, request.operation, request.action
        name = self._name(request)
        targets = () if action is None else (action.target, *action.subjects)
        return audit.RecordedCall(
            client=caller.name,
            transport=caller.transport,
            fingerprint=caller.fingerprint,
            source=request.source,
            tool=name,
            operation=operation.name if operation else None,
            tier=operation.tier if operation else None,
            targets=tuple(self.text(target, _LONGEST_SUMMARY) for target in targets if target),
            summary=self.text(action.summary, _LONGEST_SUMMARY) if action else name,
            arguments=self.redactor.clean(request.arguments).value,
        )

    def _name(self, request: Request) -> str:
        """A name that matched no tool is the client's own text."""
        return request.tool if request.source else self.text(request.tool, _LONGEST_NAME)
