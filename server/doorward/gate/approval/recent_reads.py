"""What each client last read of a target, so that a card can warn of a write over text that it never saw."""

from doorward.expiring import ExpiringDict
from doorward.gate.call import CheckedCall

_REMEMBERED_SECONDS = 86400


class RecentReads:
    def __init__(self) -> None:
        self._partial: ExpiringDict[bool] = ExpiringDict(_REMEMBERED_SECONDS)

    def note(self, read: CheckedCall, *, is_partial: bool) -> None:
        """`is_partial`: the result was masked or cut."""
        if is_partial:
            self._partial.put(_target_of(read), True)
        else:
            self._partial.forget(_target_of(read))

    def was_partial(self, write: CheckedCall) -> bool:
        return bool(self._partial.get(_target_of(write)))


def _target_of(checked: CheckedCall) -> tuple[str, str, str | None]:
    return checked.client, checked.source.name, checked.action.target
