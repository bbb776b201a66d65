"""While a recorded call is checked again, its source is not asked: the answer would be today's, not that day's."""

from contextvars import ContextVar
from dataclasses import dataclass

from doorward.api.messages import JsonObject


class NotOnRecord(Exception):
    """The checks need a fact that only a look-up could give."""


@dataclass
class ReplayedCall:
    target: str | None  # as recorded
    arguments: JsonObject | None = None  # its action's, once it has one
    is_chat_from_record: bool = False  # it names only an id, and `target` stood in for the look-up


replayed_call: ContextVar[ReplayedCall | None] = ContextVar("replayed_call", default=None)


def refuse_look_up_in_replay() -> None:
    if replayed_call.get() is not None:
        raise NotOnRecord
