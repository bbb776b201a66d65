import copy
import json
import re
from base64 import b64encode

import pytest
from mcp import types
from pydantic import AnyUrl

from doorward.redaction import RedactionStyle, Redactor, holds_mark

R = "[REDACTED]"
MIB = 1 << 20
LOOKS_SECRET = "AAA+AKIA" + "A1" * 8 + "/AAA"  # base64 can spell anything


def text(value):
    return {"type": "text", "text": value}


def image(data):
    return {"type": "image", "mimeType": "image/png", "data": data}


def clean(redactor, result, model=types.CallToolResult):
    before = copy.deepcopy(result)
    cleaned = redactor.clean_result(result)
    assert result == before
    model.model_validate_json(json.dumps(cleaned.value, ensure_ascii=False).encode())
    return cleaned


def test_a_plain_result_is_unchanged(redactor):
    assert clean(redactor, {"content": [text("hello")]}) == ({"content": [text("hello")]}, False, False)


def test_both_copies_are_masked_alike(redactor):
    data = {"password": "x", "path": "/srv/app/a.csv", "n": 1}
    result = {"content": [text(json.dumps(data))], "structuredContent": data, "_meta": {"token": "x"}}
    value, masked, cut = clean(redactor, result)
    assert json.loads(value["content"][0]["text"]) == value["structuredContent"]
    assert value["structuredContent"] == {"password": R, "path": f"{R}/a.csv", "n": 1}
    assert (value["_meta"], masked, cut) == ({"token": R}, True, False)


def test_media_and_its_structured_copy_pass_unchanged(redactor):
    blocks = [
        image(LOOKS_SECRET * 100_000),
        {"type": "audio", "mimeType": "audio/wav", "data": LOOKS_SECRET},
        {"type": "resource", "resource": {"uri": "demo://a", "blob": LOOKS_SECRET}},
    ]
    result = {"content": blocks, "structuredContent": {"content": blocks}}
    assert clean(redactor, result) == (result, False, False)


def blob_result(content, mime_type):
    resource = {"uri": "demo://a", "mimeType": mime_type, "blob": b64encode(content).decode()}
    blocks = [{"type": "resource", "resource": {key: value for key, value in resource.items() if value}}]
    return {"content": blocks, "structuredContent": {"content": blocks}}


@pytest.mark.parametrize(
    "mime_type", ["text/plain", "application/json", "application/x-yaml", "image/svg+xml", "application/x-sh", None]
)
def test_a_blob_of_text_is_masked_and_so_is_its_copy(redactor, mime_type):
    cleaned = clean(redactor, blob_result("名 password=hunter2".encode(), mime_type))
    assert cleaned == (blob_result(f"名 password={R}".encode(), mime_type), True, False)


def test_a_stray_byte_does_not_hide_a_blob_of_text(redactor):
    cleaned = clean(redactor, blob_result(b"caf\xe9 password=hunter2", "text/plain"))
    assert cleaned.value == blob_result(f"caf\ufffd password={R}".encode(), "text/plain")


@pytest.mark.parametrize(
    ("content", "mime_type"),
    [(b"\x89PNG\0 token=x", "image/png"), (b"\xff\0 token=x", None), (b"caf\xe9", "text/plain")],
)
def test_other_blobs_pass_unchanged(redactor, content, mime_type):
    assert clean(redactor, blob_result(content, mime_type)) == (blob_result(content, mime_type), False, False)


@pytest.mark.parametrize("start", [b"", b"\0"])
def test_a_text_that_is_called_an_image_is_masked(redactor, start):
    cleaned = clean(redactor, blob_result(start + b" password=hunter2", "image/png"))
    assert cleaned.value == blob_result(start + f" password={R}".encode(), "image/png")


def test_a_field_merely_named_like_media_is_masked(redactor):
    cleaned = clean(redactor, {"content": [], "structuredContent": image("token=x")})
    assert cleaned.value["structuredContent"]["data"] == f"token={R}"


def test_media_past_the_limit_becomes_a_note(redactor):
    big = "AAAA" * (2 * MIB)
    blob = {"type": "resource", "resource": {"uri": "demo://a", "blob": big}}
    cleaned = clean(redactor, {"content": [image(big), image(big), blob, text("end")]})
    first, second, third, last = cleaned.value["content"]
    assert cleaned.cut and (first, last) == (image(big), text("end"))
    assert second["text"].startswith("[truncated]") and third["resource"]["text"].startswith("[truncated]")


def test_text_at_the_limit_counts_once_with_its_copy(redactor):
    whole = 'a"b\n' * (MIB // 4)
    result = {"content": [text(whole)], "structuredContent": {"content": whole}}
    assert clean(redactor, result) == (result, False, False)


def test_text_past_the_limit_is_cut_and_marked(redactor):
    long = "字" * MIB
    cleaned = clean(redactor, {"content": [text(long), text("more")], "structuredContent": {"content": long, "n": 1}})
    first, note = cleaned.value["content"]
    assert MIB - 3 <= len(first["text"].encode()) <= MIB and first["text"].endswith("字[truncated]")
    assert note == text("[truncated] Blocks left out: 1.")
    assert cleaned.value["structuredContent"]["content"].endswith("[truncated]")
    assert cleaned.cut and cleaned.value["structuredContent"]["n"] == 1


def test_deep_content_is_cut(redactor):
    deep = {}
    for _ in range(100):
        deep = {"a": deep}
    cleaned = clean(redactor, {"content": [text("\ud800")], "structuredContent": deep})
    assert cleaned.cut and holds_mark(cleaned.value["structuredContent"])


@pytest.mark.parametrize(
    "uri",
    [
        "file:///srv/hidden/a.txt",
        "https://example.com/a?token=hidden",
        "http://10.0.0.5:8080/a",
        "http://[fd00::1]/a",
        "postgres://app:hidden@hidden:5432/prod",
    ],
)
def test_a_masked_uri_is_still_a_uri(redactor, uri):
    cleaned = clean(redactor, {"contents": [{"uri": uri, "text": "a"}]}, types.ReadResourceResult)
    masked = cleaned.value["contents"][0]["uri"]
    assert AnyUrl(masked).scheme == AnyUrl(uri).scheme
    assert not re.search(r"hidden|[\[\]]", masked) and holds_mark(masked)


def test_a_long_listing_keeps_its_cursor(redactor):
    resources = [{"uri": f"demo://{n}", "name": "a", "description": "x" * 2000} for n in range(1000)]
    value = clean(redactor, {"resources": resources, "nextCursor": "/srv/app/next"}, types.ListResourcesResult).value
    assert 400 < len(value["resources"]) < 1000 and value["resources"] == resources[: len(value["resources"])]
    assert (value["nextCursor"], value["_meta"]) == ("/srv/app/next", {"_mcp_truncated": True})


def test_a_held_secret_that_is_a_protocol_word_breaks_nothing():
    redactor = Redactor()
    for word in ("resource", "messages", "assistant"):
        redactor.add_secret(word)
    block = {"type": "resource", "resource": {"uri": "demo://a", "text": "assistant"}}
    cleaned = clean(redactor, {"messages": [{"role": "assistant", "content": block}]}, types.GetPromptResult)
    assert cleaned.value["messages"][0]["content"]["resource"]["text"] == R


def test_an_error_from_a_code_server_is_not_code(redactor):
    result = {"content": [text("/srv/app/a.py")]}
    assert not redactor.clean_result(result, RedactionStyle(secrets_only=True)).masked
    assert redactor.clean_result({**result, "isError": True}, RedactionStyle(secrets_only=True)).masked
