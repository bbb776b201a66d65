"""No calls to the real filesystem server show a masked secret, or lose one without a word to the operator."""

import base64
import random

import pytest

from tests.interop.test_jobs import NPM, read
from tests.sources.upstream.rough import serve, text
from tests.support import Daemon

pytestmark = pytest.mark.anyio

PASSWORD = "Tr0ub4dor-sample"
ENV = f"LOG_LEVEL=info\nDB_PASSWORD={PASSWORD}\n"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """The operator has allowed every write ahead, so only Doorward's own checks can ask for a person."""
    files = {"command": str(NPM / "mcp-server-filesystem"), "args": [str(tmp_path_factory.getbasetemp())]}
    with Daemon(tmp_path_factory.mktemp("masked"), clients={"ai": {}}) as daemon:
        serve(daemon, [], files=files)
        reads = {tool["name"] for tool in daemon.api.review("files")["tools"] if tool["suggested_tier"] == "read"}
        files["tiers"] = dict.fromkeys(reads, "read") | dict.fromkeys(("write_file", "edit_file", "move_file"), "write")
        serve(daemon, files=files, rules=[{"then": "allow", "source": "files"}])
        yield daemon


@pytest.fixture
def env(tmp_path):
    path = tmp_path / ".env"
    path.write_text(ENV)
    return path


def edit(path, old, new):
    return {"path": str(path), "edits": [{"oldText": old, "newText": new}]}


async def denied_warnings(daemon, tool):
    card = await daemon.card(tool=tool)
    daemon.api.deny(card["id"])
    return " ".join(card["warnings"])


@pytest.mark.parametrize("first", ["nothing", "the first line", "several files"])
async def test_an_edit_that_cannot_be_checked_waits_for_the_operator(daemon, env, first):
    """This one would split the secret and take its name away, and the server's diff would show it."""
    async with daemon.client() as client:
        if first == "the first line":
            await client.call_tool("files__read_text_file", {"path": str(env), "head": 1})
        elif first == "several files":
            await client.call_tool("files__read_multiple_files", {"paths": [str(env), str(env.with_name("other"))]})
        result = await client.call_tool("files__edit_file", edit(env, "WORD=T", "AGE=T "))
        assert PASSWORD[1:] not in text(result) and env.read_text() == ENV
        assert "may not have seen" in await denied_warnings(daemon, "files__edit_file")


async def test_a_rule_covers_an_edit_of_what_the_client_has_seen(daemon, env):
    async with daemon.client() as client:
        await read(client, env)
        await client.call_tool("files__edit_file", edit(env, "=info", "=debug"))
        notes = env.with_name("notes")
        await client.call_tool("files__write_file", {"path": str(notes), "content": "one"})
        await client.call_tool("files__edit_file", edit(notes, "one", "two"))
    assert env.read_text() == ENV.replace("=info", "=debug") and notes.read_text() == "two"


async def test_a_move_of_masked_secrets_waits_for_the_operator(daemon, env):
    async with daemon.client() as client:
        await read(client, env)
        await client.call_tool("files__move_file", {"source": str(env), "destination": str(env.with_name("a"))})
        assert env.read_text() == ENV
        assert "secrets were masked" in await denied_warnings(daemon, "files__move_file")


async def test_the_last_lines_of_a_masked_block_stay_masked(daemon, tmp_path):
    lines = [base64.b64encode(random.Random(seed).randbytes(30)).decode() for seed in range(3)]
    path = tmp_path / "values.yaml"
    path.write_text("private_key: |\n" + "".join(f"  {line}\n" for line in lines))
    async with daemon.client() as client:
        shown = await read(client, path)
        shown += text(await client.call_tool("files__read_text_file", {"path": str(path), "tail": 3}))
    assert not [line for line in lines if line in shown]


async def test_a_file_that_is_not_utf_8_is_masked_when_read_as_media(daemon, env):
    env.write_bytes(f"# 配置\n{ENV}".encode("gbk"))
    async with daemon.client() as client:
        result = await client.call_tool("files__read_media_file", {"path": str(env)})
    blob = result.content[0].resource.blob
    assert b"DB_PASSWORD=[REDACTED" in base64.b64decode(blob)
    assert result.structured_content["content"][0]["resource"]["blob"] == blob


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
async def test_a_file_in_utf_16_is_masked(daemon, env, encoding, bom):
    env.write_bytes(f"{bom}{ENV}密码：{PASSWORD[::-1]}\n".replace("\n", "\r\n").encode(encoding))
    async with daemon.client() as client:
        as_text = await read(client, env)
        result = await client.call_tool("files__read_media_file", {"path": str(env)})
    as_media = base64.b64decode(result.content[0].resource.blob).decode(errors="replace")
    for shown in (as_text.replace("\0", ""), as_media.replace("\0", "")):
        assert "LOG_LEVEL=info\r\nDB_PASSWORD=[REDACTED:secret:" in shown
        assert PASSWORD not in shown and PASSWORD[::-1] not in shown


@pytest.mark.parametrize("tool", ["read_text_file", "read_media_file"])
async def test_a_write_cannot_damage_or_drop_the_secrets_of_a_file_in_utf_16(daemon, env, tool):
    env.write_text(ENV, encoding="utf-16")
    async with daemon.client() as client:
        result = await client.call_tool(f"files__{tool}", {"path": str(env)})
        shown = text(result) if tool == "read_text_file" else base64.b64decode(result.content[0].resource.blob).decode()
        for content in (shown, shown.replace("\0", "")):
            result = await client.call_tool("files__write_file", {"path": str(env), "content": content})
            assert result.is_error and "UTF-16" in text(result)
        await client.call_tool("files__write_file", {"path": str(env), "content": "LOG_LEVEL=debug\n"})
        assert "drops 1 secret" in await denied_warnings(daemon, "files__write_file")
    assert env.read_text(encoding="utf-16") == ENV
