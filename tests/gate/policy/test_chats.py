"""A deny rule that names only a chat closes what a chat scope closes. The bots' own tools are tested with the bots."""

import pytest

from doorward.config.parse import parse_config
from doorward.gate.policy.access import Policy
from tests.endpoint.wire import Http
from tests.support.scene import body, send

pytestmark = pytest.mark.anyio

CHATS = ["group:30001", "group:30003", "private:20002", "private:30003", "channel:c"]
CLOSE_GROUP = {"when": {"group_id": 30003}, "then": "deny"}


def policy_with(rule, **ai):
    bots = {name: {"url": "ws://127.0.0.1:1"} for name in ("main", "second")}
    return Policy(parse_config({"bots": bots, "clients": {"ai": ai, "other": {}}, "rules": [{"then": "deny", **rule}]}))


@pytest.mark.parametrize(
    ("rule", "closed"),
    [
        ({"when": {"group_id": 30003}}, ["group:30003"]),
        ({"when": {"group_id": [30001, "30003"]}}, ["group:30001", "group:30003"]),
        ({"when": {"group_id": {"glob": "*3"}}}, ["group:30003"]),
        ({"when": {"group_id": {"max": 30002}}}, ["group:30001"]),
        ({"when": {"scene_type": "private", "scene_id": 30003}}, ["private:30003"]),
        ({"when": {"scene_id": 30003}}, ["group:30003", "private:30003"]),
        ({"when": {"scene_type": "private"}}, ["private:20002", "private:30003"]),
        ({"when": {"user_id": 20002}}, ["private:20002"]),
        ({"when": {"channel_id": "c"}, "client": "ai", "source": "main"}, ["channel:c"]),
        ({"source": "main"}, CHATS),
        ({"when": {"group_id": 30003, "user_id": 20002}}, []),
        ({"when": {"group_id": 30003, "duration": 60}}, []),
        ({**CLOSE_GROUP, "tool": "send_message"}, []),
        ({**CLOSE_GROUP, "then": "ask"}, []),
        ({**CLOSE_GROUP, "client": "other"}, []),
        ({**CLOSE_GROUP, "source": "second"}, []),
    ],
)
def test_which_chats_a_rule_closes(rule, closed):
    scope = policy_with(rule).chat_scope("ai", "main")
    assert [chat for chat in CHATS if scope is not None and chat not in scope] == closed


def test_a_rule_closes_a_listed_chat_and_a_whole_guild():
    assert policy_with(CLOSE_GROUP, chats=CHATS[:2]).chat_scope("ai", "main").open_chats() == ["group:30001"]
    scope = policy_with({"when": {"guild_id": "g"}}).chat_scope("ai", "main")
    assert not scope.allows("channel:c", "g") and scope.allows("channel:c", "h") and scope.allows(None)


async def test_no_event_of_a_closed_chat_is_polled_or_pushed(scene):
    scene.set(ai={"push_events": True}, two_bots=True, rules=[{**CLOSE_GROUP, "source": "main"}])
    async with scene.client() as client:
        subscription = await body(client, "subscribe_events", bot="main")
        with Http(scene.daemon, None) as http:
            stream, _ = http.open_sse()
            scene.bot.say(20002, "closed", group_id=30003)
            scene.bot.request_join(20007, 30003, "closed")
            scene.bot.say(20002, "open", group_id=30001)
            assert stream.event()["params"]["raw_message"] == "open"
            scene.second_bot.say(20002, "open on the other bot", group_id=30003)
            assert stream.event()["params"]["raw_message"] == "open on the other bot"
        page = await body(client, "poll_events", subscription_id=subscription["subscriptionId"])
        assert [event["chat"] for event in page["events"]] == ["group:30001"]
        assert (await body(client, "subscribe_events", bot="main", chats=["group:30003"]))["error"] == "out_of_scope"
        assert "subscriptionId" in await body(client, "subscribe_events", chats=["group:30003"])


async def test_a_closed_chat_is_in_no_log_history_or_saved_request(scene, tmp_path):
    (log := tmp_path / "bot.log").write_text("a message from group 30003\n")
    scene.set(main={"log_file": str(log)})
    async with scene.client() as client:
        await body(client, "get_group_info", group_id=30003)
        call_id = scene.last_call()["id"]
        assert (await body(client, "get_call", id=call_id))["target"] == "group:30003"
        scene.api.add_rule(CLOSE_GROUP)
        assert (await body(client, "get_call", id=call_id))["error"] == "not_found"
        assert call_id not in [call["id"] for call in (await body(client, "list_call_history"))["calls"]]
        assert (await body(client, "read_logs"))["error"] == "denied_by_rule"
        saving = await body(client, "save_request", name="a", tool="send_message", arguments=send(30003))
        assert saving["error"] == "denied_by_rule"
        assert (await body(client, "get_group_info", group_id=30003))["error"] == "denied_by_rule"
        for tool, arguments in ("get_status", {}), ("get_user_info", {"user_id": 20002}), ("get_group_list", {}):
            assert "error" not in await body(client, tool, arguments)


async def test_a_deny_sees_the_default_of_a_built_in_and_of_a_bot_tool(scene):
    limit = {"tool": "list_call_history", "when": {"limit": {"min": 10}}, "then": "deny"}
    scene.set(rules=[limit, {"tool": "kick_group_member", "when": {"reject_add_request": False}, "then": "deny"}])
    async with scene.client() as client:
        assert (await body(client, "list_call_history"))["error"] == "denied_by_rule"
        assert "calls" in await body(client, "list_call_history", limit=5)
        kick = {"group_id": 30001, "user_id": 20002}
        assert (await body(client, "call_action", action="set_group_kick", params=kick))["error"] == "denied_by_rule"


async def test_a_draft_for_a_chat_closed_since_is_not_listed(scene):
    scene.set(rules=[{"tool": "save_request", "then": "allow"}])
    async with scene.client() as client:
        for group_id in 30001, 30003:
            await body(client, "save_request", name=str(group_id), tool="send_message", arguments=send(group_id))
        for tables in {"rules": [{"when": {"group_id": 30003}, "then": "deny"}]}, {"ai": {"chats": ["group:30001"]}}:
            scene.set(**tables)
            listed = await body(client, "list_saved_requests")
            assert (listed["total"], [each["name"] for each in listed["requests"]]) == (1, ["30001"])
