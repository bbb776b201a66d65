"""The built-in tools' pages fit the client's `max_result_chars`, and paging through them skips nothing."""

import json

import pytest

from tests.support.scene import body, send

pytestmark = pytest.mark.anyio

SIZE = 3000
LONG = '汉字 and "quotes" ' * 12


async def page(client, tool, /, **arguments):
    """Measured in bytes and quoted once more, as the strictest apps do."""
    result = await client.call_tool(tool, arguments)
    assert len(json.dumps(result.content[0].text, ensure_ascii=False).encode()) <= SIZE
    return result.structured_content


async def all_pages(client, tool, key, cursor, /, **arguments):
    pages = [await page(client, tool, **arguments)]
    while pages[-1][f"next_{cursor}"] is not None:
        pages.append(await page(client, tool, **arguments, **{cursor: pages[-1][f"next_{cursor}"]}))
    assert len(pages) > 1
    return [item for each in pages for item in each[key]]


async def test_saved_requests_and_history(scene):
    scene.set(clients={"paged": {"max_result_chars": SIZE}}, rules=[{"tool": "save_request", "then": "allow"}])
    names = [f"draft {number}" for number in range(15)]
    async with scene.client("paged") as client:
        for name in names:
            message = LONG * (15 if name == "draft 7" else 1)  # one is too long even for a page of its own
            await body(client, "save_request", name=name, tool="send_message", arguments=send(message=message))
        saved = await all_pages(client, "list_saved_requests", "requests", "offset")
        assert [each["name"] for each in saved] == names[::-1]
        calls = await all_pages(client, "list_call_history", "calls", "before", tool="save_request")
        assert [each["arguments"]["name"] for each in calls] == names[::-1]


async def test_events(scene):
    scene.set(ai={"max_result_chars": SIZE})
    async with scene.client() as client:
        subscription = (await body(client, "subscribe_events"))["subscriptionId"]
        for number in range(20):
            scene.bot.say(20002, f"{number} {LONG * (30 if number == 7 else 1)}", group_id=30001)
        numbers = []
        while len(numbers) < 20:
            polled = await page(client, "poll_events", subscription_id=subscription, wait_seconds=30)
            numbers += [int(event["raw_message"].split()[0]) for event in polled["events"]]
            assert polled["cursor"] == len(numbers)
        assert numbers == list(range(20))


async def test_a_log_keeps_its_newest_lines(scene, tmp_path):
    (log := tmp_path / "bot.log").write_text("".join(f"{number} {LONG}\n" for number in range(50)))
    scene.set(ai={"max_result_chars": SIZE}, main={"log_file": str(log)})
    async with scene.client() as client:
        tail = await page(client, "read_logs")
    assert tail["truncated"]
    assert [int(line.split()[0]) for line in tail["lines"]] == list(range(50 - len(tail["lines"]), 50))


async def test_a_batch_shows_every_rows_outcome(scene):
    scene.set(ai={"max_result_chars": SIZE})
    calls = [{"tool": "get_security_policy"}, {"tool": "get_group_info"}, {"tool": "get_login_info"}] * 10
    async with scene.client() as client:
        outcomes = (await page(client, "call_batch", calls=calls))["data"]["outcomes"]
    assert [each["ok"] for each in outcomes] == [True, False, True] * 10
    assert outcomes[0]["result"] == {"_mcp_truncated": True}
    assert {each["result"]["error"] for each in outcomes[1::3]} == {"invalid_arguments"}
