"""The prefilter must never hide a candidate from a detector."""

import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import re2
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from doorward.redaction import RedactionStyle, Redactor, cue_database
from doorward.redaction.detectors import DETECTORS
from doorward.redaction.detectors.detector import Detector
from doorward.redaction.prefilter import WINDOW_END, Prefilter, window_ends
from tests.bench.support import secret_corpus

FILLER = "An ordinary line.\n"


def as_python(trigger):
    """Good enough to make texts from. RE2 then says whether they match."""
    trigger = re.sub(r"\\x\{(\w+)\}", lambda escape: chr(int(escape[1], 16)), trigger)
    return re.compile(trigger)


@pytest.mark.parametrize("detector", DETECTORS, ids=lambda detector: detector.locate.__name__)
def test_each_match_of_a_trigger_has_a_cue_and_lies_in_one_window(detector):
    prefilter, trigger = Prefilter([[detector]]), re2.compile(detector.trigger.encode())
    matched = []

    @settings(derandomize=True, deadline=None, database=None, max_examples=12, suppress_health_check=[*HealthCheck])
    @given(st.from_regex(as_python(detector.trigger), fullmatch=True, alphabet=st.characters(codec="utf-8")))
    def check(text):
        data = text.encode()
        if trigger.fullmatch(data):
            matched.append(data)
            assert prefilter.cues_in(data)
            window_end = WINDOW_END.search(data + b"a")
            assert not window_end or window_end.end() == len(data)

    check()
    assert matched


def test_a_text_is_masked_alike_wherever_a_window_ends_in_it(redactor):
    rng = random.Random(1)
    first_window = window_ends((FILLER * 1000).encode())[0]
    for _, text, _ in rng.sample(list(secret_corpus.samples(rng)), 150):
        wanted = redactor.text(f"{FILLER}\n{text}").removeprefix(FILLER)
        before = FILLER * (max(first_window - rng.randrange(len(text)), 100) // len(FILLER))
        assert redactor.text(f"{before}\n{text}") == before + wanted


def test_a_header_is_found_when_blank_lines_part_it_from_its_bracket(redactor):
    text = "INSERT INTO users (name, password" + " \n" * 50 + ") VALUES ('ann', 'Tr0ub4dor3x');"
    for lines in range(218, 230):
        assert "Tr0ub4dor3x" not in redactor.text(FILLER * lines + text)


@pytest.mark.parametrize("name", ["to\u212aen", "pa\u017f\u017fword"])
def test_a_letter_that_only_re2_takes_for_another_is_still_read_so(redactor, name):
    assert redactor.text(f"my {name} is Zx81kq27Lm40") == f"my {name} is [REDACTED]"


def test_threads_scan_at_once_and_a_held_secret_may_span_windows():
    redactor = Redactor()
    secret = "first-half-4711\nsecond-half-0815"
    redactor.add_secret(secret)
    texts = [FILLER * lines + secret + "\n" + FILLER * 2000 for lines in range(220, 240)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(redactor.text, texts)) == [text.replace(secret, "[REDACTED]") for text in texts]


@pytest.mark.parametrize("style", [RedactionStyle(known=("plain",)), RedactionStyle(find_more=lambda data: [(0, 5)])])
def test_what_a_style_adds_is_masked_in_a_text_without_a_cue(redactor, style):
    assert redactor.text("plain words", style) == "[REDACTED] words"
    result = redactor.clean_result({"content": [{"type": "text", "text": "plain words"}]}, style)
    assert result.masked and result.value["content"][0]["text"] == "[REDACTED] words"


@pytest.mark.parametrize("python", [sys.executable, "/nonexistent/python"])
def test_cues_are_compiled_whether_or_not_a_process_can_be_started(monkeypatch, python):
    if python == sys.executable:
        monkeypatch.delattr(cue_database, "compile_cues")  # so only the other process can do it
    monkeypatch.setattr(sys, "executable", python)
    prefilter = Prefilter([[Detector("密码")], [Detector("b$")]], compiler=cue_database.compile_cues_apart)
    assert (prefilter.cues_in("密码 b\n".encode()), prefilter.cues_in(b"bc")) == ([0, 1], [])
