"""The Activity view, the report, and tightening a client."""

import pytest
from mcp import MCPError

from tests.console.person import console
from tests.support import Daemon
from tests.support.daemon import OPEN, bot_config
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio


async def test_figures_open_their_rows_and_a_client_is_tightened_to_them(scene, tmp_path):
    rules = [{"tool": "send_message", "then": "allow", "limit": "5/1h"}]
    tables = {"bots": {"main": bot_config(scene.bot)}, "clients": {"ai": {}}, "policy": OPEN, "rules": rules}
    with Daemon(tmp_path, **tables) as daemon:
        async with daemon.wait_for_sources().client() as ai, console(daemon) as person:
            await person.sees("Nothing is waiting.", "calls 0")
            await body(ai, "get_group_info", group_id=30001)
            await body(ai, "get_group_info", group_id=30001)
            await body(ai, "send_message", send(30002))
            with pytest.raises(MCPError):
                await body(ai, "[/]\x1b]2;x")
            await person.sees("calls 4 · changes 1 · unattended 1 · refused 1", "1 of 5 in 1 hour", "median", "[/]")

            await person.press("l l enter")
            await person.sees("show unattended", "Send", no="Read about")
            await person.press("1 j j l enter")
            await person.sees("tool get_group_info", "Read about", no="Send")
            await person.press("1 s")
            await person.sees("Calls of ai", "send_message on main", "Of those, ran unattended", "unknown_tool")
            await person.press("G enter")
            await person.sees("error unknown_tool", no="Read about")

            await person.press("5 enter / g r o u p _ i n f o enter")
            await person.sees("2 uses")
            await person.press("escape escape t")
            await person.sees("ai made 3 calls", "every other chat")
            await person.decide("y")
            await person.sees("only 2 tools", 'group:30002 "')
