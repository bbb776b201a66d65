"""Random calls of every tool that a client is shown, while one group is closed to it in a random way."""

import json
import random

import pytest

from tests.endpoint.wire import Http, request

CLOSED, OPEN_GROUPS = 30003, [30001, 30002]
SECRET = "only for the hikers"
WAYS = [
    {"ai": {"chats": [f"group:{group}" for group in OPEN_GROUPS]}},
    {"rules": [{"when": {"group_id": CLOSED}, "then": "deny"}]},
    {"rules": [{"client": "ai", "when": {"scene_type": "group", "scene_id": [CLOSED, 40000]}, "then": "deny"}]},
    {"rules": [{"source": "main", "when": {"group_id": {"min": CLOSED}}, "then": "deny"}]},
]


def random_arguments(draw, tool, values):
    schema = tool["inputSchema"]
    names = [name for name in schema["properties"] if name in schema.get("required", ()) or draw.random() < 0.3]
    return {name: draw.choice(values[name]) for name in names if name in values}


@pytest.mark.parametrize("seed", range(len(WAYS)))
def test_nothing_from_a_closed_chat_reaches_the_client_by_any_tool(scene, seed):
    draw, bot, replies = random.Random(seed), scene.bot, []
    scene.set(**WAYS[seed])
    with Http(scene.daemon) as http:

        def call(tool, arguments):
            replies.append(http.call(tool, arguments).json()["result"]["structuredContent"])
            return replies[-1]

        tools = http.post(request("tools/list", version=http.version)).json()["result"]["tools"]
        subscription = call("subscribe_events", {})["subscriptionId"]
        closed_ids = [bot.say(20002, SECRET, CLOSED) for _ in range(2)]
        flag = bot.request_join(20100 + seed, CLOSED, SECRET)
        open_id = bot.say(20002, "for everyone", OPEN_GROUPS[0])
        poll = {"subscription_id": subscription, "wait_seconds": 30}
        while "for everyone" not in json.dumps(call("poll_events", poll)):
            pass
        values = {
            "group_id": [CLOSED, str(CLOSED), *OPEN_GROUPS],
            "scene_id": [CLOSED, str(CLOSED), *OPEN_GROUPS],
            "scene_type": ["group"],
            "message_id": [*closed_ids, open_id],
            "cursor": [0, *map(str, closed_ids)],
            "user_id": [20002, 20100 + seed],
            "flag": [flag],
            "query": ["hikers", str(CLOSED)],
            "subscription_id": [subscription],
            "id": [1, *closed_ids],
            "action": ["get_msg", "get_group_list", "get_group_info", "get_group_msg_history", "get_group_member_list"],
            "params": [{}, {"group_id": CLOSED}, *({"message_id": id} for id in closed_ids)],
        }
        readers = [tool for tool in tools if tool["annotations"]["readOnlyHint"] and "unsubscribe" not in tool["name"]]
        readers += [tool for tool in tools if tool["name"] == "call_action"] * 4
        calls = [{"tool": tool["name"], "arguments": random_arguments(draw, tool, values)} for tool in readers * 3]
        draw.shuffle(calls)
        for each in calls[20:]:
            call(*each.values())
        call("call_batch", {"calls": calls[:20]})
    everything = json.dumps(replies, ensure_ascii=False)
    assert everything.count("for everyone") > 1
    assert SECRET not in everything and bot.world.groups[CLOSED].name not in everything
