"""The operator's own patterns and exceptions."""

import json
from base64 import b64encode

import pytest

from doorward.config.parse import parse_config
from doorward.errors import ConfigError
from doorward.gate.policy.changes import compare, describe
from doorward.redaction import TOKEN_PREFIX, Redactor

R = "[REDACTED]"


def test_a_pattern_masks_its_group_or_its_match():
    redactor = Redactor()
    redactor.use_patterns((r"corp-\d+", r"^door code (\d+)", r"\s*!\s*"), ())
    texts = ["a corp-12 b", "hi\ndoor code 34.", "!", "plain"]
    assert redactor.clean(texts).value == [f"a {R} b", f"hi\ndoor code {R}.", R, "plain"]
    redactor.use_patterns((), ())
    assert redactor.clean(texts).value == texts


def test_an_exception_spares_a_whole_value_in_text_and_fields():
    redactor = Redactor()
    redactor.use_patterns((), (r"10\.0\.0\.1", "demo"))
    value = {"password": "demo", "token": "demo2", "text": "10.0.0.1 10.0.0.12 pwd=demo pwd=demo2"}
    assert redactor.clean(value).value == {**value, "token": R, "text": f"10.0.0.1 {R} pwd=demo pwd={R}"}


@pytest.mark.parametrize("secret", ["held/Canary7-long", "Canary", "Can", f"{TOKEN_PREFIX}{'Canary7' * 7}"])
def test_no_exception_unmasks_doorwards_own_secrets(secret):
    redactor = Redactor()
    redactor.add_secret(secret)
    redactor.use_patterns((), (".+",))
    encoded = b64encode(f"the first token={secret}".encode()).decode()
    assert "Can" not in json.dumps(redactor.clean({"token": secret, "text": f"token={secret}"}).value)
    assert redactor.text(encoded) == R


@pytest.mark.parametrize(
    ("old", "new", "loosens"),
    [
        ({}, {"patterns": ["canary"]}, False),
        ({"patterns": ["canary"]}, {}, True),
        ({}, {"exceptions": "canary"}, True),
        ({"exceptions": ["canary"]}, {}, False),
    ],
)
def test_masking_less_is_a_loosening_and_the_record_quotes_no_pattern(old, new, loosens):
    config = parse_config({"redaction": new})
    change = compare(parse_config({"redaction": old}), config)
    assert change.loosens == loosens and describe(change, config) == ["redaction set"]


@pytest.mark.parametrize("pattern", ["(canary", "(?<=canary)a", "(canary)*", "", r"canary\C"])
def test_a_pattern_that_cannot_work_is_refused_by_its_place(pattern):
    with pytest.raises(ConfigError, match=r"redaction\.patterns\[2\]: .*pattern") as refusal:
        parse_config({"redaction": {"patterns": ["a", pattern]}})
    assert "canary" not in refusal.value.message
