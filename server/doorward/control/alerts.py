"""Tells an operator who is away what needs them or has happened: through consoles, a webhook, a bot and phones."""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import httpx2

from doorward.api.messages import Alert
from doorward.config.model import AlertsConfig
from doorward.control.components import Components
from doorward.control.outbox import GIVEN_UP, Outbox
from doorward.control.phone.ntfy import NTFY_MESSAGE_BYTES
from doorward.control.unattended import UnattendedRuns, report_lines
from doorward.errors import CallFailed, DoorwardError, OutcomeUnknown, RecordError
from doorward.gate.policy.access import TIER_WORDS
from doorward.gate.policy.chats import is_among
from doorward.gate.recorder import Note
from doorward.times import Deadline
from doorward.words import phrase

_LONGEST_LINE = 300
_WEBHOOK_SECONDS = 10
_MOST_REFUSALS = 3
_KINDS: dict[str, Literal["outage", "definition", "auth"]] = {
    "outage": "outage",
    "definition": "definition",
    "auth": "auth",
}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")


@dataclass
class AlertChannel:
    """The webhook or the bot of `[alerts]`. Unlike an operator's phone, it cannot be answered."""

    name: Literal["webhook", "bot"]
    outbox: Outbox = field(default_factory=Outbox)
    pause: Deadline = field(default_factory=lambda: Deadline(0))
    sending: asyncio.Task[None] | None = None
    is_failing: bool = False
    # What the platform has refused, perhaps for its words. It goes alone, or it would take newer lines down with it.
    refused: Outbox = field(default_factory=Outbox)
    refusals: int = 0


class Alerts:
    def __init__(self, daemon: Components) -> None:
        self._daemon = daemon
        self._reported: set[str] = set()
        self._webhook, self._bot = AlertChannel("webhook"), AlertChannel("bot")
        self._unattended = UnattendedRuns(daemon.services.recorder.record, daemon.services.paths)
        self._looking: asyncio.Task[None] | None = None
        self._last_look = time.monotonic()
        daemon.services.recorder.notes.listen(self._raise_if_alarming)
        daemon.settings.changes.listen(lambda _: self._follow_config())
        self._follow_config()

    def sweep(self) -> None:
        config = self._daemon.settings.config.alerts
        self._raise_for_unseen_calls(config)
        self.note_delivered_reports()
        is_time_to_look = time.monotonic() - self._last_look >= config.batch_seconds
        if is_time_to_look and _is_idle(self._looking) and not self._daemon.gate.presence.in_use:
            self._last_look = time.monotonic()
            self._looking = asyncio.create_task(self._report_unattended_runs())
        for channel in self._webhook, self._bot:
            if (channel.outbox or channel.refused) and channel.pause.passed and _is_idle(channel.sending):
                channel.sending = asyncio.create_task(self._send(channel, config))

    def note_delivered_reports(self) -> None:
        """The others are made again after a restart."""
        listeners: list[str] = [
            channel.name
            for channel in self._channels()
            if _is_idle(channel.sending) and not channel.outbox.has_report and not channel.refused.has_report
        ]
        conversations = self._daemon.phones.conversations
        listeners += [_listener(name) for name, each in conversations.items() if not each.has_unsent_report]
        self._unattended.note_delivered(listeners)

    def _follow_config(self) -> None:
        operators = map(_listener, self._daemon.settings.config.operators)
        self._unattended.follow([*operators, *(channel.name for channel in self._channels())])

    def _raise_for_unseen_calls(self, config: AlertsConfig) -> None:
        """An operator with a phone gets the card instead."""
        gate = self._daemon.gate
        pending = gate.challenges.pending()
        self._reported &= {challenge.id for challenge in pending}
        for challenge in pending:
            created_at = challenge.pending.created_at
            is_unseen = challenge.needs_operator and gate.presence.touched_at < created_at
            if is_unseen and challenge.id not in self._reported and time.time() - created_at >= config.unseen_seconds:
                self._reported.add(challenge.id)
                call = challenge.checked
                # What the client wrote stays out: nobody has chosen the readers of these channels to see it.
                text = phrase(
                    "{client} waits for approval of {tool} on {source} ({tier})",
                    client=call.client,
                    tool=call.action.operation.name,
                    source=call.source.name,
                    tier=TIER_WORDS[call.tier],
                )
                self._daemon.alerts.emit({"kind": "pending", "text": text})
                for channel in self._channels():
                    channel.outbox.add(text)

    def _raise_if_alarming(self, note: Note) -> None:
        if note.alarming and note.kind in _KINDS:
            text = note.summary  # kept as it is where it can be, since any edit turns a phrase into plain English
            if len(text) > _LONGEST_LINE or _UNPRINTABLE.search(text):
                text = _UNPRINTABLE.sub(" ", text)[:_LONGEST_LINE]
            alert: Alert = {"kind": _KINDS[note.kind], "text": text}
            self._daemon.alerts.emit(alert)
            for channel in self._channels():
                channel.outbox.add(text)
            for conversation in self._daemon.phones.conversations.values():
                conversation.alerts.add(text)

    async def _report_unattended_runs(self) -> None:
        rows = []
        with suppress(RecordError):  # the status says what is wrong with the record
            rows = await self._unattended.take_when_quiet()
        config = self._daemon.settings.config
        bots = config.bots
        for channel in self._channels():
            # An upstream's summary quotes its arguments, which these channels never get. A bot's only says to whom.
            for line in report_lines(self._unattended.queue_for(channel.name, rows), bots):
                channel.outbox.add(line, is_of_report=True)
        for name, conversation in self._daemon.phones.conversations.items():
            chats = conversation.operator.chats
            news = self._unattended.queue_for(_listener(name), rows)
            theirs = [
                row for row in news if chats is None or (row["source"] in bots and is_among(row["target"], chats))
            ]
            for line in report_lines(theirs, config.sources):
                conversation.alerts.add(line, is_of_report=True)

    def _channels(self) -> Iterator[AlertChannel]:
        config = self._daemon.settings.config
        if config.alerts.webhook:
            yield self._webhook
        # An account that is also an operator's would hear everything twice.
        chats = [(operator.bot, operator.user_id) for operator in config.operators.values()]
        if config.alerts.bot and (config.alerts.bot, config.alerts.user_id) not in chats:
            yield self._bot

    async def _send(self, channel: AlertChannel, config: AlertsConfig) -> None:
        lines = channel.refused.take() or channel.outbox.take()
        channel.pause = Deadline(config.batch_seconds)
        language = self._daemon.settings.config.server.language
        text = lines.text(lambda text: len(text.encode()) < NTFY_MESSAGE_BYTES, language)
        recorder = self._daemon.services.recorder
        try:
            if channel is self._webhook:
                await self._post_to_webhook(text, config)
            elif config.bot is not None and config.user_id is not None:
                await self._daemon.phones.bot_chat(config.bot, config.user_id).send(text)
        except DoorwardError as error:
            if self._is_refused_by_platform(error, config):
                self._keep_refused(channel, lines, text)
            elif not isinstance(error, OutcomeUnknown):  # it is known not to have arrived, so it is sent again later
                channel.outbox.put_back(lines)
            if not channel.is_failing:
                summary = phrase("An alert by {channel} failed: {cause}", channel=channel.name, cause=error.message)
                recorder.note("alert", summary, details={"text": text})
            channel.is_failing = True
        else:
            summary = phrase("An alert was sent by {channel}", channel=channel.name)
            recorder.note("alert", summary, details={"text": text})
            channel.is_failing, channel.refusals = False, 0

    def _is_refused_by_platform(self, error: DoorwardError, config: AlertsConfig) -> bool:
        """A bot that is logged out fails in the same way, whatever the words."""
        bot = self._daemon.source_manager.sources.get(config.bot or "")
        return error.code == "bot_error" and bot is not None and bot.is_up

    def _keep_refused(self, channel: AlertChannel, lines: Outbox, text: str) -> None:
        channel.refusals += 1
        if channel.refusals < _MOST_REFUSALS:
            channel.refused = lines
            return
        summary = phrase("An alert by {channel} was given up", channel=channel.name)
        self._daemon.services.recorder.note("alert", summary, details={"text": text})
        channel.outbox.add(GIVEN_UP)
        channel.refusals = 0

    async def _post_to_webhook(self, text: str, config: AlertsConfig) -> None:
        if config.webhook is None:
            return
        resolve = self._daemon.services.secrets.resolve
        url = await resolve(config.webhook)
        quota = self._daemon.phones.ntfy_quota
        if quota.seconds_until_free(url) > 0:
            raise CallFailed(phrase("ntfy.sh takes only 250 messages a day, so the next must wait."))
        headers = {name: await resolve(value) for name, value in config.webhook_headers.items()}

        def post() -> int:
            plain = {"Content-Type": "text/plain; charset=utf-8"}
            with httpx2.stream(
                "POST", url, content=text, headers=plain | headers, timeout=_WEBHOOK_SECONDS
            ) as response:
                return response.status_code

        try:
            status = await asyncio.to_thread(post)  # building a TLS context would stall calls on the loop
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            raise CallFailed(
                phrase("the webhook could not be reached ({cause}).", cause=type(error).__name__)
            ) from None
        if status >= 300:
            raise CallFailed(phrase("the webhook answered HTTP {status}.", status=status))
        quota.spend(url)


def _listener(operator: str) -> str:
    return f"operator:{operator}"


def _is_idle(task: asyncio.Task[None] | None) -> bool:
    return task is None or task.done()
