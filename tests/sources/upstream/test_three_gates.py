"""Least privilege, confirmation by tier, and checks on the way in and out, on worked examples."""

import sys

import pytest

from doorward.simulator import notes
from tests.sources.upstream.rough import Rough, approved, offered, serve, text, tool, untagged

pytestmark = pytest.mark.anyio

FORECAST = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "days": {"type": "integer", "minimum": 1, "maximum": 7},
        "unit": {"enum": ["摄氏度", "华氏度"]},
    },
    "required": ["city", "days"],
}
TIERS = {
    **dict.fromkeys(["weather.forecast", "poi.search", "file.read"], "read"),
    **dict.fromkeys(["note.add", "note.delete", "file.write"], "write"),
    "shell.run": "exec",
}


@pytest.fixture
def names(daemon, tmp_path):
    """The published name of each tool."""
    rough = Rough(tmp_path / "one", tool("weather.forecast", inputSchema=FORECAST), *map(tool, list(TIERS)[1:]))
    clients = {"ai": {}, "weather": {"tools_whitelist": ["up__weather.forecast"]}}
    serve(daemon, up=rough.config(tiers=TIERS), clients=clients)
    return {each["name"]: each["published_name"] for each in daemon.api.review("up")["tools"]}


async def test_a_client_scoped_to_the_weather_sees_only_it(daemon, names):
    async with daemon.client("weather") as client:
        assert [each.name for each in (await client.list_tools()).tools] == [names["weather.forecast"]]
        assert (await client.call_tool(names["shell.run"], {})).structured_content["error"] == "out_of_scope"


async def test_of_five_turns_only_the_two_writes_ask(daemon, names):
    forecast = "weather.forecast", {"city": "杭州", "days": 1}
    turns = [forecast, ("poi.search", {}), ("note.add", {}), forecast, ("note.delete", {})]
    async with daemon.client() as client:
        results = [await client.call_tool(names[name], arguments) for name, arguments in turns]
    assert ["requireConfirmation" in text(result) for result in results] == [False, False, True, False, True]
    assert [card["tool"] for card in daemon.api.pending()] == [names["note.add"], names["note.delete"]]


async def test_of_six_argument_sets_five_are_refused_each_with_its_cause(daemon, names):
    causes = {
        "days is missing": {},
        "days: the value is greater than the maximum of 7": {"days": 30},
        'days: the value is not of type "integer"': {"days": "三天"},
        "unit must be one of 摄氏度, 华氏度": {"days": 3, "unit": "开尔文"},
        "debug is not a known argument": {"days": 3, "debug": True},
    }
    async with daemon.client() as client:
        assert not (await client.call_tool(names["weather.forecast"], {"city": "杭州", "days": 3})).is_error
        for cause, arguments in causes.items():
            result = await client.call_tool(names["weather.forecast"], {"city": "杭州", **arguments})
            assert result.structured_content["message"] == f"Invalid arguments: {cause}. Correct them and retry."


async def test_both_values_are_masked_and_still_useful(daemon, names):
    values = "mysql://root:sample-pw@10.0.0.5:3306/prod /srv/app/data/2026/10/tmp.csv"
    async with daemon.client() as client:
        result = await client.call_tool(names["file.read"], {"do": "say", "value": values})
    assert untagged(text(result)) == "mysql://root:[REDACTED]@[REDACTED]:3306/prod [REDACTED]/data/2026/10/tmp.csv"


async def test_the_demos_notes_server_has_a_read_a_write_and_an_exec(daemon, tmp_path):
    launch = {"command": sys.executable, "args": ["-m", "doorward.simulator.notes"]}
    serve(daemon, notes={**launch, "tiers": notes.TIERS, "targets": notes.TARGETS})
    assert {each["name"]: each["suggested_tier"] for each in daemon.api.review("notes")["tools"]} == notes.TIERS
    async with daemon.client() as client:
        assert len(await offered(client)) == 3
        assert "sample-password" not in text(await client.call_tool("notes__read_note", {"title": "deploy"}))
        await approved(daemon, client, "notes__write_note", {"title": "plan", "text": "Ship it."})
        card, shown = await approved(daemon, client, "notes__run_command", {"command": "cat plan"})
        _, refused = await approved(daemon, client, "notes__run_command", {"command": f"touch {tmp_path}/made"})
    assert (card["grantable"], text(shown)) == (False, "Ship it.")
    assert refused.is_error and not (tmp_path / "made").exists()
