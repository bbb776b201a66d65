"""The console as a whole: first run, bad days, layout, and text that means harm."""

import asyncio
import json
import subprocess
import sys
import unicodedata
from typing import get_args

import pytest

from doorward.api import messages
from doorward_tui.console.app import ConsoleApp
from doorward_tui.console.commands import _commands_of_panels
from doorward_tui.text.sanitiser import one_line
from tests.console.person import Person, console
from tests.support import Daemon, eventually
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio

HOSTILE = "[/][@click=app.quit]x\x1b]2;owned\x1b\\\x9b2J\u202e\u200b\U000e0041\n\r"


async def test_first_run_the_passphrase_and_a_lost_daemon(scene, tmp_path):
    with Daemon(tmp_path) as daemon:
        async with console(daemon) as person:
            await person.sees("Welcome", "› ○ Add a bot", " OFF ")
            await person.press("enter")
            await person.fill("main", "127.0.0.1")
            await person.sees("✕", "Add a bot ─")
            await person.press("up")
            await person.fill(scene.bot.ws_url)
            await person.sees("Sample Bot", "› ○ Add a client")
            await person.press("enter")
            await person.fill("claude")
            await person.sees("claude mcp add")
            await person.press("y escape")
            assert "Bearer dwt_" in person.app.clipboard
            await person.sees("› ○ Turn Doorward on")
            await person.press("enter")
            await person.sees("READ-ONLY", "› ○ Set a passphrase")
            await person.press("enter")
            await person.fill("open sesame", "open sesame")
            await person.sees("› ○ Add your phone")
            await person.press("enter")
            await person.fill("lin", "20001")
            await person.sees("A test message was sent")
            await person.press("escape")
            await person.sees("Nothing is waiting", no="sesame")

            daemon.kill()
            await person.sees("NO DAEMON", "S starts it again")
            told, touch = [], person.app.daemon.api.touch
            person.app.daemon.api.touch = lambda: told.append(touch())
            await asyncio.to_thread(daemon.start)
            await person.sees("READ-ONLY", no="NO DAEMON")
            await eventually(lambda: told)  # or the new daemon would hold no call for the person who is right here

            await person.press("2 j space")
            await person.sees("Unlock")
            await person.fill("wrong")
            await person.sees("✕")
            assert daemon.api.status()["read_only"]
            await person.fill("open sesame")
            await person.sees("WRITES ON")
            await person.press("j space y")
            await person.sees("DANGEROUS ON")


async def test_it_says_what_happened_meanwhile(scene):
    scene.set(policy={"challenge_seconds": 1})
    scene.api.attach()
    async with scene.client() as client:
        await body(client, "send_message", send(30002))
    await eventually(lambda: scene.last_call()["outcome"] == "expired")
    async with console(scene.daemon) as person:
        await person.sees("While you were away", "- expired ai: Send a message")


async def test_a_tightening_that_cannot_be_saved_is_in_force_and_shown(scene):
    config = scene.daemon.paths.config
    sound = config.read_text()
    async with console(scene.daemon) as person:
        config.write_text(f"{sound}[[[")
        try:
            await person.press("2 j space")
            await person.sees("READ-ONLY", "not valid TOML", "in force, but not saved")
            assert person.screen.count("not valid TOML") == 1
        finally:
            config.write_text(sound)
        await person.sees(no="not valid TOML")
        assert "read_only = true" in config.read_text()


async def test_an_alert_rings_and_stays_until_a_key(scene):
    async with console(scene.daemon) as person:
        rung = []
        person.app.bell = lambda: rung.append(True)
        scene.api.add_bot("absent", {"url": scene.second_bot.ws_url.replace("ws:", "wss:")}, check=False)
        await person.sees("▲ The bot absent is down")
        assert (rung, person.app.title) == ([True], "(alert) Doorward")
        await person.press("j")
        await person.sees("q quit", no="The bot absent is down")
        assert person.app.title == "Doorward"


async def test_wide_layout_mouse_help_palette_and_themes(scene):
    async with console(scene.daemon, (160, 48)) as person:
        await person.sees("─ 1 Pending ─", "─ 2 Permissions ─", "─ 3 History ─", "─ 4 Logs ─", scene.daemon.url)
        await person.pilot.click(offset=(20, 40))
        await person.sees("enter details")
        await person.press("z")
        await person.sees("─ 3 History ─", no="─ 4 Logs ─")
        await person.pilot.click(offset=(person.lines[1].index("Clients"), 1))
        await person.press("?")
        await person.sees("Rotate its token", "Everywhere")
        await person.press("escape : l i g h t enter")
        await eventually(lambda: person.app.theme == "light")
        await person.pilot.resize_terminal(40, 12)
        for key in "1234567":
            await person.press(key)
        await person.sees("7 Workbench")


async def test_no_color_sends_no_colour(scene, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with console(scene.daemon) as person:
        await person.press("2")
        await person.sees("› [x] Let clients connect")
        styles = [segment.style for strip in person.app.screen._compositor.render_strips() for segment in strip]
        assert all(
            colour is None or colour.is_default for style in styles if style for colour in (style.color, style.bgcolor)
        )
        assert any(style and style.reverse for style in styles)


_OURS = {
    "id", "order", "time", "expires", "tier", "tiers", "suggested_tier", "kind", "state", "outcome", "then", "form",
    "level", "confirm", "digest", "launch_digest", "type",
}  # fmt: skip


def poisoned(value, filler):
    """Every text that the daemon sends, but for those that it picks from a fixed set."""
    if isinstance(value, dict):
        return {key: each if key in _OURS else poisoned(each, filler) for key, each in value.items()}
    if isinstance(value, list):
        return [poisoned(each, filler) for each in value]
    return f"{HOSTILE}{value}{filler}" if isinstance(value, str) and value not in get_args(messages.Topic) else value


async def test_hostile_text_in_every_field_of_every_panel(scene):
    rule = {"tool": "send_like", "when": {"user_id": 20001}, "then": "deny"}
    notes = {"command": sys.executable, "args": ["-m", "doorward.simulator.notes"]}
    scene.set(rules=[rule])
    scene.api.add_upstream("notes", notes)
    scene.api.save_request("Hostile", "main", "send_message", send(), False)
    app, filler = ConsoleApp(scene.daemon.paths), "x" * 100_000
    real_call, real_store = app.daemon.api._call, app.daemon._store

    def call(operation, *rest, **arguments):
        names = {
            key: value.removeprefix(HOSTILE).removesuffix(filler)
            for key, value in arguments.items()
            if isinstance(value, str)
        }
        return poisoned(real_call(operation, *rest, **arguments | names), filler)

    app.daemon.api._call = call
    app.daemon._store = lambda topic, news: real_store(topic, poisoned(news, filler))
    tour = {
        "1": "WRITE", "2": "Switches", "G k": "Scopes", "enter": "ticked", "escape 3": "OUTCOME",
        "g enter": "lines below", "escape 4 right": "‹", "5": "CLIENT", "e": "Sources", "escape 6": "SOURCE",
        "G enter": "Says",
        "escape 7": "Saved", "g e": "scene_id", "escape x": "Delete",
    }  # fmt: skip
    async with scene.client() as client:
        await body(client, "send_message", send())
    async with app.run_test(size=(80, 24)) as pilot:
        person = Person(app, pilot)
        for keys, landmark in tour.items():
            await person.press(keys)
            await person.sees(landmark, "[/][@click")
            assert not {"Cc", "Cf"} & {unicodedata.category(each) for line in person.lines for each in line}


async def test_a_card_hides_no_character_of_a_hostile_message(scene):
    text = f"{HOSTILE}{'长' * 300} end"
    async with console(scene.daemon) as person, scene.client() as client:
        call = asyncio.ensure_future(body(client, "send_message", send(message=text)))
        await person.sees("over http")
        shown = "".join(line.partition("│ ")[2] for line in person.lines)
        assert shown.replace(" ", "") == one_line(text.replace("\n", "")).replace(" ", "")
        scene.api.deny(scene.api.pending()[0]["id"])
        await call


async def test_a_hostile_log_is_only_text(scene, tmp_path):
    (log := tmp_path / "bot.log").write_text(f"{'长' * 100_000}\n{HOSTILE}\n")
    scene.set(main={"log_file": str(log)})
    async with console(scene.daemon) as person:
        await person.press("4 right")
        await person.sees("[/][@click=app.quit]", r"\u202e", "cut at")


def test_a_crash_report_holds_no_token_and_the_status_is_not_zero(tmp_path):
    script = """
import os, sys
from doorward.paths import Paths
from doorward_tui.console import app, daemon_link
async def crash(self, tell):
    token = os.environ["SAMPLE_TOKEN"]
    raise ValueError(token)
daemon_link.DaemonLink.stay_attached = crash
app.ConsoleApp.run = lambda self, run=app.ConsoleApp.run: run(self, headless=True)
sys.exit(app.run_console(Paths(sys.argv[1])))
"""
    command = [sys.executable, "-c", script, str(tmp_path)]
    done = subprocess.run(command, env={"SAMPLE_TOKEN": "dwt_canary"}, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "ValueError: the console crashed" in done.stderr
    assert "canary" not in done.stdout + done.stderr


def test_the_console_loads_no_server_library():
    check = """
import json, pkgutil, sys, importlib, doorward_tui.console
for module in pkgutil.walk_packages(doorward_tui.console.__path__, "doorward_tui.console."):
    importlib.import_module(module.name)
print(json.dumps(list(sys.modules)))
"""
    loaded = json.loads(subprocess.run([sys.executable, "-c", check], capture_output=True, check=True).stdout)
    assert not {"mcp", "pydantic"} & set(loaded)
    assert {name.split(".")[1] for name in loaded if name.startswith("doorward.")} == {
        "api",
        "defaults",
        "paths",
        "errors",
        "times",
        "words",
    }


async def test_the_palette_offers_commands_of_other_panels(scene):
    async with console(scene.daemon) as person:
        await person.press(":")
        await person.sees("Type to find a command")
        offered = [key for key in person.app.main_screen.active._commands if not key.names]
        await person.press("a space r u l e enter")
        await person.sees("Deny beats ask")
        await person.press("escape")
        for text, (panel, name) in _commands_of_panels().items():
            person.app.main_screen.show_panel(panel)
            assert (name, text) in [(key.names, key.help) for key in person.app.main_screen.active.key_map()]
            assert text in [key.help for key in offered]
