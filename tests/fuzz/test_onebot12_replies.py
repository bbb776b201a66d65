"""What a OneBot 12 bot answers, through a daemon to a client."""

import asyncio
import json
from contextlib import suppress

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from doorward.errors import ConfigError
from doorward.sources.bots.dialects import dialect_for
from doorward.sources.bots.transports.frames import read_frame
from tests.endpoint.wire import Http
from tests.fuzz.mutations import changed_values, fuzzing
from tests.sources.bots.scripted import scripted_bot
from tests.support import OPEN, Daemon

USER = {"user_id": "u", "user_name": "Alice", "user_displayname": "A", "user_remark": ""}
GROUP = {"group_id": "g", "group_name": "Ops"}
GUILD = {"guild_id": "d", "guild_name": "Guild"}
CHANNEL = {"channel_id": "c", "channel_name": "general"}
GREETING = {
    "get_version": {"impl": "sample", "version": "1.0.0", "onebot_version": "12"},
    "get_status": {"good": True, "bots": [{"self": {"platform": "qq", "user_id": "1"}, "online": True}]},
    "get_self_info": USER | {"user_id": "1"},
}
# By action: its reply's data, and a call that sends it.
IN_GROUP, TO_CHANNEL = {"group_id": "g"}, {"scene_type": "channel", "scene_id": "c"}
ACTIONS = {
    "get_version": (GREETING["get_version"], "get_version", {}),
    "get_status": (GREETING["get_status"], "get_status", {}),
    "get_self_info": (GREETING["get_self_info"], "get_login_info", {}),
    "get_user_info": (USER, "get_user_info", {"user_id": "u"}),
    "get_friend_list": ([USER], "get_friend_list", {"query": "a"}),
    "get_group_list": ([GROUP], "call_action", {"action": "get_group_list"}),
    "get_group_info": (GROUP, "set_group_name", IN_GROUP | {"group_name": "new"}),
    "get_group_member_list": ([USER], "get_group_member_list", IN_GROUP),
    "get_group_member_info": (USER, "get_group_member_info", IN_GROUP | {"user_id": "u"}),
    "get_guild_list": ([GUILD], "get_channel_info", {"channel_id": "unseen"}),
    "get_guild_info": (GUILD, "get_guild_info", {"guild_id": "d"}),
    "get_channel_list": ([CHANNEL], "get_channel_list", {"guild_id": "d"}),
    "get_channel_member_list": ([USER], "get_channel_member_list", {"channel_id": "c"}),
    "send_message": ({"message_id": "m", "time": 1.5}, "send_message", TO_CHANNEL | {"message": "hi"}),
    "upload_file": ({"file_id": "f"}, "upload_file", TO_CHANNEL | {"name": "a.txt", "content": "hi"}),
}


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """A daemon, and the replies that its bot is to give in place of the true ones."""
    replies = {}
    actions = {name: lambda _, name=name: replies.get(name, {"data": ACTIONS[name][0]}) for name in ACTIONS}
    budget = {"per_minute": 1_000_000, "per_chat": 1_000_000, "moderation_gap_seconds": 0}
    with scripted_bot("unused", **actions) as table:
        bots = {"main": table | {"protocol": 12, "allow_upload": True, "budget": budget}}
        with Daemon(
            tmp_path_factory.mktemp("data"), bots=bots, clients={"ai": {"confirm": "token"}}, policy=OPEN
        ) as daemon:
            yield daemon.wait_for_sources(), replies


@fuzzing
@given(st.sampled_from(list(ACTIONS)), st.data())
def test_any_reply_ends_its_call_with_a_result_or_a_named_fault(linked, action, data):
    daemon, replies = linked
    true_data, tool, arguments = ACTIONS[action]
    replies.clear()
    replies[action] = data.draw(changed_values([{"status": "ok", "retcode": 0, "message": "", "data": true_data}]))
    # A frame that cannot be told to be a reply is ignored, and its call would wait out its time.
    assume(asyncio.run(read_frame(json.dumps(replies[action]).encode())) is not None)
    with Http(daemon) as http:
        reply = http.call(tool, arguments).json()["result"]["structuredContent"]
        if reply.get("confirmedBy") == "token":
            confirmed = arguments | {"confirm_token": reply["confirmToken"]}
            reply = http.call(tool, confirmed).json()["result"]["structuredContent"]
    assert "data" in reply or "internal" not in reply["message"], reply
    assert "[error]" not in daemon.paths.daemon_log.read_text()


@fuzzing
@given(changed_values([GREETING]))
def test_any_greeting_gives_an_identity_or_a_named_fault(greeting):
    dialect = dialect_for(12)

    async def ask(action, **_):
        return greeting[action] if isinstance(greeting.get(action), dict) else {}

    with suppress(ConfigError):
        identity, status = asyncio.run(dialect.identify(ask, "qq"))
        assert isinstance(identity.account, str) and dialect.is_logged_in(status, identity, "qq") in (True, False)
        assert dialect.envelope("get_status", {}, identity)["action"] == "get_status"
