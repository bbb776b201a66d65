"""Grants for a folder, from the command and from the console."""

from unittest.mock import Mock

import pytest

from doorward.gate.approval.folders import is_inside
from tests.console.person import console
from tests.gate.approval.test_allow_rules import TEXT, verdict
from tests.sources.upstream.rough import Rough, serve, tool


@pytest.fixture
def site(scene, tmp_path):
    """A folder, and an upstream whose first call to write there is pending."""
    site = tmp_path / "site"
    (site / "src").mkdir(parents=True)
    (site / "out").symlink_to(tmp_path)
    (site / "hooks").symlink_to(site / ".git/hooks")
    texts = dict.fromkeys(["path", "into", "host", "cwd", "destination", "content"], TEXT)
    texts |= {"level": {"enum": ["fast", "best"]}, "heading": {"type": "string", "description": "Shown above it."}}
    schema = {"type": "object", "properties": {"paths": {"type": "array"}, "options": {"type": "object"}, **texts}}
    rough = Rough(tmp_path / "up", *(tool(name, inputSchema=schema) for name in ("put", "zip", "wipe")))
    serve(scene.daemon, up=rough.config(tiers={"put": "write", "zip": "write", "wipe": "dangerous"}))
    assert verdict(scene, "up__put", {"path": f"{site}/src/a"}) == "asked"
    return site


def test_every_path_must_be_plainly_inside(scene, site):
    (card,) = scene.api.pending()
    assert card["folder"] == f"{site}/src"
    for folder in "/", f"{site}/docs", f"{site}/.git":
        assert scene.daemon.cli("approve", card["id"], "--grant", "1h", "--folder", folder, "--yes").returncode
    done = scene.daemon.cli("approve", card["id"], "--grant", "1h", "--folder", f"{site}/", "--any-tool", "--yes")
    assert f"every write on up, inside {site} " in done.stdout
    assert verdict(scene, "up__zip", {"paths": [f"{site}/a", f"{site}/./src/新.txt"]}) == "ran"
    assert verdict(scene, "up__wipe", {"path": f"{site}/a"}) == "asked"
    for rest in "2/a", "/../a", "/.env", "/src/.git/config", "/out/a", "/hooks/pre-commit", "/a\\..\\..\\b", "/*":
        assert verdict(scene, "up__put", {"path": f"{site}{rest}"}) == "asked", rest
    for more in {"paths": [f"{site}/b", "b"]}, {"into": "/etc/b"}, {"host": "other"}:
        assert verdict(scene, "up__zip", {"path": f"{site}/a", **more}) == "asked", more
    assert verdict(scene, "up__zip", {}) == "asked"


def test_a_path_counts_under_any_name_and_at_any_depth(scene, site):
    scene.api.approve(scene.api.pending()[0]["id"], grant={"folder": str(site), "any_tool": True})
    outside = [
        *({"into": text} for text in ("/etc/my file", ".git/config", "a/../../b", "file:///etc/b", "~other/b")),
        {"destination": "b"},
        {"into": "b"},
        {"options": {"output": ["b"]}},
        {"cwd": str(site), "into": "out/b"},
        {"options": {"output": "/etc/b"}},
        {"options": {"../b": "text"}},
        *({"cwd": str(site), "paths": [text]} for text in ("~/b", " /etc/b", "'.env'", "file:/etc/b")),
    ]
    assert [more for more in outside if verdict(scene, "up__zip", {"path": f"{site}/a", **more}) != "asked"] == []
    inside = [{"content": "/api/v1"}, {"into": f"{site}/b"}, {"cwd": str(site), "into": "./b", "destination": "c"}]
    inside += (
        {"options": {"encoding": "utf-8"}},
        {"level": "best"},
        {"heading": "Costs"},
        {"cwd": str(site), "into": "b"},
    )
    assert [more for more in inside if verdict(scene, "up__zip", {"path": f"{site}/a", **more}) != "ran"] == []


def test_a_relative_folder_is_neither_offered_nor_granted(scene, site):
    """Only the server knows where it is, so its links cannot be checked."""
    assert verdict(scene, "up__put", {"path": "site/a"}) == "asked"
    card = scene.api.pending()[-1]
    assert card["folder"] is None
    refused = scene.daemon.cli("approve", card["id"], "--grant", "1h", "--folder", "site", "--yes")
    assert refused.returncode and "like /srv/site" in refused.stderr
    assert verdict(scene, "up__put", {"path": "site/out/a"}) == "asked"


def test_links_are_followed_in_a_folder_under_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "site").mkdir()
    (tmp_path / "site/out").symlink_to(tmp_path)
    for path, expected in ("~/site/a", True), ("~/site/out/a", False):
        assert is_inside(Mock(targets=(path,), other_paths=()), "~/site") is expected


@pytest.mark.anyio
async def test_the_console_grants_a_folder_for_one_tool(scene, site):
    async with console(scene.daemon) as person:
        await person.sees("put on up")
        await person.decide("t")
        await person.sees("the folder", "Folder")
        await person.press("tab tab right tab ctrl+u")
        await person.type(str(site))
        await person.press("enter")
        await person.sees("Granted for 5m")
    assert verdict(scene, "up__put", {"path": f"{site}/b"}) == "ran"
    assert verdict(scene, "up__zip", {"path": f"{site}/b"}) == "asked"
