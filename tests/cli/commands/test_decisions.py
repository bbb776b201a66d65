import json
import re

import anyio
import pytest

from tests.cli.terminal import Terminal
from tests.support import eventually
from tests.support.daemon import DOORWARD

pytestmark = pytest.mark.anyio

HOSTILE = "你好\x1b]2;title\x07\x9b31m\u202eevil\u200b\x7f\nApprove? [y/N]"
RAW = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e\u200b]")


def send(text, group=30001):
    return "send_message", {"scene_type": "group", "scene_id": group, "message": text}


async def test_a_card_is_shown_whole_and_harmlessly_before_it_is_approved(cli, daemon, bot):
    call = send(HOSTILE + "x" * 3000 + " the end")
    async with daemon.client() as client:
        await client.call_tool(*call)
        listed = cli.ok("pending", "--json").stdout
        [card] = json.loads(listed)
        assert card["arguments"] == call[1]
        assert "你好" in listed
        unasked = cli.run("approve", card["id"])
        assert (unasked.exit_code, len(cli.json("pending"))) == (1, 1)
        assert "x" * 3000 + " the end" in unasked.stdout
        assert not re.search(r"(?m)^\s*Approve\? \[", unasked.stdout)
        assert cli.ok("approve", card["id"], "--yes").stdout.endswith("Approved.\n")
    await eventually(lambda: daemon.api.history({"limit": 1})[0]["outcome"] == "ok")
    assert bot.world.history(group_id=30001)[-1].text == call[1]["message"]
    record = [cli.ok(*line.split()).stdout for line in ("history", "history --json", "history --json --limit 5")]
    assert not RAW.search("".join([listed, unasked.output, *record]))
    assert "may have expired" in cli.fails("approve", card["id"], "--yes")


async def test_a_denial_reaches_the_client_with_its_reason(cli, daemon):
    async with daemon.client() as client:
        token = (await client.call_tool(*send("no"))).structured_content["confirmToken"]
        cli.ok("deny", (await daemon.card())["id"], "--reason", "Not now")
        result = await client.call_tool("send_message", {**send("no")[1], "confirm_token": token})
    assert "Not now" in result.structured_content["message"]


async def test_a_grant_is_capped_widened_listed_and_revoked(cli, daemon):
    async with daemon.client() as client:
        await client.call_tool(*send("first"))
        terms = "--grant", "5m", "--uses", "5", "--any-target"
        grant = cli.json("approve", (await daemon.card())["id"], *terms, "--yes")["grant"]
        assert not (await client.call_tool(*send("elsewhere", 30002))).is_error
        assert re.search(r"3 more calls .* any target", cli.ok("grant", "list").stdout)
        cli.ok("grant", "revoke", grant["id"])
        assert (await client.call_tool(*send("third"))).structured_content["requireConfirmation"]


async def test_rows_are_left_out_of_a_batch(cli, daemon, bot):
    batch = {"calls": [{"tool": "send_message", "arguments": send(f"row {n}", 30003)[1]} for n in range(1, 6)]}
    async with daemon.client() as client:
        token = (await client.call_tool("call_batch", batch)).structured_content["confirmToken"]
        card = await daemon.card()
        assert "no row 6" in cli.fails("approve", card["id"], "--skip", "6", "--yes")
        assert "Row 3 (LEFT OUT)" in cli.ok("approve", card["id"], "--skip", "1,3-4", "--yes").stdout
        await client.call_tool("call_batch", {**batch, "confirm_token": token})
    assert [message.text for message in bot.world.history(group_id=30003)[2:]] == ["row 2", "row 5"]


async def test_on_a_terminal_a_dangerous_call_defaults_to_no(cli, daemon):
    def approve(card, keys):
        with Terminal([DOORWARD, "approve", card["id"]], daemon.env) as terminal:
            terminal.expect("20008")
            terminal.expect("[y/N]")
            terminal.type(keys)
            status = terminal.finish()
        assert "Traceback" not in terminal.screen
        return status, "Aborted" in terminal.screen, len(daemon.api.pending())

    async with daemon.client() as client:
        await client.call_tool("kick_group_member", {"group_id": 30001, "user_id": 20008})
    card = await daemon.card()
    assert "on its own" in cli.fails("approve", card["id"], "--grant", "5m", "--yes")
    # Python notices a Ctrl-C that comes just before it starts to read only when the read returns.
    outcomes = [await anyio.to_thread.run_sync(approve, card, keys) for keys in ("\n", "\x03\n", "y\n")]
    assert outcomes == [(1, False, 1), (1, True, 1), (0, False, 0)]
