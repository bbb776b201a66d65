"""Puts what happens outside a call on the record, redacted."""

import logging
from functools import partial
from typing import NamedTuple

from doorward.api.messages import JsonObject, Kind, Topic
from doorward.audit import Record
from doorward.errors import RecordError
from doorward.gate.backlog import Backlog
from doorward.gate.feed import Feed
from doorward.redaction import Redactor

log = logging.getLogger(__name__)


class Note(NamedTuple):
    kind: Kind
    summary: str
    source: str | None
    alarming: bool


class Journal:
    def __init__(self, record: Record, redactor: Redactor, changes: Feed[Topic]) -> None:
        self.record = record
        self.backlog = Backlog(record, lambda: changes.tell("history"))
        self.notes: Feed[Note] = Feed()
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
            self.backlog.clear()
            write()
        except RecordError as error:
            log.error("Not on record yet: %s (%s)", summary, error)
            self.backlog.keep(write, routine=kind not in ("permission", "token", "daemon"))
        self._changes.tell("history")
        self.notes.tell(Note(kind, summary, source, alarming))
