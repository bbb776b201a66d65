"""Reaches an operator who is away: through consoles, a webhook and a bot's private message."""

import asyncio
import re
import time
from collections import Counter
from typing import Literal

import httpx2

from doorward.api.messages import Alert
from doorward.config.model import OPERATOR, AlertsConfig
from doorward.control.components import Components
from doorward.errors import CallFailed, DoorwardError, OutcomeUnknown
from doorward.gate.caller import Caller
from doorward.gate.recorder import Note
from doorward.gate.source import Context
from doorward.times import Deadline
from doorward.words import phrase

_MOST_LINES = 15
_LONGEST_LINE = 300
_WEBHOOK_SECONDS = 10
_SENDER = Caller(OPERATOR, "alert")
_KINDS: dict[str, Literal["outage", "definition", "auth"]] = {
    "outage": "outage",
    "definition": "definition",
    "auth": "auth",
}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")


class Outbox:
    """One channel's waiting lines. They are kept while it fails, and counted once there are too many."""

    def __init__(self) -> None:
        self.lines: Counter[str] = Counter()
        self.more = 0
        self.pause = Deadline(0)
        self.sending: asyncio.Task[None] | None = None
        self.is_failing = False

    def add(self, line: str, count: int = 1) -> None:
        if line in self.lines or len(self.lines) < _MOST_LINES:
            self.lines[line] += count
        else:
            self.more += count

    def text(self) -> str:
        lines = ["Doorward:"]
        for line, count in self.lines.items():
            lines.append(line if count == 1 else f"{line} ({count} times)")
        if self.more:
            lines.append(f"... and {self.more} more")
        return "\n".join(lines)


class Alerts:
    def __init__(self, daemon: Components) -> None:
        self._daemon = daemon
        self._reported: set[str] = set()
        self._outboxes = {"webhook": Outbox(), "bot": Outbox()}
        daemon.services.recorder.notes.listen(self._raise_if_alarming)

    def sweep(self) -> None:
        gate, config = self._daemon.gate, self._daemon.settings.config.alerts
        pending = gate.challenges.pending()
        self._reported &= {challenge.id for challenge in pending}
        for challenge in pending:
            is_unseen = challenge.needs_operator and gate.presence.touched_at < challenge.pending.created_at
            if (
                is_unseen
                and challenge.id not in self._reported
                and time.time() - challenge.pending.created_at >= config.unseen_seconds
            ):
                self._reported.add(challenge.id)
                call = challenge.checked
                # What the client wrote stays out: an alert leaves this host.
                text = phrase(
                    "{client} waits for approval of {tool} on {source} ({tier})",
                    client=call.client,
                    tool=call.action.operation.name,
                    source=call.source.name,
                    tier=call.tier,
                )
                self._raise({"kind": "pending", "text": text})
        for channel, outbox in self._outboxes.items():
            if outbox.lines and outbox.pause.passed and (outbox.sending is None or outbox.sending.done()):
                outbox.sending = asyncio.create_task(self._send(channel, outbox, config))

    def _raise_if_alarming(self, note: Note) -> None:
        if note.alarming and note.kind in _KINDS:
            text = note.summary  # kept as it is where it can be, since any edit turns a phrase into plain English
            if len(text) > _LONGEST_LINE or _UNPRINTABLE.search(text):
                text = _UNPRINTABLE.sub(" ", text)[:_LONGEST_LINE]
            self._raise({"kind": _KINDS[note.kind], "text": text})

    def _raise(self, alert: Alert) -> None:
        self._daemon.alerts.emit(alert)
        config = self._daemon.settings.config.alerts
        for channel, is_set in ("webhook", config.webhook), ("bot", config.bot):
            if is_set:
                self._outboxes[channel].add(alert["text"])

    async def _send(self, channel: str, outbox: Outbox, config: AlertsConfig) -> None:
        text, lines, more = outbox.text(), outbox.lines, outbox.more
        outbox.lines, outbox.more, outbox.pause = Counter(), 0, Deadline(config.batch_seconds)
        recorder = self._daemon.services.recorder
        try:
            if channel == "webhook":
                await self._post_to_webhook(text, config)
            else:
                await self._send_by_bot(text, config)
        except DoorwardError as error:
            if not isinstance(error, OutcomeUnknown):  # it is known not to have arrived, so it is sent again later
                outbox.more += more
                for line, count in lines.items():
                    outbox.add(line, count)
            if not outbox.is_failing:
                recorder.note(
                    "alert",
                    phrase("An alert by {channel} failed: {cause}", channel=channel, cause=error.message),
                    details={"text": text},
                )
            outbox.is_failing = True
        else:
            recorder.note("alert", phrase("An alert was sent by {channel}", channel=channel), details={"text": text})
            outbox.is_failing = False

    async def _post_to_webhook(self, text: str, config: AlertsConfig) -> None:
        if config.webhook is None:
            return
        resolve = self._daemon.services.secrets.resolve
        url = await resolve(config.webhook)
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

    async def _send_by_bot(self, text: str, config: AlertsConfig) -> None:
        if config.bot is None:
            return
        bot = self._daemon.source_manager.get(config.bot)
        if "send_message" not in bot.tools:
            raise CallFailed(phrase("{name} cannot send messages.", name=bot.name))
        # A bot refuses text that looks like a CQ code, and an upstream's error could hold one.
        arguments = {
            "scene_type": "private",
            "scene_id": config.user_id,
            "message": text.replace("[", "(").replace("]", ")"),
        }
        await bot.prepare("send_message", arguments, _SENDER).run(Context(_SENDER, None))
