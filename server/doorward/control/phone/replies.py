"""Acts on one operator's replies, and answers each with what happened."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from doorward.config.model import OperatorConfig
from doorward.control.phone.channel import PhoneReply
from doorward.control.phone.codes import CodeMaker, is_of_button
from doorward.control.phone.commands import PhoneCommand, read_command
from doorward.control.phone.tickets import CardTicket, TicketBook, may_decide
from doorward.errors import DoorwardError
from doorward.expiring import ExpiringDict
from doorward.gate.approval.decisions import Decider
from doorward.gate.call import Call, CallState
from doorward.gate.gate import Gate
from doorward.gate.policy.settings import Settings
from doorward.gate.recorder import EventRecorder
from doorward.times import Deadline, describe_duration
from doorward.words import phrase, plural_phrase

_MOST_WRONG_CODES = 5
_WRONG_CODE_SECONDS = 600
_OUTCOME_SECONDS = 5  # an outcome that takes longer gets a message of its own
_LONGEST_CAUSE = 200
_HELP = phrase(
    "Reply y CODE to approve, n CODE reason to deny, list to see what waits, or lock to turn everything off."
)


@dataclass
class ReplyHandler:
    operator: OperatorConfig
    decider: Decider
    gate: Gate
    settings: Settings
    recorder: EventRecorder
    codes: CodeMaker
    tickets: TicketBook
    answer: Callable[[str], None]
    send_all_cards: Callable[[], None]
    # By the id of each message that was sent: the codes of the cards in it.
    quotable: ExpiringDict[list[str]] = field(default_factory=lambda: ExpiringDict(86400))
    _wrong_codes: deque[Deadline] = field(default_factory=lambda: deque(maxlen=_MOST_WRONG_CODES))
    _approvals_paused: Deadline = field(default_factory=lambda: Deadline(0))
    _tasks: set[asyncio.Task[None]] = field(default_factory=set)

    def hear(self, reply: PhoneReply) -> None:
        command = read_command(reply.text)
        if command is None:
            return
        if command.verb == "lock":
            self._lock_down()
        elif command.verb == "list":
            self._list()
        elif command.verb == "approve" and reply.is_late:
            self.answer(
                phrase("Nothing was approved: that reply came late, or the host's clock is wrong. Send it again.")
            )
        else:
            self._decide(command, self._codes_named(command, reply))

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _lock_down(self) -> None:
        self.recorder.note("permission", phrase("{operator} locks down from a phone", operator=self.decider.name))
        try:
            self.settings.lock_down()
        except DoorwardError as error:
            self.answer(error.message)  # it says that the change is in force, though not saved
        self.answer(phrase("Everything is off. Only the console or a shell can turn it on again."))

    def _list(self) -> None:
        pending = [each for each in self.gate.challenges.pending() if each.needs_operator]
        own = sum(may_decide(self.operator, challenge) for challenge in pending)
        if own:
            self.answer(plural_phrase("{count} call waits for you.", "{count} calls wait for you.", own))
        else:
            self.answer(phrase("Nothing waits for you."))
        if len(pending) > own:
            self.answer(
                plural_phrase(
                    "{count} other call waits, which you cannot decide from here.",
                    "{count} other calls wait, which you cannot decide from here.",
                    len(pending) - own,
                )
            )
        self.send_all_cards()

    def _codes_named(self, command: PhoneCommand, reply: PhoneReply) -> list[str]:
        """If there are none, the operator has been told why."""
        quoted = self.quotable.get(reply.quoted) or []
        if command.verb == "approve" and command.rest and (command.codes or quoted):
            self.answer(phrase("Nothing was approved: an approval takes no other words."))
            return []
        if command.codes:
            return list(command.codes)
        if len(quoted) == 1:
            return quoted
        if quoted:
            self.answer(phrase("That message holds several cards. Add the code of each one that you mean."))
        elif _could_be_a_code(command.rest.partition(" ")[0]):
            self._count_wrong_code()
        else:
            self.answer(_HELP)
        return []

    def _decide(self, command: PhoneCommand, codes: list[str]) -> None:
        approved = []
        for code in codes:
            ticket = self.tickets.with_code(code)
            if command.verb == "approve" and not self._approvals_paused.passed:
                self._say_paused()
                break
            if ticket is None and not self.codes.was_issued(code):
                self._count_wrong_code()
                if is_of_button(code):
                    break  # one press of a button from before a restart, whose other codes are as old
            elif command.verb == "deny" and ticket is not None and not ticket.has_ended:
                self._deny(ticket, command.rest)
            elif ticket is None or not self.tickets.is_unspent(ticket):
                self.answer(phrase("That code is no longer valid: its call was decided, has ended or has a new card."))
            elif not ticket.is_live or not may_decide(self.operator, ticket.challenge):
                self.answer(phrase("That card has changed, so nothing was decided: {call}", call=ticket.summary))
            elif ticket.can_approve:
                ticket.is_used = True
                approved.append(ticket)
            else:
                self.answer(
                    phrase("Only the console can approve this, as it was not shown whole: {call}", call=ticket.summary)
                )
        if approved:
            task = asyncio.create_task(self._approve(approved))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    def _deny(self, ticket: CardTicket, reason: str) -> None:
        """As at the console, it also takes back an approval."""
        challenge = ticket.challenge
        has_begun = bool(challenge.sent) or not challenge.is_waiting
        try:
            self.gate.decisions.deny(challenge.id, reason, by=self.decider)
        except DoorwardError as error:
            self.answer(error.message)
            return
        if has_begun:
            self.answer(phrase("It had begun, so only what was not sent yet is denied: {call}", call=ticket.summary))
        else:
            self.answer(phrase("Denied: {call}", call=ticket.summary))

    async def _approve(self, tickets: list[CardTicket]) -> None:
        running: dict[asyncio.Task[None], CardTicket] = {}
        try:
            for ticket in tickets:
                if await self._approve_one(ticket):
                    running[asyncio.create_task(_until_ended(ticket.challenge.call))] = ticket
            if running:
                await self._report_outcomes(running)
        finally:
            for task in running:
                task.cancel()

    async def _approve_one(self, ticket: CardTicket) -> bool:
        try:
            await self.gate.decisions.approve(ticket.challenge.id, revision=ticket.revision, by=self.decider)
        except DoorwardError as error:
            self.answer(phrase("Not approved: {call}. {cause}", call=ticket.summary, cause=error.message))
            return False
        finally:
            self.tickets.remove(ticket)  # if it is still pending, it gets a new card
        if ticket.challenge.pending.caller_doubt and not ticket.shows_caller_doubt:
            self.answer(
                phrase(
                    "Since the card was sent, its client has left or may have cancelled: {call}", call=ticket.summary
                )
            )
        return True

    async def _report_outcomes(self, running: dict[asyncio.Task[None], CardTicket]) -> None:
        _, unfinished = await asyncio.wait(running, timeout=_OUTCOME_SECONDS)
        for task, ticket in running.items():
            if task not in unfinished:
                self.answer(_outcome(ticket))
            elif ticket.challenge.call.state is CallState.APPROVED:
                self.answer(phrase("Approved, and it runs when its source is back: {call}", call=ticket.summary))
            else:
                self.answer(phrase("Approved, and running: {call}", call=ticket.summary))
        while unfinished:
            finished, unfinished = await asyncio.wait(unfinished, return_when=asyncio.FIRST_COMPLETED)
            for task in finished:
                self.answer(_outcome(running[task]))

    def _count_wrong_code(self) -> None:
        """A pause stops approvals only: denying and locking down always work."""
        if not self._approvals_paused.passed:
            return self._say_paused()
        self._wrong_codes.append(Deadline(_WRONG_CODE_SECONDS))
        if len(self._wrong_codes) < _MOST_WRONG_CODES or self._wrong_codes[0].passed:
            self.recorder.note("auth", phrase("{operator} sent a wrong code", operator=self.decider.name))
            return self.answer(phrase("No card has that code. Reply list to get the cards again."))
        self._approvals_paused = Deadline(_WRONG_CODE_SECONDS)
        summary = phrase(
            "{operator} sent too many wrong codes, and cannot approve for {time}",
            operator=self.decider.name,
            time=describe_duration(_WRONG_CODE_SECONDS),
        )
        self.recorder.note("auth", summary, alarming=True)
        return self._say_paused()

    def _say_paused(self) -> None:
        left = describe_duration((self._approvals_paused.left // 60 + 1) * 60)
        self.answer(phrase("Too many wrong codes. You can approve again within {time}.", time=left))


def _could_be_a_code(word: str) -> bool:
    """A mistyped one, and not a word such as the "thanks" of "no thanks"."""
    return word.isascii() and word.isalnum() and (word.isupper() or not word.isalpha())


async def _until_ended(call: Call) -> None:
    """Or until it is pending again, because its card has changed."""
    while call.state not in (CallState.ENDED, CallState.PENDING):
        await asyncio.wait([call.next_move()])


def _outcome(ticket: CardTicket) -> str:
    challenge, call = ticket.challenge, ticket.summary
    reply = challenge.call.reply
    if reply is None:
        return phrase("Something has changed, so it waits again, with a new card: {call}", call=call)
    rows = challenge.row_outcomes.values()
    if not all(row["ok"] for row in rows):
        done = sum(row["ok"] for row in rows)
        return phrase("Only {done} of {all} calls are known to be done: {call}", done=done, all=len(rows), call=call)
    if not reply.is_error:
        return phrase("Done: {call}", call=call)
    if reply.native:
        return phrase("It ran and reported an error: {call}", call=call)
    if reply.body.get("interrupted"):
        return phrase("Sent, but its outcome is unknown: {call}", call=call)
    cause = reply.body.get("message", "")
    if len(cause) > _LONGEST_CAUSE:  # only then, since a cut phrase can no longer be translated
        cause = cause[:_LONGEST_CAUSE]
    return phrase("Not done: {call}. {cause}", call=call, cause=cause)
