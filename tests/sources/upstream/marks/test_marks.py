"""Marks through a daemon, with the official client and a server that reads and writes real files."""

import json
import re

import anyio
import pytest

from doorward.errors import DoorwardError
from doorward.gate.approval.review import JUST_REVIEWED_SECONDS
from tests.sources.upstream.rough import ALLOW_WRITES, Rough, approved, serve, text, tool, untagged
from tests.support import Daemon, eventually

pytestmark = pytest.mark.anyio

SCHEMA = {"type": "object", "properties": {name: {} for name in ("do", "value", "path", "paths", "content", "command")}}
PASSWORD = "Tr0ub4dor-sample"
KEY = "ghp_" + "a1B2c3D4e5F6" * 3
ENV = f"DEBUG=false\nDB_PASSWORD={PASSWORD}\nPRIMARY=10.0.0.5:5432\nREPLICA=10.0.0.6:5432\n"
CHANGED = "The file is no longer as the client read it."


def marks_in(shown, kind):
    return re.findall(rf"\[REDACTED:{kind}:\w+\]", shown)


def read(path):
    return {"do": "read", "path": str(path)}


def write(path, content):
    return {"do": "write", "path": str(path), "content": content}


async def shown(client, path):
    return text(await client.call_tool("up__look", read(path)))


async def answer(client, name, arguments):
    return (await client.call_tool(f"up__{name}", arguments)).structured_content


@pytest.fixture
def rough(tmp_path):
    return Rough(tmp_path / "one", *(tool(name, inputSchema=SCHEMA) for name in ("look", "change", "run")))


@pytest.fixture
def config(rough):
    return rough.config(tiers={"look": "read", "change": "write", "run": "exec"})


@pytest.fixture
def env(rough):
    path = rough.folder / ".env"
    path.write_text(ENV)
    return path


async def test_tags_tell_values_apart_but_let_no_guess_be_compared(daemon, config, env):
    guess = env.with_name("guess")
    guess.write_text(ENV)
    serve(daemon, up=config, clients={"ai": {}, "other": {}})
    async with daemon.client() as client, daemon.client("other") as other:
        first, copy, others = await shown(client, env), await shown(client, guess), await shown(other, env)
        assert first == await shown(client, env)
        both = text(await client.call_tool("up__look", {"do": "say", "value": ENV + ENV, "paths": ["a", "b"]}))
    assert len(set(marks_in(first, "address"))) == 2
    assert marks_in(first, "address") == marks_in(copy, "address") != marks_in(others, "address")
    assert len(set(marks_in(first + copy + others + both, "secret"))) == 5


async def test_a_write_back_needs_the_operator_and_shows_a_diff(daemon, config, env):
    serve(daemon, up=config, rules=ALLOW_WRITES, clients={"ai": {"confirm": "token"}})
    async with daemon.client() as client:
        edited = (await shown(client, env)).replace("false", "true")
        assert "operator" in (await answer(client, "change", write(env, edited)))["message"]
        assert env.read_text() == ENV
        assert not [path for path in daemon.paths.pending.glob("call-*.json") if "DEBUG" in path.read_text()]
        card, result = await approved(daemon, client, "up__change", write(env, edited))
    assert env.read_text() == ENV.replace("false", "true") and PASSWORD not in result.model_dump_json()
    diff = card["fields"][-1]
    assert diff["text"].startswith(f"-DEBUG=false\n+DEBUG=true\n DB_PASSWORD={PASSWORD}\n PRIMARY=10.0.0.5")
    assert [diff["text"][start:end] for start, end in diff["secrets"]] == [PASSWORD]
    assert "puts secrets back" in card["warnings"][0] and not card["grantable"]
    assert "asks its own user" not in " ".join(card["warnings"])
    recorded = json.dumps(daemon.api.history_detail(card["call_id"]))
    assert "10.0.0.6" in recorded and PASSWORD not in recorded


async def test_a_secret_goes_nowhere_else(daemon, rough, config, env):
    serve(daemon, up=config, clients={"ai": {}, "other": {}})
    async with daemon.client() as client, daemon.client("other") as other:
        whole = await shown(client, env)
        (mark,) = marks_in(whole, "secret")
        for who, name, arguments, remedy in [
            (client, "change", write(env.with_name("copy"), whole), "only into the one target"),
            (client, "change", write(env, whole) | {"paths": ["b"]}, "only into the one target"),
            (client, "look", read(env) | {"value": f"password={mark}"}, "never into a read"),
            (client, "run", {"path": str(env), "command": f"PASSWORD={mark} env"}, "or a command"),
            (client, "change", write(env, f"GREETING={mark}"), "masked again"),
            (client, "change", write(env, whole) | {"value": mark}, "masked again"),
            (client, "change", write(env, whole.replace(mark, mark[:-3])), "Copy each mark exactly"),
            (client, "change", write(env, "DB_PASSWORD=[REDACTED:secret:000000000000]"), "Read that one target again"),
            (other, "change", write(env, whole), "Read that one target again"),
        ]:
            refusal = await answer(who, name, arguments)
            assert refusal["error"] == "holds_mark" and remedy in refusal["message"]
    assert len(rough.calls) == 1


async def test_an_address_is_put_back_before_the_rules(daemon, rough, config, env):
    serve(daemon, up=config, rules=[{"tool": "up__look", "when": {"value": "10.0.0.5"}, "then": "deny"}])
    async with daemon.client() as client:
        primary, replica = marks_in(await shown(client, env), "address")
        assert (await answer(client, "look", {"do": "say", "value": primary}))["error"] == "denied_by_rule"
        assert text(await client.call_tool("up__look", {"do": "say", "value": replica})) == replica
    assert rough.calls[-1]["arguments"]["value"] == "10.0.0.6"


async def test_a_secret_stays_masked_when_it_loses_its_name(daemon, config, env):
    serve(daemon, up=config, clients={"ai": {}, "other": {}})
    async with daemon.client() as client, daemon.client("other") as other:
        await shown(client, env)
        env.write_text(renamed := ENV.replace("DB_PASSWORD", "GREETING"))
        assert PASSWORD not in await shown(other, f"{env.parent}/./.env")
        error = await answer(client, "look", {"do": "complain", "path": str(env)})
        assert "GREETING=[REDACTED]\n" in error["message"]
        card, _ = await approved(daemon, client, "up__change", write(env, await shown(client, env) + "A=1\n"))
    assert env.read_text() == renamed + "A=1\n" and card["fields"][-1]["secrets"]


@pytest.mark.parametrize("content", ["DEBUG=true\n", "DEBUG=true\nDB_PASSWORD=[REDACTED]\n"])
async def test_no_rule_covers_a_write_that_drops_a_secret(daemon, config, env, content):
    serve(daemon, up=config, rules=ALLOW_WRITES)
    async with daemon.client() as client:
        await shown(client, env)
        card, _ = await approved(daemon, client, "up__change", write(env, content))
    assert card["warnings"][:2] == [
        "It drops 1 secret from this target. The client saw it only masked.",
        "It drops 2 masked addresses or folders from this target.",
    ]
    assert env.read_text() == content


async def test_a_file_that_really_has_marks_is_written_through_a_card(daemon, config, env):
    env.write_text(manual := "It reads [REDACTED], [REDACTED:secret:0123456789ab] or [truncated].\n")
    serve(daemon, up=config, rules=ALLOW_WRITES)
    async with daemon.client() as client:
        card, _ = await approved(daemon, client, "up__change", write(env, await shown(client, env) + "More.\n"))
    assert env.read_text() == manual + "More.\n" and "sent as it is" in card["warnings"][0]


async def test_the_record_says_what_ran_and_the_client_reads_it_masked(daemon, config):
    command = 'TOKEN="$(rm -rf ~/photos)"\nrm -rf /home/alice\n' + "echo filler\n" * 5000 + "ping 10.0.0.9 lastline"
    serve(daemon, up=config)
    async with daemon.client() as client:
        queued = await answer(client, "run", {"command": command})
        read_back = (await client.call_tool("get_call", {"id": queued["callId"]})).model_dump_json()
    (row,) = await eventually(lambda: daemon.api.history({"search": "lastline"}))
    assert daemon.api.history_detail(row["id"])["row"]["arguments"] == {"command": command}
    assert row["summary"].startswith('run on up: TOKEN="$(rm -rf ~/photos)" ↵ rm -rf /home/alice ↵ echo filler')
    assert "alice" not in read_back and "10.0.0.9" not in read_back


async def test_what_the_record_cannot_show_needs_a_person(daemon, rough, config):
    serve(daemon, up=config, rules=[{"then": "allow", "tool": "up__change", "when": {"path": "a"}}])
    async with daemon.client() as client:
        await approved(daemon, client, "up__change", {"path": "b", "value": "one"}, grant={"seconds": 60})
        for path in "a", "b":
            assert not (await client.call_tool("up__change", {"path": path, "value": "at 10.0.0.1"})).is_error
            assert (await answer(client, "change", {"path": path, "value": f"password={PASSWORD}"}))["callId"]
        for key in KEY, KEY.replace("_", "%5F"):
            assert (await answer(client, "look", {"value": f"https://example.com/?q={key}"}))["callId"]
    by_rule, by_grant, *reads = daemon.api.pending()
    assert "No rule covers a call with a secret" in " ".join(by_rule["warnings"])
    assert ["vendor's key" in card["warnings"][0] for card in reads] == [True, True] and len(rough.calls) == 3
    with pytest.raises(DoorwardError, match="no grant"):
        daemon.api.approve(by_grant["id"], grant={"seconds": 60})


async def test_after_a_restart_marks_are_void_and_changes_are_still_seen(tmp_path, rough, config, env):
    files = {name: env.with_name(name) for name in ("same", "changed")}
    with Daemon(tmp_path / "daemon", clients={"ai": {}}) as daemon:
        serve(daemon, up=config)
        async with daemon.client() as client:
            for path in files.values():
                path.write_text(ENV)
                await shown(client, path)
                await answer(client, "change", write(path, "DEBUG=true\n"))
            address = marks_in(await shown(client, env), "address")[0]
            marked = await answer(client, "change", {"value": address})

        def stored():
            return "".join(path.read_text() for path in daemon.paths.pending.glob("call-*.json"))

        await eventually(lambda: stored().count("without_secrets") == 2)
        assert PASSWORD not in stored() and address in stored()
        daemon.kill()
        files["changed"].write_text(ENV + "ADDED=1\n")
        files["same"].write_text(ENV.replace(PASSWORD, PASSWORD[::-1]))  # but for a secret's value
        daemon.start()

        def reviewed():
            cards = daemon.api.pending()
            return all("drops 1 secret" in " ".join(card["warnings"]) for card in cards) and cards

        same, changed = await eventually(reviewed)
        assert CHANGED in changed["warnings"] and CHANGED not in same["warnings"]
        assert "could not check whether anything has changed" in " ".join(same["warnings"])
        assert same["fields"][-1]["text"].startswith("-DEBUG=false\n")
        row = daemon.api.history_detail(marked["callId"])["row"]
        assert (row["outcome"], row["error"]) == ("voided", "holds_mark")
        async with daemon.client() as client:
            assert address not in await shown(client, env)
    assert {call["name"] for call in rough.calls} == {"look"}


@pytest.mark.parametrize(
    "content",
    ["", "IMAGE=postgres\n", "".join(f"K{n}_TOKEN={PASSWORD}{n:03}\n" for n in range(512))],
    ids=["remembered", "a word", "past the first 512"],
)
async def test_an_edit_cannot_take_the_name_from_a_secret(daemon, config, env, content):
    def edit(old, new):
        return {"do": "say", "path": str(env), "value": "edited", "paths": [{"oldText": old, "newText": new}]}

    env.write_text(content + "A=1\nDB_PASSWORD=postgres\n")
    serve(daemon, up=config, rules=ALLOW_WRITES)
    async with daemon.client() as client:
        await shown(client, env)
        assert text(await client.call_tool("up__change", edit("A=1", "A=2"))) == "edited"
        refusal = await answer(client, "change", edit("DB_PASSWORD", "MOTTO"))
    assert refusal["error"] == "holds_mark" and "masked again" in refusal["message"]


async def test_after_a_right_guess_each_edit_needs_a_person_until_one_is_approved(daemon, config, env):
    def edit(old, new):
        return {"do": "say", "path": str(env), "value": "edited", "paths": [{"oldText": old, "newText": new}]}

    serve(daemon, up=config, rules=ALLOW_WRITES)
    async with daemon.client() as client:
        await shown(client, env)
        assert text(await client.call_tool("up__change", edit("DEBUG", "# wrong-guess\nDEBUG"))) == "edited"
        assert (await answer(client, "change", edit("false", f"false # {PASSWORD}")))["callId"]
        daemon.api.deny((await daemon.card())["id"])
        card, _ = await approved(daemon, client, "up__change", edit("false", "true"))
        assert "testing a guess" in card["warnings"][0]
        await shown(client, env)
        assert text(await client.call_tool("up__change", edit("false", "off"))) == "edited"


async def test_a_server_that_repeats_a_read_confirms_no_guess(daemon, config, env):
    serve(daemon, up=config)
    async with daemon.client() as client:
        (mark,) = marks_in(await shown(client, env), "secret")
        repeated = {"do": "say", "path": str(env), "value": f"wrong-guess {PASSWORD}"}
        assert text(await client.call_tool("up__look", repeated)) == repeated["value"]
        named = text(await client.call_tool("up__look", repeated | {"value": f"password={PASSWORD}"}))
    assert marks_in(named, "secret") not in ([], [mark])


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ({"tail": 1}, "bob,[REDACTED]\n"),
        ({"offset": 3001, "limit": 1}, "ann,[REDACTED]\n"),
        ({"offset": 1, "limit": 1}, "user0,[REDACTED]\n"),
        ({"start_line": 3002, "end_line": 3002}, "ann,[REDACTED]\n"),
        ({"start_index": 25, "limit": 9}, "[REDACTED]\nuse"),
    ],
)
async def test_a_part_is_masked_as_it_is_in_the_whole(daemon, tmp_path, part, expected):
    schema = {"type": "object", "properties": {name: {} for name in ("do", "path", "head", *part)}}
    if "tail" not in part:
        del schema["properties"]["head"]
    rough = Rough(tmp_path / "parts", tool("look", inputSchema=schema), tool("change"))
    rows = "".join(f"user{number},Pw{number}-sample\n" for number in range(3000))
    (table := tmp_path / "users.csv").write_text(f"name,password\n{rows}ann,{PASSWORD}\nbob,bob\n")
    serve(daemon, up=rough.config())
    async with daemon.client() as client:
        assert (
            untagged(text(await client.call_tool("up__look", {"do": "part", "path": str(table), **part}))) == expected
        )


async def test_a_changed_secret_stops_a_delayed_write(daemon, config, env):
    serve(daemon, up=config)
    async with daemon.client() as client:
        await answer(client, "change", write(env, await shown(client, env) + "A=1\n"))
    card = await daemon.card()
    env.write_text(rotated := ENV.replace(PASSWORD, "An0ther-sample"))
    await anyio.sleep(JUST_REVIEWED_SECONDS + 0.1)  # an approval sooner than this repeats no read
    with pytest.raises(DoorwardError, match="changed"):
        daemon.api.approve(card["id"], revision=card["revision"])
    assert (await daemon.card())["warnings"][0] == CHANGED and env.read_text() == rotated
