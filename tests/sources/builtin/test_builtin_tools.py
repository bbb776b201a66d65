import asyncio

import pytest

from tests.support import eventually
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio


async def poll(client, subscription, **more):
    return await body(client, "poll_events", subscription_id=subscription["subscriptionId"], **more)


async def test_the_policy_shows_the_actions_in_this_clients_scope(scene):
    scene.set(clients={"narrow": {"tiers": ["read"], "tools_blacklist": ["get_message"]}})
    async with scene.client() as client, scene.client("narrow") as narrow:
        whole, part = await body(client, "get_security_policy"), await body(narrow, "get_security_policy")
    assert [len(whole[key]) for key in ("readOnlyActions", "sideEffectActions", "dangerousActions")] == [15, 7, 8]
    assert set(whole["readOnlyActions"]) - set(part["readOnlyActions"]) == {"get_msg"}
    assert (part["sideEffectActions"], part["readOnly"], part["client"]["tiers"]) == ([], False, ["read"])


async def test_a_client_sees_only_its_own_sources_and_calls(scene):
    scene.set(two_bots=True, ai={"sources": ["main"]}, clients={"other": {}})
    async with scene.client() as client, scene.client("other") as other:
        await body(client, "get_group_list")
        await body(other, "get_friend_list", bot="second")
        theirs = scene.last_call()["id"]
        assert [bot["name"] for bot in (await body(client, "get_runtime_status"))["bots"]] == ["main"]
        (own,) = (await body(client, "list_call_history", source="main", limit=1))["calls"]
        assert (await body(client, "get_call", id=own["id"]))["tool"] == "get_group_list"
        assert (await body(client, "get_call", id=theirs))["error"] == "not_found"
        for tool, arguments in ("get_group_list", {"bot": "second"}), ("read_logs", {"source": "second"}):
            assert (await body(client, tool, arguments))["error"] == "out_of_scope"
        assert "bot is missing" in (await body(other, "get_group_list"))["message"]


async def test_logs_are_filtered_after_redaction_and_closed_to_a_chat_scope(scene, tmp_path):
    (log := tmp_path / "bot.log").write_text(
        "01-02 10:00:00 [info] WebUi Token: hunter2hunter2\n01-02 10:00:01 [info] 你好\n"
    )
    scene.set(main={"log_file": str(log)}, clients={"confined": {"chats": ["group:30001"]}})
    async with scene.client() as client, scene.client("confined") as confined:
        assert await body(client, "read_logs", contains="hunter2") == {"lines": [], "truncated": False}
        assert (await body(client, "read_logs"))["lines"][0].endswith("Token: [REDACTED]")
        assert (await body(confined, "read_logs"))["error"] == "out_of_scope"
        scene.set(main={"log_file": str(log), "tools_whitelist": ["get_group_list"]})
        assert (await body(client, "read_logs"))["error"] == "out_of_scope"


async def test_events_are_filtered_redacted_and_can_be_asked_for_again(scene):
    scene.set(clients={"confined": {"chats": ["group:30002"]}})
    async with scene.client() as client, scene.client("confined") as confined:
        requests = await body(client, "subscribe_events", kinds=["request"])
        own_chat = await body(confined, "subscribe_events")
        waiting = asyncio.create_task(poll(client, requests, wait_seconds=30))
        scene.bot.say(20002, "elsewhere", group_id=30001)
        scene.bot.say(20002, "密码：hunter2hunter2", group_id=30002)
        flag = scene.bot.request_join(20007, 30003, "let me in")
        assert [event["flag"] for event in (await waiting)["events"]] == [flag]
        page = await poll(confined, own_chat)
        assert [event["raw_message"] for event in page["events"]] == ["密码：[REDACTED]"]
        assert await poll(confined, own_chat, cursor=0) == page
        assert (await poll(confined, own_chat, cursor=page["cursor"]))["events"] == []
        assert (await poll(client, own_chat))["error"] == "unknown_subscription"


async def test_a_stalled_subscriber_is_told_how_many_events_it_lost(scene):
    async with scene.client() as client:
        stalled = await body(client, "subscribe_events", kinds=["message"])
        last = await body(client, "subscribe_events", chats=["private:20001"])
        for number in range(1200):
            scene.bot.say(20002, f"line {number}", group_id=30003)
        scene.bot.say(20001, "the end")
        await poll(client, last, wait_seconds=30)
        pages = [await poll(client, stalled)]
        while pages[-1]["events"]:
            pages.append(await poll(client, stalled, cursor=pages[-1]["cursor"]))
    texts = [event["raw_message"] for page in pages for event in page["events"]]
    assert (sum(page["dropped"] for page in pages), len(texts), texts[0]) == (201, 1000, "line 201")


async def test_subscriptions_are_limited_and_end_with_a_tightening(scene):
    async with scene.client() as client:
        subscriptions = [await body(client, "subscribe_events") for _ in range(33)]
        assert subscriptions[-1]["error"] == "too_many_subscriptions"
        await body(client, "unsubscribe_events", subscription_id=subscriptions[0]["subscriptionId"])
        assert "subscriptionId" in await body(client, "subscribe_events")
        scene.api.set_switch("read_only", True)
        assert (await poll(client, subscriptions[1]))["error"] == "unknown_subscription"


async def test_saved_requests_are_checked_and_kept_per_author(scene):
    scene.set(ai={"confirm": "token"}, clients={"other": {}})
    message = send()
    draft = {"name": "greeting", "tool": "send_message", "arguments": message}
    async with scene.client() as client, scene.client("other") as other:
        refused = await body(client, "save_request", draft, tool="call_action", arguments={"action": "get_cookies"})
        assert "error" in refused and scene.api.pending() == []
        token = (await body(client, "save_request", draft))["confirmToken"]
        await body(client, "save_request", draft, confirm_token=token)
        assert [saved["name"] for saved in (await body(client, "list_saved_requests"))["requests"]] == ["greeting"]
        assert (await body(other, "list_saved_requests"))["total"] == 0
    (saved,) = scene.api.saved_requests()
    assert (saved["author"], saved["source"], scene.times_sent(message)) == ("ai", "main", 0)


async def test_the_workbench_goes_through_the_same_gate(scene):
    message = send()
    card = scene.api.run("main", "send_message", message)["card"]
    assert (card["client"], scene.times_sent(message)) == ("operator", 0)
    scene.api.approve(card["id"])
    assert not scene.api.run("main", "send_message", message)["is_error"]
    await eventually(lambda: scene.times_sent(message) == 1)
    assert scene.last_call()["transport"] == "workbench"
    scene.api.set_switch("read_only", True)
    assert scene.api.run("main", "send_message", send())["body"]["error"] == "read_only"
