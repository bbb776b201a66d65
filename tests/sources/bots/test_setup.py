"""Adding and importing bots, and replacing their tokens."""

import json
import tomllib
from pathlib import Path

import pytest

from doorward.errors import DoorwardError
from doorward.simulator import Simulator
from tests.sources.bots.rig import TOKEN
from tests.sources.bots.scripted import make_certificate, tls_front
from tests.support import Daemon
from tests.support.keyrings import secret_service
from tests.support.ports import free_port


@pytest.fixture
def bot(rig):
    bot = rig.bot("unconfigured")
    rig.tables.clear()
    rig.apply()
    return bot


def configured(rig):
    return tomllib.loads(rig.daemon.paths.config.read_text()).get("bots", {})


def everything_kept(rig):
    paths = rig.daemon.paths
    return {path: path.read_text() for path in (paths.config, *paths.secrets.glob("*"))}


def port_of(url):
    return int(url.rpartition(":")[2])


def test_add_tests_the_link_and_keeps_the_token_apart(rig, bot):
    added = rig.api.add_bot("main", {"url": f" {bot.ws_url}?access_token={TOKEN}\n"})
    assert added["detail"] == "Sample Bot (10001) on NapCat.Onebot 4.18.19"
    file = Path(added["secret_store"])
    assert (file.read_text().strip(), file.stat().st_mode & 0o777) == (TOKEN, 0o600)
    assert configured(rig) == {"main": {"url": bot.ws_url, "token": {"file": f"secrets/{file.name}"}}}
    assert rig.client().data("get_status")["online"]


def test_a_failed_add_changes_nothing(rig, bot):
    rig.api.add_bot("main", {"url": bot.ws_url, "token": TOKEN})
    before = everything_kept(rig)
    for name, setup, words in (
        ("main", {"url": bot.http_url, "token": TOKEN}, "already"),
        ("new", {"url": bot.ws_url, "token": "not-the-token"}, "Wrong token"),
        ("new", {"url": bot.ws_url, "token": "令牌不是这个"}, "ASCII"),
        ("new", {"url": f"http://127.0.0.1:{free_port()}"}, "refused"),
        ("new", {"url": bot.ws_url.replace("ws", "http"), "token": TOKEN}, "write ws://"),
        ("new", {"url": "127.0.0.1:3001"}, "address like"),
        ("new", {"url": "ws://["}, "not an address"),
        ("new", {"url": "http://127.0.0.1:99999"}, "address"),
        ("new", {"listen": free_port()}, "needs a token"),
        ("new", {"listen": port_of(bot.ws_url), "token": TOKEN}, "Cannot listen"),
        ("../new", {"url": bot.ws_url, "token": TOKEN}, "name"),
        ("doorward", {"url": bot.ws_url, "token": TOKEN}, "doorward"),
    ):
        with pytest.raises(DoorwardError, match=words):
            rig.api.add_bot(name, setup)
    assert everything_kept(rig) == before


def test_a_new_token_takes_effect_at_once_and_a_wrong_one_not_at_all(rig, bot):
    first = Path(rig.api.add_bot("main", {"url": bot.ws_url, "token": TOKEN})["secret_store"])
    ai = rig.client()
    bot.token = "the-second-token"
    bot.drop_connections()
    rig.wait_for("main", "down")
    before = everything_kept(rig)
    with pytest.raises(DoorwardError, match="Wrong token"):
        rig.api.set_bot_token("main", "not-the-token")
    assert everything_kept(rig) == before
    rig.api.set_bot_token("main", "the-second-token\n")
    assert ai.data("get_status")["online"]
    assert not first.exists()


def test_a_reload_reads_the_token_file_again(rig, tmp_path):
    (file := tmp_path / "token").write_text("not-the-token")
    rig.bot("main", token={"file": str(file)})
    rig.apply(wait=False)
    rig.wait_for("main", "down")
    file.write_text(TOKEN)
    rig.api.reload()
    rig.wait_for("main", "online")


def test_tls_links_with_the_token_in_a_real_keyring(bot, tmp_path):
    certificate = make_certificate(tmp_path)
    with (
        secret_service(tmp_path) as (env, _),
        tls_front(bot.ws_url, certificate) as wss,
        tls_front(bot.http_url, certificate) as https,
        Daemon(tmp_path / "data", env=env | {"SSL_CERT_FILE": str(certificate)}) as daemon,
    ):
        for name, url in ("wss", wss), ("https", https):
            with pytest.raises(DoorwardError, match=r"certificate of localhost.*mismatch.*SSL_CERT_FILE"):
                daemon.api.add_bot(name, {"url": url.replace("127.0.0.1", "localhost"), "token": TOKEN})
            assert daemon.api.add_bot(name, {"url": url, "token": TOKEN})["secret_store"] == "the keyring"
        daemon.wait_for_sources()
        assert daemon.api.set_bot_token("wss", TOKEN)["secret_store"] == "the keyring"
        daemon.wait_for_sources()
        assert not [
            path for path in daemon.paths.root.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()
        ]


def test_import_names_a_shared_address_after_the_account_that_answers(rig, bot, tmp_path):
    for account, token in (10000, TOKEN), (9999, "an-old-token"), (10001, TOKEN):
        server = {"enable": True, "port": port_of(bot.ws_url), "token": token}
        (tmp_path / f"onebot11_{account}.json").write_text(json.dumps({"network": {"websocketServers": [server]}}))
    assert "10001 answers" in rig.api.import_bots(str(tmp_path / "onebot11_10000.json"))["skipped"][0]
    assert [each["name"] for each in rig.api.import_bots(str(tmp_path))["added"]] == ["qq10001"]


def test_import_reads_a_folder_as_people_keep_it(rig, bot, tmp_path):
    (folder := tmp_path / "config").mkdir()
    dialled, down = free_port(), free_port()
    files = {
        "10001": f"""\ufeff// by hand\r\n{{network: {{
            httpServers: [{{enable: true, port: 1}}],
            websocketServers: [{{port: 2}},
                {{enable: true, host: '0.0.0.0', port: {port_of(bot.ws_url)}, token: '{TOKEN}',}},],
        }}}}""",
        "10002": json.dumps({"ws": {"enable": True, "host": "", "port": down}, "token": ""}),
        "10003": json.dumps(
            {"network": {"websocketClients": [{"enable": True, "url": f"ws://localhost:{dialled}/x", "token": TOKEN}]}}
        ),
        "10004": '{"network": {}}',
        "10005": '{"network": ',
    }
    for account, text in files.items():
        (folder / f"onebot11_{account}.json").write_text(text)
    (folder / "webui.json").write_text('{"token": "not-a-bot-token"}')

    imported = rig.api.import_bots(str(tmp_path))
    assert ["down" in each["detail"] for each in imported["added"]] == [False, True]
    addresses = {name: table.get("url") or table["listen"] for name, table in configured(rig).items()}
    assert addresses == {"qq10001": bot.ws_url, "qq10002": f"ws://127.0.0.1:{down}"}
    causes = f"bot add qq10003 --listen {dialled}", "enables no", "not valid JSON5"
    assert [cause in skipped for cause, skipped in zip(causes, imported["skipped"], strict=True)] == [True] * 3
    rig.wait_for("qq10001", "online")
    assert rig.api.import_bots(str(folder))["added"] == []
    for path, words in (folder / "webui.json", "no `network`"), (tmp_path / "gone", "Cannot read"):
        with pytest.raises(DoorwardError, match=words):
            rig.api.import_bots(str(path))


def test_import_reads_snowlumas_config_over_its_shared_one(rig, tmp_path):
    (folder := tmp_path / "config").mkdir()
    with Simulator("snowluma", token=TOKEN) as bot:
        own = {"name": "ws", "host": "0.0.0.0", "port": port_of(bot.ws_url), "path": "/", "accessToken": TOKEN}
        inherited = {"name": "http", "port": free_port(), "path": "/onebot/"}
        for name, networks in {
            "onebot.json": {"wsServers": [{"name": "ws", "port": free_port()}], "httpServers": [inherited]},
            "onebot_10001.json": {"wsServers": [own]},
            "onebot_10002.json": {"wsServers": [own | {"enabled": False}]},
        }.items():
            (folder / name).write_text(json.dumps({"networks": networks}))
        assert "SnowLuma 1.11.1" in rig.api.import_bots(str(tmp_path))["added"][0]["detail"]
        addresses = {name: table["url"] for name, table in configured(rig).items()}
        assert addresses == {"qq10001": bot.ws_url, "qq10002": f"http://127.0.0.1:{inherited['port']}/onebot"}
