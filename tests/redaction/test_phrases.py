import json

import pytest

from doorward.words import Phrase, joined, phrase, plural_phrase, render

R = "[REDACTED]"
KEY = "ghp_" + "a1" * 18


@pytest.fixture(params=["text", "clean"])
def mask(request, redactor):
    if request.param == "text":
        return redactor.text
    # The plain twin comes first, so that the phrase is not the one that a set of texts keeps.
    return lambda text: redactor.clean({"twin": str(text), "summary": text}).value["summary"]


def test_a_phrase_without_secrets_is_kept(mask):
    made = phrase("Mute {who} for {time}", who="Ann", time=plural_phrase("{count} day", "{count} days", 3))
    assert mask(made).wording == made.wording


def test_parameters_are_masked_at_any_depth(mask):
    made = phrase("Send {what}", what=joined(", ", [phrase("the text {text}", text=f"see {KEY}"), "pwd=abc123"]))
    masked = mask(made)
    assert masked == render(masked.wording) == f"Send the text see {R}, pwd={R}"
    assert KEY in json.dumps(made.wording)


@pytest.mark.parametrize(
    "made",
    [
        phrase("token={value}", value="abc123"),
        phrase("token={value}", value=987654),
        phrase("Send {text}", text="token=abc123", unused="abc123"),
        phrase("{name}={value}", name="token", value="abc123"),
    ],
)
def test_a_wording_that_would_keep_a_secret_is_dropped(mask, made):
    masked = mask(made)
    assert masked.endswith(f"token={R}") and not isinstance(masked, Phrase)


def test_a_parameter_that_the_english_leaves_out_is_not_passed_on(mask):
    masked = mask(phrase("Sent", unused=KEY))
    assert masked == "Sent" and not isinstance(masked, Phrase)
