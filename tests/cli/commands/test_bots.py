import json


def test_a_bot_is_added_only_if_its_link_works(cli, bot):
    cli.ok("client", "scope", "ai", "--sources", "main")
    assert "token" in cli.fails("bot", "add", "second", bot.ws_url, "--token", "not-the-token").lower()
    assert "second" not in cli.config()["bots"]
    assert (
        "client scope ai --add-source second" in cli.ok("bot", "add", "second", bot.ws_url, "--token", bot.token).stderr
    )
    assert cli.json("client", "scope", "ai", "--add-source", "second")["scope"]["sources"] == ["main", "second"]
    cli.fails("bot", "set-token", "second", "--token-stdin", input="not-the-token\n")
    cli.ok("bot", "set-token", "second", "--token-stdin", input=bot.token)
    assert [one["state"] for one in cli.json("bot", "list")] == ["online", "online"]
    assert "no upstream second" in cli.fails("upstream", "remove", "second", "--yes")
    cli.ok("bot", "remove", "second", "--yes")
    assert list(cli.config()["bots"]) == ["main"]


def test_bots_are_imported_from_a_relative_path(cli, bot, tmp_path, monkeypatch):
    server = {"enable": True, "host": "127.0.0.1", "port": int(bot.ws_url.rpartition(":")[2]), "token": bot.token}
    (tmp_path / "onebot11_10001.json").write_text(json.dumps({"network": {"websocketServers": [server]}}))
    cli.ok("bot", "remove", "main", "--yes")
    monkeypatch.chdir(tmp_path)
    [added] = cli.json("bot", "import", ".")["added"]
    assert list(cli.config()["bots"]) == [added["name"]]


def test_extras_are_shown_and_switched(cli, tmp_path):
    assert "post one" in cli.ok("bot", "extras", "main").stdout
    cli.ok("bot", "extras", "main", "--on", "images", "--on", "notices", "--image-folder", str(tmp_path))
    assert cli.json("bot", "extras", "main", "--off", "notices")["extras"] == ["images"]
    assert cli.config()["bots"]["main"]["image_folder"] == str(tmp_path)
    assert "not a folder" in cli.fails("bot", "extras", "main", "--image-folder", str(tmp_path / "missing"))
    cli.ok("bot", "extras", "main", "--off", "images", "--image-folder", "")
    assert cli.config()["bots"]["main"].keys().isdisjoint({"extras", "image_folder"})
