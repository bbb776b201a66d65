"""What users stored with Doorward 0.1.0 opens whole.

`released_folder/data` was written by that release, and `expected.json` holds what it answered then, with the made-up
tokens and passphrase. Never make them again with later code: a later format gets a folder of its own.
"""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import httpx
import pytest
import tomlkit

from doorward.audit import Record
from doorward.errors import DoorwardError, PassphraseRequired
from doorward.simulator import Simulator
from tests.audit.samples import OK, call, ids
from tests.support import Daemon
from tests.support.daemon import NO_KEYRING

RELEASED = Path(__file__).with_name("released_folder")
EXPECTED = json.loads((RELEASED / "expected.json").read_text(encoding="utf-8"))

KILLED_WHILE_OPENING = """
import os, pathlib, signal, sys
from doorward.audit import Record, chain

def connect(*arguments, connect=chain.connect):
    connection = connect(*arguments)
    connection.set_trace_callback(watch)
    return connection

def watch(statement, seen=[]):
    if any(sys.argv[2] in earlier for earlier in seen):
        os.kill(os.getpid(), signal.SIGKILL)
    seen.append(statement)

chain.connect = connect
Record(pathlib.Path(sys.argv[1]))
"""


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED / "data", tmp_path / "data")


def check_history(detail, rows, verify):
    for expected in EXPECTED["history"]:
        found = detail(expected["row"]["id"])
        assert expected["row"].items() <= found["row"].items()
        for expected_step, step in zip(expected["steps"], found["steps"], strict=True):
            assert expected_step.items() <= step.items()
    assert [row["arguments"]["message"] for row in rows({"search": "开会"})] == ["明天下午开会"]
    assert [row["outcome"] for row in rows({"search": "deploy", "target": "30002"})] == ["denied"]
    assert verify(EXPECTED["head"])["fault"] is None


def format_of(path):
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize(
    ("after", "format_left"), [("BEGIN", 1), ("ALTER TABLE", 1), ("user_version = 2", 1), ("COMMIT", 2)]
)
def test_a_kill_during_the_migration_loses_nothing(folder, after, format_left):
    path = folder / "record.db"
    opening = subprocess.run([sys.executable, "-c", KILLED_WHILE_OPENING, path, after], check=False)
    assert (opening.returncode, format_of(path)) == (-signal.SIGKILL, format_left)
    with closing(Record(path)) as record:
        added = record.add_call(call(facts={"size": 1}), OK)
        assert record.detail(added)["row"]["facts"] == {"size": 1}
        check_history(record.detail, record.rows, record.verify)


def test_a_record_that_cannot_be_migrated_yet_can_be_read(folder):
    path = folder / "record.db"
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with closing(Record(path)) as record:
            assert "other program" in record.problem
            check_history(record.detail, record.rows, record.verify)
            other.rollback()
            added = record.add_call(call(facts={"size": 1}), OK)
            assert ids(record, client="cursor") == [added]
            assert record.verify(EXPECTED["head"])["ok"]


def move_to_today(folder, bot):
    """Only what belongs to the day of the run changes: two ports, and the age of a request that is kept 30 days."""
    config = tomlkit.parse((folder / "config.toml").read_text())
    config["server"]["port"] = 0
    config["bots"]["main"]["url"] = bot.ws_url
    (folder / "config.toml").write_text(tomlkit.dumps(config))
    kept = json.loads((folder / "requests/main.json").read_text())
    kept["content"][0]["time"] = time.time()
    (folder / "requests/main.json").write_text(json.dumps(kept))


@pytest.mark.anyio
async def test_the_daemon_opens_all_of_it(folder):
    env = {**NO_KEYRING, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with Simulator() as bot:
        move_to_today(folder, bot)
        with Daemon(folder, env=env) as daemon:
            api = daemon.wait_for_sources().api
            check_history(api.history_detail, api.history, api.verify)
            (saved,) = api.saved_requests()
            assert EXPECTED["saved_requests"][0].items() <= saved.items()

            with pytest.raises(PassphraseRequired):
                api.set_switch("allow_dangerous", True)
            with pytest.raises(DoorwardError):
                api.unlock("a wrong guess")
            api.unlock(EXPECTED["passphrase"])
            assert [tool["state"] for tool in api.review("notes")["tools"]] == ["trusted"]

            async with httpx.AsyncClient(trust_env=False) as http:
                ended = await http.post(daemon.url, headers={"Authorization": f"Bearer {EXPECTED['ended_token']}"})
            assert ended.status_code == 401
            async with daemon.client(token=EXPECTED["token"]) as client:
                assert (await client.call_tool("notes__read_note", {})).content[0].text == "Buy milk"
                message = {"scene_type": "group", "scene_id": 30001, "message": "Hello again"}
                assert "data" in (await client.call_tool("send_message", message)).structured_content
                denied = await client.call_tool("get_group_info", {"group_id": 30003})
                assert denied.is_error and "rule 2" in denied.structured_content["message"]
                assert "请让我加入" in str((await client.call_tool("list_requests", {})).structured_content)
            assert api.verify(EXPECTED["head"])["ok"]
