"""What an operator types on a phone."""

import re
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from doorward.control.phone.codes import BUTTON_FORM
from doorward.control.phone.commands import read_command
from tests.fuzz.mutations import ODD_TEXTS, changed_texts, fuzzing

APPROVALS = ["y KXMT4821", "Yes kxmt 4821, KXMC0007", "同意ＫＸＭＴ４８２１", "y DWK" + "0A" * 16]
OTHERS = ["n KXMT4821 not now", "no KXMT4821", "拒绝 KXMT4821 不行", "list", "lock", "you there?"]
PIECES = [*ODD_TEXTS, "\u200b", "\u202e", "\u0301", "ſ", "İ", "\u212a", "٣", "ﷺ", "\x85", "\v", "7", "x", "不", "?"]


@fuzzing
@given(st.sampled_from(APPROVALS + OTHERS).flatmap(lambda reply: changed_texts(reply, PIECES)))
def test_a_reply_names_only_codes_that_were_typed(typed):
    command = read_command(typed)
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", typed))).upper()
    for code in command.codes if command else ():
        assert re.fullmatch(f"[A-Z]{{4}}[0-9]{{4}}|{BUTTON_FORM}", code) and code in letters
    if command and command.verb == "approve":
        assert letters.startswith(("Y", "同意", "批准"))


@fuzzing
@given(st.sampled_from(APPROVALS + OTHERS), st.sampled_from(["\u200b", "\ufeff", "\u2060"]), st.integers(0, 20))
def test_an_invisible_character_changes_nothing(reply, invisible, place):
    assert read_command(reply[:place] + invisible + reply[place:]) == read_command(reply)
