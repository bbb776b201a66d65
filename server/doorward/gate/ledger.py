"""Writes calls on the record, redacted, and makes the replies that say a call did not run."""

import logging
from functools import partial

from doorward import audit
from doorward.api.messages import Outcome, Topic
from doorward.audit import Record, Step
from doorward.errors import DoorwardError, RecordError
from doorward.gate.backlog import Backlog
from doorward.gate.call import Request, error_reply
from doorward.gate.caller import Reply
from doorward.gate.feed import Feed
from doorward.gate.policy import Barred
from doorward.redaction import Redactor

log = logging.getLogger(__name__)

_LONGEST_NAME = 200
_LONGEST_SUMMARY = 500
_LONGEST_MESSAGE = 8192


class Ledger:
    def __init__(self, record: Record, backlog: Backlog, redactor: Redactor, changes: Feed[Topic]) -> None:
        self.record = record
        self._backlog = backlog
        self.redactor = redactor
        self._changes = changes

    def write(self, request: Request, step: Step) -> None:
        """Raises `RecordError`. The step's own texts must be redacted already."""
        self._backlog.clear()
        self._write(request, step)

    def _write(self, request: Request, step: Step) -> None:
        edition = self.record.edition()
        if request.record_id is None or request.record_edition != edition:
            request.record_id, request.record_edition = self.record.add_call(self.entry(request), step), edition
        else:
            self.record.add_step(request.record_id, step)
        self._changes.tell("history")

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
        if isinstance(error, Barred) and error.key[:1] == ("rules",):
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

    def entry(self, request: Request) -> audit.Call:
        caller, operation, action = request.caller, request.operation, request.action
        name = self._name(request)
        targets = () if action is None else (action.target, *action.subjects)
        return audit.Call(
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
