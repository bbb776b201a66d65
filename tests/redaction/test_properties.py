import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from doorward.redaction import Bounds, RedactionStyle, Redactor, holds_mark

seeded = settings(
    derandomize=True, deadline=None, database=None, max_examples=120, suppress_health_check=[*HealthCheck]
)

CANARY = "Canary7Canary7Canary7Canary7Canary7Canary7X"
HELD = "held/Canary7"
REDACTOR = Redactor()
REDACTOR.add_secret(HELD)

FORMS = ("token={}", "密码：{}", "dwt_{}", "ghp_{}", "mysql://a:{}@db", "?rkey={}", "Bearer {}", '"secret": "{}"')
planted = st.sampled_from([HELD, *(form.format(CANARY) for form in FORMS)])
WORDS = [
    "hello",
    "你好。",
    "3074185296",
    "1.2.3.4",
    "https://example.com/a?b=1",
    "max_tokens=5",
    "a token, or",
    "a/b",
    "😀",
    '"',
]
prose = st.lists(st.sampled_from([*WORDS, "0a1b" * 10, "\n", "\\"]), max_size=8).map(" ".join)
SYNTAX = ["token", "密码", "=", ":", '"', "'", '"""', "\\", "\n", "\r", " ", "[", "]", "{", "|", "@", "é", "a1", "--"]
SYNTAX += ['"token":', "token=", "mysql://", "/srv/a", "  at a:1:2", "\ud800", "A" * 16, "cookie: ", "<secret>", "</"]
SYNTAX += ["-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"]
SYNTAX += ['"name":"token",', "value: ", '"value":', "- ", "\ntoken:\n", "\\n", "mysql -p", "password '"]
noise = st.lists(st.sampled_from(SYNTAX), max_size=12).map("".join)


def values(texts):
    scalars = st.none() | st.booleans() | st.integers() | texts
    return st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=12)


def measure(value):
    """Nodes, depth and the longest text."""
    if not isinstance(value, dict | list):
        return 1, 0, len(value) if isinstance(value, str) else 0
    parts = [measure(item) for item in (value.values() if isinstance(value, dict) else value)] or [(0, 0, 0)]
    nodes, depths, lengths = zip(*parts, strict=True)
    return 1 + sum(nodes), 1 + max(depths), max(lengths)


@seeded
@given(
    prose, planted, prose, st.lists(st.sampled_from(["list", "field", "key", "json"]), max_size=4), st.integers(20, 400)
)
def test_no_planted_secret_survives(before, secret, after, wrappers, max_text):
    value = f"{before} {secret} {after}"
    for wrapper in wrappers:
        as_json = json.dumps(value)
        value = {"list": [1, value], "field": {"a": value}, "key": {as_json: 1}, "json": as_json}[wrapper]
    assert "Can" not in json.dumps(REDACTOR.clean(value, Bounds(2000, 100, 8, max_text)).value)
    result = {"content": [{"type": "text", "text": json.dumps(value)}], "structuredContent": {"a": value}}
    assert "Can" not in json.dumps(REDACTOR.clean_result(result).value)


@seeded
@given(values(prose.map(lambda text: f"{text}.")))
def test_clean_values_are_unchanged(value):
    assert REDACTOR.clean(value) == (value, False, False)


@seeded
@given(st.lists(noise, max_size=5), st.booleans())
def test_one_text_never_affects_another(texts, code):
    texts = [text.lstrip("-") for text in texts]  # a flag does make the next item its value
    style = RedactionStyle(secrets_only=code)
    assert REDACTOR.clean(texts, style=style).value == [REDACTOR.text(text, style) for text in texts]


@seeded
@given(
    values(noise), st.builds(Bounds, st.integers(64, 300), st.integers(3, 20), st.integers(1, 4), st.integers(20, 60))
)
def test_bounds_always_hold(value, bounds):
    cleaned = REDACTOR.clean({"a": value}, bounds)
    nodes, depth, longest = measure(cleaned.value)
    assert isinstance(cleaned.value, dict)
    assert len(json.dumps(cleaned.value, ensure_ascii=False, separators=(",", ":")).encode()) <= bounds.max_bytes
    assert nodes <= bounds.max_nodes and depth <= bounds.max_depth and longest <= bounds.max_text
    assert holds_mark(cleaned.value) or not cleaned.cut
