import copy
import json

import pytest

from doorward.redaction import MARKS, TOOL_BOUNDS, Bounds, RedactionStyle, Redactor, holds_mark

R = "[REDACTED]"


def size(value):
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())


@pytest.mark.parametrize(
    "key", ["password", "accessToken", "X-Api-Key", "DB_PASS", "Set-Cookie", "p_skey", "bkn", "rkey", "登录密码"]
)
@pytest.mark.parametrize("secret", ["x", 1234, ["x"], {"a": "x"}])
def test_sensitive_fields_are_masked_at_any_depth(redactor, key, secret):
    value = {"a": [{key: secret, "n": 1}]}
    before = copy.deepcopy(value)
    assert redactor.clean(value) == ({"a": [{key: R, "n": 1}]}, True, False)
    assert value == before


def test_names_and_values_in_lists_are_masked(redactor):
    assert redactor.clean(["--token", "x", "--port", "1"]).value == ["--token", R, "--port", "1"]
    pairs = [{"name": "API_KEY", "value": "x"}, {"name": "LANG", "value": "C"}]
    assert [pair["value"] for pair in redactor.clean(pairs).value] == [R, "C"]


@pytest.mark.parametrize(
    "name",
    [
        "MONGO_PASS",
        "API_KEY_2",
        "GITHUB_TOKEN_CI",
        "OPENAI_KEY",
        "STRIPE_KEY_LIVE",
        "PASS",
        "RABBITMQ_DEFAULT_PASS",
        "PASSWORD_PROD",
        "password2",
        "token_prod",
        "PASSWORD_RESET_TOKEN",
        "COSMOS_PRIMARY_KEY",
        "client-key-data",
    ],
)
def test_a_name_is_judged_alike_as_a_field_and_in_text(redactor, name):
    value = {name: "x", "env": [{"name": name, "value": "x"}], "line": f"{name}=x"}
    expected = {name: R, "env": [{"name": name, "value": R}], "line": f"{name}={R}"}
    assert redactor.clean(value).value == expected == json.loads(redactor.text(json.dumps(value)))


@pytest.mark.parametrize(
    "name",
    [
        "PASSWORD_FILE",
        "SSH_KEY_PATH",
        "TOKEN_URL",
        "PRIMARY_KEY",
        "SORT_KEY",
        "MAX_TOKENS",
        "MAX_TOKENS_2",
        "JWT_PUBLIC_KEY",
        "JWT_ALGORITHM",
        "ACCESS_TOKEN_EXPIRE_MINUTES",
        "PASSWORD_FILE_PROD",
        "BYPASS_CACHE",
        "TOKENIZERS_PARALLELISM",
        "KEY",
        "pass2",
        "cache_key",
    ],
)
def test_a_name_that_only_speaks_of_a_secret_keeps_its_value(redactor, name):
    value = {name: "x", "env": [{"name": name, "value": "x"}], "line": f"{name}=x"}
    assert not redactor.clean([value, json.dumps(value)]).masked


def test_ordinary_fields_survive(redactor):
    value = {
        **dict.fromkeys(("flag", "subscriptionId", "fingerprint", "message_id", "sha256", "session_id"), "0a1b" * 16),
        **dict.fromkeys(("cursor", "next_cursor", "nextPageToken"), "eyJhbGciOiJIUzI1NiJ9.eyJuIjoxfQ.c2ln"),
        **dict.fromkeys(("max_tokens", "input_tokens", "user_id", "time"), 3074185296),
        "password": None,
        "token": "",
        "secret": False,
        "properties": {"password": {"type": "string"}},
    }
    assert redactor.clean(value) == (value, False, False)


def test_keys_are_masked_without_losing_a_field(redactor):
    cleaned = redactor.clean({"10.0.0.1": "a", "10.0.0.2": "b"})
    assert cleaned.value == {R: "a", f"{R} (2)": "b"}


def test_lone_surrogates_become_encodable(redactor):
    assert redactor.clean({"a\ud800": ["\udfff"]}) == ({"a\ufffd": ["\ufffd"]}, False, False)
    assert redactor.text("\ud800 token=x") == f"\ufffd token={R}"


def test_a_text_is_cut_only_after_it_is_masked(redactor):
    cleaned = redactor.clean({"text": "x" * (TOOL_BOUNDS.max_text - 30) + " ghp_" + "a1" * 18 + " y" * 50})
    assert len(cleaned.value["text"]) == TOOL_BOUNDS.max_text
    assert cleaned.value["text"].endswith(f" {R} y y y y[truncated]")
    assert cleaned.masked and cleaned.cut


@pytest.mark.parametrize("row", [{"id": 1, "name": "a"}, {"id": 1, "text": "字" * 500, "tags": ["a"]}])
def test_a_long_list_loses_whole_rows_and_its_neighbours_stay(redactor, row):
    cleaned = redactor.clean({"data": [row] * 5000, "total": 5000, "next_cursor": "abc"})
    *rows, mark = cleaned.value["data"]
    assert cleaned.cut and mark == "[truncated]"
    assert len(rows) > 100 and all(kept == row for kept in rows)
    assert (cleaned.value["total"], cleaned.value["next_cursor"]) == (5000, "abc")
    assert size(cleaned.value) <= TOOL_BOUNDS.max_bytes


def test_a_wide_object_stays_an_object(redactor):
    cleaned = redactor.clean({str(number): number for number in range(10_000)})
    assert cleaned.value["_mcp_truncated"] is True
    assert len(cleaned.value) == TOOL_BOUNDS.max_nodes - 1


def test_any_depth_is_survived(redactor):
    value = "token=x"
    for _ in range(5000):
        value = {"a": value}
    assert json.dumps(redactor.clean(value).value) == '{"a": ' * 32 + '"[truncated]"' + "}" * 32
    assert not redactor.holds_own_secret(value)


def test_a_value_exactly_at_its_bounds_is_whole(redactor):
    value = {"a": ["xyz", 1]}
    assert redactor.clean(value, Bounds(size(value), max_nodes=4, max_depth=2, max_text=3)) == (value, False, False)


@pytest.mark.parametrize("mark", MARKS)
def test_marks_are_found_in_texts_and_keys(mark):
    assert holds_mark({"a": [f"x{mark}y"]})
    assert holds_mark([{mark: 1}])
    assert not holds_mark({"a": ["redacted", "truncated", 1, None]})


def test_a_definition_loses_only_what_proves_to_be_a_secret():
    redactor, style = Redactor(), RedactionStyle(definition=True)
    redactor.add_secret("held/sample-1")
    spoken_of = {
        "description": "password: Password of the account\nAs in postgres://user:password@db/app or --token abc",
        "enum": ["secrets:read", "--token", "x", "/home/sample/x at 192.168.1.5"],
        "default": {"api_key": "none", "name": "token", "value": "x"},
    }
    assert redactor.clean(spoken_of, style=style) == (spoken_of, False, False)
    secrets = ["held/sample-1", "ghp_" + "a1" * 18, "mysql://root:hunter2@db/app"]
    assert redactor.clean(secrets, style=style).value == [R, R, f"mysql://root:{R}@db/app"]
