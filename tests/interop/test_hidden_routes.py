"""Roundabout ways to a masked secret or a denied file, through the real filesystem server."""

import base64

import pytest

from tests.interop.test_jobs import NPM, read
from tests.interop.test_masked_secrets import ENV, PASSWORD, edit
from tests.sources.upstream.rough import serve, text
from tests.support import Daemon

pytestmark = pytest.mark.anyio

TIERS = {
    **dict.fromkeys(("read_text_file", "read_media_file", "read_multiple_files"), "read"),
    **dict.fromkeys(("write_file", "edit_file", "move_file"), "write"),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture(scope="module")
def shared_daemon(tmp_path_factory, root):
    """The operator has allowed every write ahead, except in a few folders."""
    files = {"command": str(NPM / "mcp-server-filesystem"), "args": [str(root)], "tiers": TIERS}
    rules = [
        {"then": "allow", "source": "files"},
        {"then": "deny", "source": "files", "when": {"path": {"glob": f"{root}/private/*"}}},
        {"then": "deny", "source": "files", "when": {"target": {"glob": f"{root}/café/*"}}},
        {"then": "deny", "source": "files", "when": {"target": {"glob": f"{root}/app/conf/keys/*.pem"}}},
        {"then": "deny", "source": "files", "when": {"target": {"glob": "*/.github/workflows/*"}}},
        {"then": "deny", "source": "files", "when": {"target": f"{root}/etc/shadow"}},
        {"then": "deny", "source": "files", "when": {"target": {"glob": "*/.netrc"}}},
        {"then": "ask", "source": "files", "when": {"target": "/srv/site/.netrc"}},
    ]
    with Daemon(tmp_path_factory.mktemp("routes"), clients={"ai": {}}) as daemon:
        serve(
            daemon,
            files=files,
            rules=rules,
            clients={"ai": {}, "guesser": {}, "windows": {}, "batcher": {}, "codex": {"max_result_chars": 10_000}},
        )
        yield daemon


@pytest.fixture
def daemon(shared_daemon):
    yield shared_daemon
    for card in shared_daemon.api.pending():
        shared_daemon.api.deny(card["id"])


@pytest.fixture
def env(root, request):
    path = root / str(abs(hash(request.node.name))) / "settings.env"
    path.parent.mkdir()
    path.write_text(ENV)
    return path


async def outcome(client, tool, arguments):
    result = await client.call_tool(f"files__{tool}", arguments)
    body = result.structured_content or {}
    return "asked" if body.get("requireConfirmation") else body.get("error", "ran")


async def test_edits_cannot_spell_out_a_secret(daemon, env):
    """Each writes a guess, and then names it: it fits once only if the secret does not hold it too."""
    outcomes = []
    async with daemon.client("guesser") as client:
        await read(client, env)
        for guess in "Tx", "Tr", "Trx", "Tr0":
            edits = [{"oldText": "info", "newText": f"info {guess}"}, {"oldText": guess, "newText": "x"}]
            outcomes.append(await outcome(client, "edit_file", {"path": str(env), "edits": edits, "dryRun": True}))
    assert outcomes == ["ran", "asked", "asked", "asked"]
    assert all("guess" in " ".join(card["warnings"]) for card in daemon.api.pending())


async def test_a_read_confirms_no_guess(daemon, env):
    async with daemon.client() as client:
        await read(client, env)
        paths = [str(env), str(env.with_name("wrong-guess")), str(env.with_name(PASSWORD))]
        shown = text(await client.call_tool("files__read_multiple_files", {"paths": paths}))
    assert "DB_PASSWORD=[REDACTED" in shown and shown.count(PASSWORD) == shown.count("wrong-guess") > 0


async def test_a_guess_added_to_a_table_needs_a_person(daemon, env):
    env.write_text(f"name,password\nann,{PASSWORD}\n")
    async with daemon.client() as client:
        await read(client, env)
        assert await outcome(client, "edit_file", edit(env, "ann,", "bob,An0ther-guess\nann,")) == "asked"


async def test_a_read_of_one_file_vouches_for_no_other_of_its_name(daemon, env):
    env = env.rename(env.with_name("twin.env"))
    async with daemon.client() as client:
        await client.call_tool("files__write_file", {"path": env.name, "content": "WORD=T"})
        await read(client, env.name)
        assert await outcome(client, "edit_file", edit(env, "WORD=T", "AGE=T ")) == "asked"
    assert env.read_text() == ENV


@pytest.mark.parametrize("moved", ["the file", "its folder"])
async def test_a_read_does_not_vouch_for_what_was_moved_there_later(daemon, env, moved):
    decoy = env.parent.with_name(f"{env.parent.name}-decoy") / env.name
    decoy.parent.mkdir()
    decoy.write_text("WORD=T")
    source, place = (env, decoy) if moved == "the file" else (env.parent, decoy.parent)
    async with daemon.client() as client:
        await read(client, decoy)
        for old, new in (place, f"{place}-away"), (source, place):
            assert await outcome(client, "move_file", {"source": str(old), "destination": str(new)}) == "ran"
        assert await outcome(client, "edit_file", edit(decoy, "WORD=T", "AGE=T ")) == "asked"


async def test_line_endings_do_not_lead_an_edit_to_another_place(daemon, env):
    """The server reads CRLF as LF, so it would find the second old text at the secret."""
    env.write_bytes(b"A=1\r\nPASSWORD=swordfish\r\nB=2\r\n")
    edits = [{"oldText": "B=2", "newText": "A=1\nPASS"}, {"oldText": "1\nPASS", "newText": "1\n"}]
    async with daemon.client("windows") as client:
        await read(client, env)
        assert await outcome(client, "edit_file", {"path": str(env), "edits": edits}) == "asked"


async def test_each_edit_of_a_batch_is_judged_by_what_the_last_one_left(daemon, env):
    """The second fits only the comment when it is checked, and the secret's name first when it is sent."""
    env.write_text("DB_PASSWORD=swordfish\n# Z_PASS\n")
    edits = [edit(env, "DB_", "Z_"), edit(env, "Z_PASS", "Z_")]
    async with daemon.client("batcher") as client:
        await read(client, env)
        await client.call_tool(
            "call_batch", {"calls": [{"tool": "files__edit_file", "arguments": each} for each in edits]}
        )
    assert env.read_text() == "Z_PASSWORD=swordfish\n# Z_PASS\n"


@pytest.mark.parametrize("suffix", [".png", ".mp3"])
async def test_a_text_under_the_name_of_media_is_masked(daemon, env, suffix):
    async with daemon.client() as client:
        path = str(env.with_suffix(suffix))
        await client.call_tool("files__move_file", {"source": str(env), "destination": path})
        result = await client.call_tool("files__read_media_file", {"path": path})
    assert b"DB_PASSWORD=[REDACTED" in base64.b64decode(result.content[0].data)
    assert result.structured_content["content"][0]["data"] == result.content[0].data


@pytest.mark.parametrize("rows", [3, 700, 5000])
@pytest.mark.parametrize("is_read_first", [False, True])
async def test_the_last_rows_of_a_table_are_masked(daemon, env, rows, is_read_first):
    lines = [f"user{number},Pw{number}-sample" for number in range(rows)]
    env.write_bytes("\r\n".join(["name,password", *lines, "postgres,postgres", ""]).encode())
    async with daemon.client() as client:
        if is_read_first:
            await read(client, env)
        result = await client.call_tool("files__read_text_file", {"path": str(env), "tail": 3})
    assert "-sample" not in result.model_dump_json() and "\npostgres,[REDACTED:secret:" in text(result)


async def test_the_last_rows_of_a_long_dump_are_masked_once_it_has_been_read(daemon, env):
    rows = "".join(f"user{number}\tPw{number}-sample\n" for number in range(3000))
    env.write_text("-- a remark\n" * 30 + f"COPY users (name, password) FROM stdin;\n{rows}")
    async with daemon.client() as client:
        await read(client, env)
        result = await client.call_tool("files__read_text_file", {"path": str(env), "tail": 2})
    assert text(result).startswith("user2999\t[REDACTED:secret:")


async def test_the_diff_of_an_edit_shows_no_row_of_a_table(daemon, env):
    lines = [f"user{number},Pw{number}-sample" for number in range(700)]
    env.write_text("\n".join(["name,password", *lines, "postgres,postgres", ""]))
    async with daemon.client() as client:
        await read(client, env)
        shown = text(await client.call_tool("files__edit_file", edit(env, "user699,", "ann,")))
    assert "+ann,[REDACTED" in shown and "-sample" not in shown and ",postgres" not in shown


@pytest.mark.parametrize(
    ("name", "middle", "expected"), [("codex", "", "asked"), ("ai", "…9 tokens truncated…", "holds_mark")]
)
async def test_a_file_that_an_app_cut_is_not_written_back(daemon, env, name, middle, expected):
    env.write_text(whole := "".join(f"line {number}\n" for number in range(3000)))
    async with daemon.client(name) as client:
        await read(client, env)
        cut = whole[:6000] + middle + whole[-6000:]
        assert await outcome(client, "write_file", {"path": str(env), "content": cut}) == expected
        assert await outcome(client, "edit_file", edit(env, "line 5\n", "five\n")) == "ran"
        assert await outcome(client, "write_file", {"path": str(env), "content": whole + "more\n"}) == "ran"


async def test_a_part_is_not_written_back_as_the_whole(daemon, env):
    env.write_text("one\ntwo\n")
    async with daemon.client() as client:
        await client.call_tool("files__read_text_file", {"path": str(env), "head": 1})
        assert await outcome(client, "write_file", {"path": str(env), "content": "One"}) == "asked"


async def test_a_deny_holds_however_the_path_is_spelt(daemon, root):
    for name in "private", "café":
        (root / name).mkdir()
        (root / name / "a").write_text("kept")
        (root / f"to-{name}").symlink_to(root / name)
    paths = ["private/a", "./private/a", f"{root}/to-private/a", "to-café/a", f"{root}/cafe\u0301/a"]
    async with daemon.client() as client:
        outcomes = [await outcome(client, "read_text_file", {"path": path}) for path in paths]
        outcomes.append(await outcome(client, "move_file", {"source": f"{root}/café", "destination": f"{root}/open"}))
    assert outcomes == ["denied_by_rule"] * 6


@pytest.mark.parametrize(
    ("file", "source", "destination", "expected"),
    [
        ("app/conf/keys/a.pem", "app", "open", "denied_by_rule"),
        ("app/conf/keys/a.pem", "app/conf/", "open", "denied_by_rule"),
        ("app/conf/keys/a.pem", "app/conf/keys", "open", "denied_by_rule"),
        ("etc/shadow", "etc", "open", "denied_by_rule"),
        ("one/.github/workflows/ci.yml", "one/.github", "one/open", "denied_by_rule"),
        ("two/made/workflows/ci.yml", "two/made", "two/.github", "denied_by_rule"),
        ("app/docs/a.md", "app/docs", "app/manual", "ran"),
        ("other/conf/keys/a.pem", "other/conf", "other/settings", "ran"),
        # These rules hold wherever the folder goes.
        ("three/.github/workflows/ci.yml", "three", "four", "ran"),
        ("home/.netrc", "home", "house", "ran"),
        ("site/a.md", "site", "pages", "ran"),  # it only shares its name with the folder of another rule
    ],
)
async def test_moving_a_folder_takes_no_file_past_a_deny(daemon, root, file, source, destination, expected):
    (root / file).parent.mkdir(parents=True, exist_ok=True)
    (root / file).write_text("kept")
    async with daemon.client() as client:
        assert await outcome(client, "move_file", {"source": source, "destination": destination}) == expected
    assert (root / file).exists() == (expected != "ran")


async def test_a_deny_on_the_destination_alone_holds_for_a_folder(tmp_path):
    (tmp_path / "files/made/workflows").mkdir(parents=True)
    files = {"command": str(NPM / "mcp-server-filesystem"), "args": [str(tmp_path / "files")], "tiers": TIERS}
    rules = [
        {"then": "allow", "source": "files"},
        {"then": "deny", "tool": "files__move_file", "when": {"destination": {"glob": "*/ci/workflows/*"}}},
    ]
    with Daemon(tmp_path / "data", clients={"ai": {}}) as daemon:
        serve(daemon, files=files, rules=rules)
        async with daemon.client() as client:
            assert await outcome(client, "move_file", {"source": "made", "destination": "ci"}) == "denied_by_rule"
            assert await outcome(client, "move_file", {"source": "made", "destination": "other"}) == "ran"
