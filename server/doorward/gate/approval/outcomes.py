"""How calls ended while nobody was waiting for them, kept until their client asks."""

from collections import defaultdict
from dataclasses import dataclass, field

from doorward.audit import Step
from doorward.gate.approval.pending import is_same_token
from doorward.gate.approval.repeats import UNDELIVERED, Repeats, SentCall
from doorward.gate.call import Call, CheckedCall
from doorward.gate.caller import Reply
from doorward.gate.recorder import CallRecorder
from doorward.times import Deadline

_KEPT_SECONDS = 3600
_MOST_KEPT = 16  # for each client


@dataclass(eq=False)
class UnheardOutcome:
    call: Call
    key: str
    token: str | None = None  # of its challenge, if it had one
    sent: list[SentCall] = field(default_factory=list)
    answers_same_call_seconds: float = 0  # for how long an identical call gets it without the token
    deadline: Deadline = field(default_factory=lambda: Deadline(_KEPT_SECONDS))

    @property
    def answers_same_call(self) -> bool:
        return _KEPT_SECONDS - self.deadline.left < self.answers_same_call_seconds


class UnheardOutcomes:
    def __init__(self, recorder: CallRecorder, repeats: Repeats) -> None:
        self._recorder = recorder
        self._repeats = repeats
        self._just_ended: dict[Call, UnheardOutcome] = {}  # until their callers have woken
        self._kept: dict[str, list[UnheardOutcome]] = defaultdict(list)  # by client, oldest first

    def add(self, outcome: UnheardOutcome) -> None:
        """For a call that has just ended."""
        self._just_ended[outcome.call] = outcome
        self.keep_if_unheard(outcome.call)

    def note_heard(self, call: Call) -> None:
        outcome = self._just_ended.pop(call, None)
        if outcome is not None:
            self._repeats.note_heard(outcome.sent)

    def keep_if_unheard(self, call: Call) -> None:
        """Once it has ended and its last caller has left, it is known that nobody got the answer."""
        if call.waiting or call not in self._just_ended:
            return
        outcome = self._just_ended.pop(call)
        for _, run, edition in outcome.sent:
            if run.cause == "ran":
                self._recorder.add_step(
                    run.call_id, edition, Step("ok", error=UNDELIVERED, note="The caller had left.")
                )
        if outcome.token or outcome.answers_same_call:
            kept = self._kept[call.caller.name]
            kept.append(outcome)
            del kept[:-_MOST_KEPT]

    def for_token(self, client: str, token: str) -> UnheardOutcome | None:
        return next((each for each in self._of(client) if is_same_token(each.token, token)), None)

    def for_same_call(self, checked: CheckedCall) -> UnheardOutcome | None:
        return next(
            (each for each in self._of(checked.client) if each.key == checked.key and each.answers_same_call), None
        )

    def collect(self, outcome: UnheardOutcome) -> Reply:
        call = outcome.call
        assert call.reply is not None
        self._kept[call.caller.name].remove(outcome)
        self._repeats.note_heard(outcome.sent)
        self._recorder.note_collected(call)
        return call.reply

    def forget_results(self, client: str) -> None:
        """They may hold what the client can no longer read. What ran stays in doubt, so a repeat asks."""
        self._kept.pop(client, None)

    def _of(self, client: str) -> list[UnheardOutcome]:
        kept = self._kept[client]
        while kept and kept[0].deadline.passed:
            del kept[0]
        return kept
