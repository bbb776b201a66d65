"""What the commands and the console both say of a row of the record, and of a filter for rows."""

import hashlib
import re

from doorward.api.messages import HistoryRow
from doorward.errors import InvalidInput
from doorward.words import _, ngettext
from doorward_tui.text.wording import listed

_FINGERPRINT_DIGITS = 12
_SHORTEST_TOKEN = 40


def fingerprint_of(typed: str) -> str:
    """Takes a fingerprint, its start, or the leaked token itself, which is then sent nowhere."""
    typed = typed.strip()
    if re.fullmatch("[0-9a-fA-F]{4,64}", typed):
        return typed.lower()[:_FINGERPRINT_DIGITS]
    if len(typed) >= _SHORTEST_TOKEN:
        return hashlib.sha256(typed.removeprefix("Bearer ").encode()).hexdigest()[:_FINGERPRINT_DIGITS]
    raise InvalidInput(_("That is neither a token nor a fingerprint as `doorward client list` shows it."))


def read_facts(row: HistoryRow) -> dict[str, str]:
    """By label, what a read gave."""
    facts, described = row.get("facts", {}), {}
    if "bytes" in facts:
        size = ngettext("{count:,} byte", "{count:,} bytes", facts["bytes"]).format(count=facts["bytes"])
        described[_("Read")] = _("{size}, partly masked").format(size=size) if facts.get("masked") else size
    if facts.get("gave"):
        described[_("From chats")] = listed(facts["gave"])
    return described
