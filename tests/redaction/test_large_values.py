import asyncio
import json
import threading
from types import SimpleNamespace

import pytest

from doorward.redaction import RedactionStyle, Redactor, workers

R = "[REDACTED]"
MEDIUM, LARGE = "x" * 10_000, "x" * 1_000_000


def test_the_awaitable_forms_give_the_same_results(redactor):
    async def compare(text):
        assert await redactor.text_async("a", text) == redactor.text(text)
        assert await redactor.clean_async("a", [text]) == redactor.clean([text])
        assert await redactor.secret_spans_async("a", text) == redactor.secret_spans(text)

    for padding in ("", MEDIUM, LARGE):
        asyncio.run(compare(f"token=abc123 {padding}"))


def test_large_values_hold_up_neither_smaller_ones_nor_another_owners_turn(redactor):
    release, order = threading.Event(), []

    def note(name):
        assert release.wait(60)
        order.append(name)

    async def main():
        owners = ["greedy"] * 5 + ["other"]
        jobs = [asyncio.create_task(redactor.run(name, LARGE, lambda name=name: note(name))) for name in owners]
        await asyncio.sleep(0)
        assert await redactor.run("other", "small", threading.current_thread) is threading.current_thread()
        assert await redactor.run("other", MEDIUM, threading.current_thread) is not threading.current_thread()
        release.set()
        await asyncio.gather(*jobs)

    asyncio.run(main())
    assert order.index("other") == 1


def test_an_owner_whose_small_value_was_slow_leaves_the_loop_to_others(monkeypatch):
    redactor, clock = Redactor(), [100.0]
    monkeypatch.setattr(workers, "time", SimpleNamespace(monotonic=lambda: clock[0], thread_time=lambda: clock[0]))

    def slow_job():
        clock[0] += 0.02

    async def runs_on_the_loop(owner):
        return await redactor.run(owner, "small", threading.current_thread) is threading.current_thread()

    async def main():
        await redactor.run("greedy", "small", slow_job)
        assert not await runs_on_the_loop("greedy") and await runs_on_the_loop("other")
        clock[0] += 60
        assert await runs_on_the_loop("greedy")

    asyncio.run(main())


@pytest.mark.parametrize(
    ("text", "known", "stays"),
    [
        ("plain text\n" * 6000 + "token=abc123", (), True),
        ("pwd=1 " * 10_000, (), False),
        ("pwd=1\n".encode("utf-16-le").decode() * 5000, (), False),
        ("plain text\n" * 6000, ("plain",), False),
        (LARGE, (), False),
    ],
    ids=["ordinary", "dense", "utf-16", "known secrets", "large"],
)
def test_only_a_result_that_is_quick_to_scan_stays_on_the_loop(monkeypatch, text, known, stays):
    monkeypatch.setattr(workers, "_TRY_SECONDS", 600)  # so that the work decides, and not the machine's load
    redactor, style = Redactor(), RedactionStyle(known=known)
    result = {"content": [{"type": "text", "text": text}]}

    async def main():
        return await redactor.run_scans(
            "a", result, lambda: (redactor.clean_result(result, style), threading.current_thread())
        )

    cleaned, thread = asyncio.run(main())
    assert cleaned == redactor.clean_result(result, style)
    assert (thread is threading.current_thread()) == stays


def test_a_small_value_is_its_own_excerpt(redactor):
    assert redactor.excerpt({"a": [1, "b"], "token": "abc123"}) == ({"a": [1, "b"], "token": R}, True, False)


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    "value",
    ["字" * 10**6, "\0 " * 10**6, [["pwd=1 " * 200] * 99] * 99, {str(n): n for n in range(9999)}, nested(99)],
    ids=["chinese", "escapes", "secrets", "wide", "deep"],
)
def test_an_excerpt_is_small_and_says_that_it_is_cut(redactor, value):
    excerpt = redactor.excerpt({"id": 7, "text": value})
    written = json.dumps(excerpt.value, ensure_ascii=False, separators=(",", ":"))
    assert excerpt.cut and excerpt.value["id"] == 7 and "truncated" in written and len(written.encode()) <= 2048


@pytest.mark.parametrize(
    "secret",
    [
        "ghp_" + "Canary7" * 6,
        "mysql://root:" + "Canary7" * 400 + "@db",
        "Canary7 " * 200 + "held",
        '{"value": "Canary7", "name": "API_KEY"}',
        ("Canary77" * 8 + "\n") * 50 + "-----END PRIVATE KEY-----",
    ],
    ids=["key", "connection", "held", "entry", "end of a private key"],
)
def test_an_excerpt_never_shows_part_of_a_secret(secret):
    redactor = Redactor()
    redactor.add_secret("Canary7 " * 200 + "held")
    for start in range(0, 600, 7):
        text = ("- " * 300)[:start] + f"\n{secret}\n" + "- " * 5000
        assert "Can" not in redactor.excerpt(text).value


def test_an_excerpt_masks_a_value_whose_label_it_cuts(redactor):
    entry = {"value": "Canary7", **{str(n): n for n in range(99)}, "name": "API_KEY"}
    assert redactor.excerpt(entry).value["value"] == R


def test_a_word_that_is_repeated_under_a_sensitive_name_does_not_hide_the_rest(redactor):
    text = "".join(f'{{"token": "{("comma", "name")[number % 2]}", "at": {number}}}\n' for number in range(20_000))
    assert redactor.text(text) == text.replace("comma", "[REDACTED]").replace("name", "[REDACTED]")
