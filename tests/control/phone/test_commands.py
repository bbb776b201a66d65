import pytest

from doorward.control.phone.codes import CodeMaker
from doorward.control.phone.commands import read_command
from doorward.redaction import Redactor


@pytest.mark.parametrize(
    ("typed", "command"),
    [
        ("y KXMT4821", ("approve", ("KXMT4821",), "")),
        ("Ykxmt4821", ("approve", ("KXMT4821",), "")),
        ("  ｙ\u3000ｋｘｍｔ ４８２１。", ("approve", ("KXMT4821",), "")),
        ("yes KXMT4821, KXMC0001", ("approve", ("KXMT4821", "KXMC0001"), "")),
        ("\ufeff同 意：KXMT4821\r\n", ("approve", ("KXMT4821",), "")),
        ("n KXMT4821 Too rude", ("deny", ("KXMT4821",), "Too rude")),
        ("拒绝KXMT4821太晚了", ("deny", ("KXMT4821",), "太晚了")),
        ("同意", ("approve", (), "")),
        ("No, not now", ("deny", (), "not now")),
        ("L I S T", ("list", (), "")),
        ("列表", ("list", (), "")),
        ("ｌｏｃｋ", ("lock", (), "")),
        ("关闭。", ("lock", (), "")),
    ],
)
def test_case_width_and_spaces_do_not_matter(typed, command):
    assert read_command(typed) == command


@pytest.mark.parametrize("typed", ["", "nice", "you there?", "不同意", "lock the door", "关闭了吗", "KXMT4821"])
def test_ordinary_chat_is_no_command(typed):
    assert read_command(typed) is None


def test_a_code_is_masked_however_it_is_typed_and_a_guess_looks_the_same():
    redactor = Redactor()
    codes = CodeMaker(redactor)
    code = codes.typed()
    wide = "".join(chr(ord(character) + 0xFEE0) for character in code)
    guess = f"{code[:4]}{(int(code[4:]) + 1) % 10000:04}"
    for typed in code, code.lower(), " ".join(code), wide, guess, codes.for_button():
        assert redactor.text(f"同意{typed}。 y{typed}") == "同意[REDACTED]。 y[REDACTED]"
        assert redactor.holds_own_secret({"message": typed})
    assert redactor.text("ABCD1234 and RFC7231") == "ABCD1234 and RFC7231"
