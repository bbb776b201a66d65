"""`doorward backup` of a running daemon, and `doorward restore` of good and bad archives."""

import asyncio
import json
import re
import sqlite3
import stat
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile, ZipInfo

import pytest

from doorward.backup.contents import CARRIED, is_left_out
from doorward.backup.restoring import Revival, unpacked_backup
from doorward.errors import DoorwardError
from doorward.paths import Paths
from doorward.simulator import Simulator
from tests.support.daemon import OPEN, Daemon, bot_config
from tests.support.scene import body, send

RULES = [
    {"tool": "leave_group", "then": "deny"},
    {"tool": "send_like", "then": "allow", "limit": "5/1h"},
    {"tool": "set_group_card", "then": "allow"},
]


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


async def call(daemon, token, tool, arguments=None):
    async with daemon.wait_for_sources().client(token=token) as client:
        return await body(client, tool, arguments)


@pytest.fixture(scope="module")
def backed_up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backup")
    with Simulator() as bot:
        daemon = Daemon(
            folder / "data",
            bots={"main": bot_config(bot)},
            clients={"ai": {}, "leaked": {}},
            policy={**OPEN, "hold_seconds": 0},
            rules=RULES,
            operators={name: {"bot": "main", "user_id": user} for name, user in (("lin", "20001"), ("gone", "20003"))},
            alerts={"webhook_headers": {"A": {"keyring": "a"}, "B": {"env": "B"}, "C": {"file": "secrets/c"}}},
        )
        (daemon.paths.secrets / "upstream.docs.oauth").mkdir(parents=True)
        (daemon.paths.secrets / "upstream.docs.oauth" / "tokens").write_text("a refresh token")
        (daemon.paths.secrets / "c").write_text("a header's value")
        (daemon.paths.secrets / "link").symlink_to(daemon.paths.config)
        (daemon.paths.root / "notes.txt").touch()
        with daemon:
            tokens = {name: daemon.token(name) for name in ("ai", "leaked")}
            pending = asyncio.run(call(daemon, tokens["ai"], "send_message", send()))["callId"]
            saved = json.loads(daemon.cli("backup", folder / "backup.zip", "--json").stdout)
        yield SimpleNamespace(file=folder / "backup.zip", saved=saved, tokens=tokens, pending=pending, daemon=daemon)


def test_every_file_of_the_data_folder_is_decided():
    """Those of `Paths`, and those that only the manual lists."""
    paths = Paths("/data")
    places = [getattr(paths, name) for name in dir(paths) if not name.startswith("_") and name != "root"]
    names = {each.relative_to(paths.root).parts[0] for each in places if isinstance(each, Path)}
    manual = (Path(__file__).parents[2] / "docs/architecture.md").read_text().partition("## The data folder")[2]
    for cell in re.findall(r"^\| (`.*?) \|", manual.partition("\n## ")[0], re.MULTILINE):
        names.update(name.partition("/")[0] for name in re.findall("`(.*?)`", cell))
    assert {"pending", "ended-tokens"} <= names
    assert [name for name in names if (name in CARRIED) == is_left_out(name)] == []


def test_a_backup_is_private_and_says_what_it_lacks(backed_up):
    assert stat.S_IMODE(backed_up.file.stat().st_mode) == 0o600
    assert names_in(backed_up.file.parent) == ["backup.zip", "data"]
    assert backed_up.saved["left_out"] == {
        "keyring": ["alerts.webhook_headers.A"],
        "keyring_tokens": [],
        "environment": ["alerts.webhook_headers.B"],
        "secret_files": [],
        "sign_ins": ["docs"],
        "other_files": ["notes.txt", "secrets/link"],
    }
    with ZipFile(backed_up.file) as archive:
        assert [name for name in archive.namelist() if "/" in name] == ["secrets/c"]
    inside = backed_up.daemon.cli("backup", backed_up.daemon.paths.record, "--yes")
    assert "outside the data folder" in inside.stderr


def test_a_restore_is_locked_down_and_revives_only_what_is_named(backed_up, tmp_path):
    daemon = Daemon(tmp_path / "data")
    unasked = daemon.cli("restore", backed_up.file)
    assert all(words in unasked.stdout for words in ("Client leaked", "Operator gone", "Rule 3")), unasked
    assert (unasked.returncode, names_in(daemon.paths.root)) == (1, [])
    done = daemon.cli("restore", backed_up.file, "--client", "ai", "--operator", "lin", "--rule", 2, "--json")
    assert json.loads(done.stdout)["revived"] == {"clients": ["ai"], "operators": ["lin"], "rules": [2]}
    assert not [path for path in daemon.paths.root.rglob("*") if path.stat().st_mode & 0o077]
    assert [token["client"] for token in json.loads(daemon.paths.tokens.read_text())["content"]] == ["ai"]
    assert "revoked = true" in daemon.paths.config.read_text().partition("[clients.leaked]")[2]
    assert 'former_operators = ["20003"]' in daemon.paths.config.read_text()
    with daemon:
        api = daemon.api
        status = api.status()
        assert (status["enabled"], status["read_only"], status["allow_dangerous"]) == (False, True, False)
        assert (api.pending(), api.history_detail(backed_up.pending)["row"]["outcome"]) == ([], "expired")
        assert api.permissions()["rules"] == RULES[:2]
        assert [each["name"] for each in api.operators()] == ["lin"]
        assert api.verify(backed_up.saved["head"])["ok"]
        assert api.history({"search": "Restored from a backup"})
        api.set_switch("enabled", True)
        assert asyncio.run(call(daemon, backed_up.tokens["ai"], "get_group_list"))["data"]
        assert "is not empty" in daemon.cli("restore", backed_up.file, "--yes").stderr


def test_a_log_shipper_is_told_of_a_restore_that_has_grown_past_its_position(backed_up, tmp_path):
    daemon = Daemon(tmp_path / "data")
    assert daemon.cli("restore", backed_up.file, "--yes").returncode == 0

    def ship(after):
        return daemon.cli("history", "--all", "--json", "--after", after)

    with daemon:
        in_backup = int(backed_up.saved["head"].partition(":")[0])
        assert daemon.api.record_extent()[1] > in_backup + 1
        for of_another_record in in_backup + 1, f"{in_backup + 1}@1":
            refused = ship(of_another_record)
            assert refused.returncode and "--after 0" in refused.stdout + refused.stderr
        first, *rest = ship(in_backup).stdout.splitlines()
        assert rest and ship(json.loads(first)["resume"]).stdout.splitlines()[: len(rest)] == rest


def repacked(backed_up, tmp_path, change):
    """`change` edits the files, by name or `ZipInfo`. The manifest then lists what is there."""
    with ZipFile(backed_up.file) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(files.pop("doorward-backup.json"))
    change(files)
    manifest["files"] = [getattr(name, "filename", name) for name in files]
    with ZipFile(tmp_path / "bad.zip", "w") as archive:
        for name, content in {"doorward-backup.json": json.dumps(manifest), **files}.items():
            archive.writestr(name, content)
    return tmp_path / "bad.zip"


def refusal(archive, tmp_path):
    paths = Paths(tmp_path / "data")
    paths.create()
    with pytest.raises(DoorwardError) as raised, unpacked_backup(paths, archive, None) as unpacked:
        unpacked.install(Revival([], [], []))
    assert (names_in(tmp_path), names_in(paths.root)) == (["bad.zip", "data"], [])
    return raised.value.message


@pytest.mark.parametrize("name", ["../out", "secrets/../../../out", "ABSOLUTE", "pending/a.json", "record.db-wal"])
def test_a_name_that_no_backup_holds_is_refused(backed_up, tmp_path, name):
    name = name.replace("ABSOLUTE", str(tmp_path / "out"))
    assert "no backup does" in refusal(repacked(backed_up, tmp_path, lambda files: files.update({name: "x"})), tmp_path)


def test_a_link_is_refused(backed_up, tmp_path):
    link = ZipInfo("secrets/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert "is a link" in refusal(repacked(backed_up, tmp_path, lambda files: files.update({link: ".."})), tmp_path)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("UPDATE entries SET summary = 'x' WHERE position = 2", "Entry 2 does not match"),
        ("DELETE FROM entries WHERE position = (SELECT max(position) FROM entries)", "cut off"),
        ("CREATE TRIGGER t AFTER INSERT ON entries BEGIN DELETE FROM entries; END", "trigger"),
        ("DROP TABLE unfinished", "fails its check"),
        ("PRAGMA user_version = 99", "newer Doorward"),
    ],
)
def test_a_damaged_chain_is_refused(backed_up, tmp_path, statement, words):
    def edit(files):
        copy = tmp_path / "copy.db"
        copy.write_bytes(files["record.db"])
        with closing(sqlite3.connect(copy, isolation_level=None)) as connection:
            connection.execute(statement)
        files["record.db"] = copy.read_bytes()
        copy.unlink()

    assert words in refusal(repacked(backed_up, tmp_path, edit), tmp_path)


@pytest.mark.parametrize("name", ["config.toml", "tokens.json", "record.db"])
def test_a_damaged_file_is_refused(backed_up, tmp_path, name):
    message = refusal(repacked(backed_up, tmp_path, lambda files: files.update({name: "[ ?" * 999})), tmp_path)
    assert re.search("damaged|not valid", message)


@pytest.mark.parametrize("cut", [0, 0.5])
def test_a_cut_or_flipped_archive_is_refused(backed_up, tmp_path, cut):
    whole = bytearray(backed_up.file.read_bytes())
    with ZipFile(backed_up.file) as archive:
        whole[archive.getinfo("record.db").header_offset + 500] ^= 0xFF
    (tmp_path / "bad.zip").write_bytes(whole[: int(len(whole) * (1 - cut))])
    assert "damaged" in refusal(tmp_path / "bad.zip", tmp_path)


def test_a_failure_while_moving_into_place_leaves_nothing(backed_up, tmp_path, monkeypatch):
    paths, rename = Paths(tmp_path), Path.rename

    def fail_for_the_config(path, target):
        if target == paths.config:
            raise OSError("no more")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", fail_for_the_config)
    with pytest.raises(OSError, match="no more"), unpacked_backup(paths, backed_up.file, None) as unpacked:
        unpacked.install(Revival([], [], []))
    assert names_in(tmp_path) == []
