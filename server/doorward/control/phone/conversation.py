"""What goes out to one operator's phone: answers first, then cards, then alerts."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

from doorward.api.messages import Card
from doorward.config.model import OPERATOR, OperatorConfig
from doorward.control.outbox import GIVEN_UP, Outbox
from doorward.control.phone.cards import PhoneCardWriter
from doorward.control.phone.channel import PhoneButton, PhoneChannel
from doorward.control.phone.codes import CodeMaker
from doorward.control.phone.replies import ReplyHandler
from doorward.control.phone.send_order import CardOrder, SendFailures
from doorward.control.phone.tickets import CardTicket, TicketBook, may_decide, warnings_on
from doorward.errors import DoorwardError, OutcomeUnknown
from doorward.gate.approval.cards import FRESH_SECONDS
from doorward.gate.approval.challenge import LiveChallenge
from doorward.gate.approval.decisions import Decider
from doorward.gate.gate import Gate
from doorward.gate.policy.settings import Settings
from doorward.gate.recorder import EventRecorder
from doorward.sources.bots.messages import HEADING
from doorward.times import Deadline
from doorward.words import ENGLISH, phrase, plural_phrase, translate

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1
_REVIEW_SECONDS = 2
_RETRY_SECONDS = 2
_LONGEST_RETRY_SECONDS = 60
_MOST_TRIES_OF_LINES = 7  # about three minutes
_MOST_CARDS_IN_MESSAGE = 12
_MESSAGES_IN_ROUND = 3  # then the rest wait for `batch_seconds` or for a reply
_MESSAGES_IN_LIST = 12
_LONGEST_SUMMARY = 200


@dataclass
class PhoneMessage:
    text: str = HEADING
    tickets: list[CardTicket] = field(default_factory=list)


class PhoneConversation:
    def __init__(
        self,
        name: str,
        operator: OperatorConfig,
        channel: PhoneChannel,
        *,
        gate: Gate,
        settings: Settings,
        recorder: EventRecorder,
        codes: CodeMaker,
    ) -> None:
        self.operator = operator
        self.channel = channel
        self.decider = Decider(f"{OPERATOR}:{name}", {"phone": channel.name})
        self.alerts = Outbox()
        self.send_fault: str | None = None  # why the last message did not go out
        self._gate = gate
        self._settings = settings
        self._recorder = recorder
        self._codes = codes
        self._tickets = TicketBook()
        self._card_order = CardOrder()
        self._answers = Outbox()
        self._failed_lines = Outbox()  # kept apart from newer ones, which the platform may not object to
        self._line_failures = SendFailures()
        self._replies = ReplyHandler(
            operator, self.decider, gate, settings, recorder, codes, self._tickets, self._answer, self._send_all_cards
        )
        self._wake = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []
        self._alert_pause = Deadline(0)
        self._card_pause = Deadline(0)
        self._messages_left = 0  # in this round of cards
        self._is_listing = False
        self._lines_under_way = Outbox()

    @property
    def has_unsent_report(self) -> bool:
        return any(lines.has_report for lines in (self.alerts, self._lines_under_way, self._failed_lines))

    @property
    def language(self) -> str:
        return self._settings.config.server.language

    def start(self) -> None:
        self._tasks = [asyncio.create_task(self.channel.listen(self._replies.hear)), asyncio.create_task(self._run())]

    def close(self) -> None:
        self._replies.close()
        for task in self._tasks:
            task.cancel()

    def _answer(self, line: str) -> None:
        self._answers.add(self._gate.redactor.text(line))
        self._card_pause = Deadline(0)  # they have the phone in their hand
        self._wake.set()

    def _send_all_cards(self) -> None:
        for ticket in self._tickets:
            ticket.is_delivered = False
        self._is_listing = True
        self._start_round(_MESSAGES_IN_LIST)

    def _start_round(self, messages: int) -> None:
        self._messages_left = messages
        self._card_pause = Deadline(self._settings.config.alerts.batch_seconds)

    async def _run(self) -> None:
        retry_seconds = _RETRY_SECONDS
        while True:
            self._wake.clear()
            try:
                while self.channel.problem is None and self.channel.seconds_until_free() <= 0:
                    if not await self._send_next():
                        break
                    self.send_fault, retry_seconds = None, _RETRY_SECONDS
            except DoorwardError as error:
                self._note_failure(error)
                await asyncio.sleep(retry_seconds)
                retry_seconds = min(2 * retry_seconds, _LONGEST_RETRY_SECONDS)
            except Exception:
                log.exception("A message to %s could not be made", self.decider.name)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), _LOOK_SECONDS)

    async def _send_next(self) -> bool:
        """False if there is nothing to send. Lines share a message with cards, so that neither can starve the other.

        What has failed goes alone from then on: the platform may have refused the message for one part of it.
        """
        if self._failed_lines and self._line_failures.pause.passed:
            await self._send_failed_lines()
            return True
        lines = self._answers.take_fitting(self.channel.fits, self.language)
        if not lines and self.alerts and self._alert_pause.passed:
            self._lines_under_way = lines = self.alerts.take_fitting(self.channel.fits, self.language)
            self._alert_pause = Deadline(self._settings.config.alerts.batch_seconds)
        challenges = await self._due_challenges()
        if challenges and not lines and self._card_order.failures_of(challenges[0]):
            challenges = challenges[:1]
        else:
            challenges = list(takewhile(lambda each: not self._card_order.failures_of(each), challenges))
        message = PhoneMessage(lines.text(self.channel.fits, self.language))
        await self._add_cards(message, challenges)
        if not lines and not message.tickets:
            return False
        await self._send(message, lines)
        return True

    async def _send(self, message: PhoneMessage, lines: Outbox) -> None:
        if message.tickets:
            self._card_order.note_turn(message.tickets[0].challenge)
        buttons = self._buttons(message.tickets, all(ticket.can_approve for ticket in message.tickets))
        try:
            message_id = await self.channel.send(message.text, buttons)
        except DoorwardError as error:
            self._lines_under_way = Outbox()
            if lines and not isinstance(error, OutcomeUnknown):
                self._failed_lines.put_back(lines)
                self._line_failures.add()
            for ticket in message.tickets:
                self._note_failed_card(ticket.challenge)
            raise  # its cards go again, with the same codes
        self._lines_under_way = Outbox()
        for ticket in message.tickets:
            ticket.is_delivered = True
        if message.tickets:
            self._messages_left -= 1
            if message_id is not None:
                self._replies.quotable.put(message_id, [ticket.code for ticket in message.tickets])
        self._note_sent(message, lines)

    async def _send_failed_lines(self) -> None:
        self._lines_under_way = lines = self._failed_lines.take()
        if self._line_failures.count >= _MOST_TRIES_OF_LINES:
            summary = phrase("A message to {operator} was given up", operator=self.decider.name)
            self._recorder.note("alert", summary, details={"text": lines.text(self.channel.fits, ENGLISH)})
            lines = Outbox()
            lines.add(GIVEN_UP)
            self._line_failures = SendFailures()
        await self._send(PhoneMessage(lines.text(self.channel.fits, self.language)), lines)
        self._line_failures = SendFailures()

    def _note_failed_card(self, challenge: LiveChallenge) -> None:
        self._card_order.note_failure(challenge)
        if self._card_order.failures_of(challenge) == 2:  # so it has failed by itself too
            self._answers.add(
                phrase("A card of {client} could not be sent. The console can decide it.", client=challenge.client)
            )

    async def _due_challenges(self) -> list[LiveChallenge]:
        self._tickets.remove_decided()
        pending = self._gate.challenges.pending()
        unsent = [each for each in pending if self._needs_card(each)]
        is_list_unfinished = self._is_listing and not all(each.is_card_complete for each in pending)
        if not unsent and not is_list_unfinished:
            self._messages_left = 0
        if not self._messages_left:
            self._is_listing = False
            # Once one has waited long enough, younger ones go with it, so that a burst makes one message.
            if not self._card_pause.passed or not any(map(self._has_waited, unsent)):
                return []
            self._start_round(_MESSAGES_IN_ROUND)
        unsent = self._card_order.arrange(unsent)[:_MOST_CARDS_IN_MESSAGE]
        await self._gate.reviewer.refresh(unsent, older_than=FRESH_SECONDS, seconds=_REVIEW_SECONDS)
        return unsent

    def _needs_card(self, challenge: LiveChallenge) -> bool:
        if not may_decide(self.operator, challenge):
            return False
        if not challenge.is_card_complete:
            return False  # its names and warnings are still to come
        ticket = self._tickets.of(challenge)
        if ticket is None:
            return self._is_listing or not self._gate.presence.is_attended(challenge)
        return not ticket.is_used and not (ticket.is_live and ticket.is_delivered)

    def _has_waited(self, challenge: LiveChallenge) -> bool:
        return time.time() - challenge.pending.created_at >= self._settings.config.alerts.unseen_seconds

    async def _add_cards(self, message: PhoneMessage, challenges: list[LiveChallenge]) -> None:
        for challenge in challenges:
            await asyncio.sleep(0)  # a long card takes milliseconds to write
            if not challenge.is_waiting:
                continue
            card = self._gate.cards.current(challenge)
            shows_caller_doubt = challenge.pending.caller_doubt is not None
            ticket = self._ticket_for(challenge, card)
            writer = PhoneCardWriter(self._gate.redactor, partial(self._fits_alone, ticket), self.language)
            written = await writer.write(challenge, card, None if self.channel.has_buttons else ticket.code)
            if written.can_approve and not ticket.can_approve and self._tickets.of(challenge) is ticket:
                self._tickets.remove(ticket)  # its code went out with a part of the card, so the whole gets another
                return
            text = _with_card(message.text, written.text)
            if not self.channel.fits(text, self._buttons([*message.tickets, ticket], written.can_approve)):
                return
            # Buttons act on the whole message, so they must suit every card in it.
            is_unlike = any(each.can_approve != written.can_approve for each in message.tickets)
            if self.channel.has_buttons and message.tickets and (is_unlike or self._is_listing):
                return
            ticket.can_approve = written.can_approve
            ticket.shows_caller_doubt = shows_caller_doubt
            self._tickets.add(ticket)
            message.text = text
            message.tickets.append(ticket)

    def _fits_alone(self, ticket: CardTicket, card: str) -> bool:
        return self.channel.fits(_with_card(HEADING, card), self._buttons([ticket], can_approve=True))

    def _ticket_for(self, challenge: LiveChallenge, card: Card) -> CardTicket:
        ticket = self._tickets.of(challenge)
        if ticket is not None and ticket.is_live:
            return ticket
        code = self._codes.for_button() if self.channel.has_buttons else self._codes.typed()
        summary = self._gate.redactor.text(card["summary"])
        if len(summary) > _LONGEST_SUMMARY:
            summary = summary[:_LONGEST_SUMMARY] + "…"
        return CardTicket(code, challenge, card["revision"], warnings_on(challenge), summary)

    def _buttons(self, tickets: list[CardTicket], can_approve: bool) -> list[PhoneButton]:
        if not tickets or not self.channel.has_buttons:
            return []
        codes = " ".join(ticket.code for ticket in tickets)
        approve = phrase("Approve all {count}", count=len(tickets)) if len(tickets) > 1 else phrase("Approve")
        deny = phrase("Deny all {count}", count=len(tickets)) if len(tickets) > 1 else phrase("Deny")
        buttons = [PhoneButton(deny, f"n {codes}")]
        if can_approve:
            buttons.insert(0, PhoneButton(approve, f"y {codes}"))
        if len(tickets) > 1:
            buttons.append(PhoneButton(phrase("One by one"), "list"))
        return [PhoneButton(translate(label, self.language), reply) for label, reply in buttons]

    def _note_sent(self, message: PhoneMessage, lines: Outbox) -> None:
        """The cards are named by their calls, so that no code reaches the record."""
        details: dict[str, object] = {"calls": [ticket.challenge.call.record_id for ticket in message.tickets]}
        if lines:
            details["text"] = lines.text(self.channel.fits, ENGLISH)
        summary = phrase("A message was sent to {operator}", operator=self.decider.name)
        if message.tickets:
            summary = plural_phrase(
                "{count} card was sent to {operator}",
                "{count} cards were sent to {operator}",
                len(message.tickets),
                operator=self.decider.name,
            )
        self._recorder.note("alert", summary, details=details)

    def _note_failure(self, error: DoorwardError) -> None:
        if self.send_fault is None:
            summary = phrase("A message to {operator} failed: {cause}", operator=self.decider.name, cause=error.message)
            self._recorder.note("alert", summary)
        self.send_fault = error.message


def _with_card(text: str, card: str) -> str:
    gap = "\n" if text == HEADING else "\n\n"
    return text + gap + card
