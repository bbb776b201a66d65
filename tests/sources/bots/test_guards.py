"""What never reaches a bot, and lists and rules that hold through both surfaces."""

from collections import Counter

import pytest

from doorward.errors import DoorwardError
from doorward.sources.bots.catalog.tools import ACTIONS, BOT_TOOLS, CATALOG
from tests.sources.bots.rig import FORWARD_ID, sent

GROUP = {"scene_type": "group", "scene_id": 30001}
ALICE = {"group_id": 30001, "user_id": 20002}


def segment(kind, **data):
    return {"type": kind, "data": data}


@pytest.fixture
def bot(rig):
    return rig.bot("main", allow_upload=True)


def test_credential_and_file_actions_and_suffixes_never_reach_the_bot(rig, bot):
    rig.apply()
    ai = rig.client()
    for action in (
        *("get_cookies", "get_credentials", "get_csrf_token", "get_clientkey", "nc_get_rkey", "send_packet"),
        *("get_file", "get_image", "get_record", "upload_group_file", "upload_file", "download_file"),
        *(".handle_quick_operation", "send_group_forward_msg", "set_group_kick_members", "delete_friend"),
        *("get_status_async", "set_group_kick_rate_limited", "GET_STATUS", "get_status ", "get_status/../get_cookies"),
    ):
        assert ai.act(action)["error"] == "action_not_allowed", action
        assert ai.call("describe_action", action=action)["error"] == "action_not_allowed"
    assert sent(bot) == []


def test_cq_codes_media_and_file_fields_never_reach_the_bot(rig, bot):
    rig.apply()
    ai = rig.client()
    code = "is [CQ:image,file=file:///example/a.jpg] right?"
    for message in (
        *(code, "[cq:at,qq=all]", "unclosed [CQ:", "", [], None, 5, [[segment("text", text="x")]]),
        [segment("text", text=code)],
        [segment("text", text="[C"), segment("reply", id=1), segment("text", text="Q:image,file=a]")],
        *([segment(kind, file="/example/a.jpg")] for kind in ("image", "record", "video", "file", "node", "json")),
        segment("image", url="https://example.com/a.jpg"),
        [segment("text", text="x", file="/example/a.jpg")],
        [segment("reply", id=1, text=code), segment("text", text="x")],
        [segment("at", qq=0)],
        [segment("at", qq="20002,name=x")],
    ):
        assert ai.call("send_message", **GROUP, message=message)["error"] == "invalid_arguments", message
        assert (
            ai.act("send_group_msg", group_id=30001, message=message, auto_escape=True)["error"] == "invalid_arguments"
        )
    for reply in (
        ai.act("send_group_msg", group_id=30001, message="x", file="/example/a.jpg"),
        ai.act("send_msg", **ALICE, message="x"),
        ai.act("send_msg", message_type="group", user_id=20002, message="x"),
        ai.act("get_group_msg_history", group_id=30001, disable_get_url=True),
        ai.call("set_group_card", **ALICE, card=code),
        ai.call("upload_file", **GROUP, name="a.txt", url="file:///example/a.txt"),
        ai.call("upload_file", **GROUP, name="../a.txt", content="x"),
        ai.call("upload_file", **GROUP, name="a.txt", content="/example/a.txt", base64=True),
    ):
        assert reply["error"] == "invalid_arguments"
    assert (sent(bot), bot.files_read) == ([], [])


def test_every_faulty_argument_is_named_at_once(rig, bot):
    rig.apply()
    ai = rig.client()
    message = ai.call("mute_group_member", group_id=True, duration="10m", usr_id=20002)["message"]
    for fault in "group_id must be", "duration must be", "user_id is missing", "usr_id is not a known":
        assert fault in message
    assert "enable must be true or false" in ai.call("mute_group_all", group_id=30001, enable="True")["message"]
    assert "duration is missing" in ai.act("set_group_ban", **ALICE)["message"]
    assert "approve is missing" in ai.act("set_friend_add_request", flag="1")["message"]
    assert "sub_type" in ai.act("set_group_add_request", flag="1", approve=True)["message"]
    assert "timeout_ms must be" in ai.call("call_action", action="get_status", timeout_ms=99)["message"]
    assert sent(bot) == []


def test_the_wire_has_numbers_for_ids_and_strings_in_segments(rig, bot):
    rig.apply()
    message = [
        segment("at", qq=20002),
        segment("text", text="a&#91;"),
        segment("text", text="b"),
        segment("face", id=14),
    ]
    rig.client().data("send_message", scene_type="group", scene_id="30001", message=message)
    wire = [segment("at", qq="20002"), segment("text", text="a&#91;b"), segment("face", id="14")]
    assert bot.calls("send_group_msg") == [{"group_id": 30001, "message": wire}]


@pytest.mark.parametrize(
    ("tool", "arguments", "action", "params"),
    [
        ("kick_group_member", ALICE, "set_group_kick", ALICE),
        ("send_message", {**GROUP, "message": "x"}, "send_group_msg", {"group_id": 30001, "message": "x"}),
        ("send_message", {**GROUP, "message": "x"}, "send_msg", {"group_id": 30001, "message": "x"}),
        ("get_message_history", GROUP, "get_group_msg_history", {"group_id": 30001}),
        ("get_user_info", {"user_id": 20002}, "get_stranger_info", {"user_id": 20002}),
    ],
)
def test_a_blacklisted_operation_is_refused_under_both_surfaces(rig, bot, tool, arguments, action, params):
    rig.apply()
    ai = rig.client()
    for entry in tool, action:
        rig.tables["main"]["tools_blacklist"] = [entry]
        rig.apply()
        assert ai.call(tool, **arguments)["error"] == "out_of_scope"
        assert ai.act(action, **params)["error"] == "out_of_scope"
    assert sent(bot) == []


def test_lists_tell_apart_only_what_differs(rig, bot):
    lists = {"tools_whitelist": ["send_group_msg", "get_friend_info"], "tools_blacklist": ["get_friend_list"]}
    rig.apply(clients={"ai": {"confirm": "token", **lists}})
    ai = rig.client()
    assert ai.tools().keys() == {"send_message", "call_action"}
    assert "data" in ai.act("send_msg", group_id=30001, message="x")
    assert ai.act("send_msg", user_id=20002, message="x")["error"] == "out_of_scope"
    assert ai.call("get_friend_info", user_id=20002)["error"] == "out_of_scope"
    assert [action for action in sent(bot) if action != "get_group_info"] == ["send_group_msg"]


def test_both_surfaces_and_every_spelling_make_one_challenge(rig, bot):
    rig.apply(clients={"ai": {}})
    ai = rig.client()
    parts = [segment("text", text="he"), segment("text", text="llo")]
    params = {"group_id": "030001", "message": parts, "auto_escape": "false"}
    replies = [
        ai.ask("send_message", **GROUP, message="hello"),
        ai.ask("call_action", action="send_msg", params=params, timeout_ms=5000),
        ai.ask("send_message", **GROUP, message="@20002"),
        ai.ask("send_message", **GROUP, message=segment("at", qq=20002)),
    ]
    assert all(reply["requireConfirmation"] for reply in replies)
    assert len(rig.api.pending()) == 3


def test_rules_see_through_surfaces_segments_and_bare_ids(rig, bot):
    rules = [
        {"tool": "send_message", "when": {"scene_type": "group", "scene_id": [30002]}, "then": "allow"},
        {"when": {"message": {"glob": "*http*"}}, "then": "deny"},
        {"when": {"group_id": 30001}, "then": "deny"},
    ]
    rig.apply(clients={"ai": {}, "other": {}}, rules=[rule | {"client": "ai"} for rule in rules])
    ai, other = rig.client(), rig.client("other")
    flag, message_id = bot.request_join(20009, 30001), bot.say(20002, "hi", group_id=30001)
    other.data("get_message_history", **GROUP)
    assert "data" in ai.ask("call_action", action="send_msg", params={"group_id": "30002", "message": "fine"})
    link = [segment("text", text="ht"), segment("reply", id=message_id), segment("text", text="tp://example.com")]
    for reply in (
        ai.act("send_group_msg", group_id=30002, message=link),
        ai.call("send_message", **GROUP, message="x"),
        ai.call("get_message_history", **GROUP),
        ai.call("delete_message", message_id=message_id, scene_type="group", scene_id=30002),
        ai.act("set_group_add_request", flag=flag, sub_type="add", approve=True),
        ai.act("get_forward_msg", id=FORWARD_ID),
    ):
        assert reply["error"] == "denied_by_rule"
    assert ai.call("handle_friend_request", flag="unheard-of", approve=True)["error"] == "unverifiable"


def test_nothing_that_a_reader_skips_hides_a_word_from_a_rule(rig, bot):
    rules = [
        {"tool": "send_message", "when": {"scene_id": 30001}, "then": "allow"},
        {"tool": "send_message", "when": {"message": {"glob": "ping"}}, "then": "allow"},
        {"when": {"message": {"glob": "sale*"}}, "then": "ask"},
        *({"when": {key: {"glob": "*casino*"}}, "then": "deny"} for key in ("message", "card", "content")),
    ]
    rig.apply(rules=rules)
    ai, face, at = rig.client(), segment("face", id=14), segment("at", qq=20002)
    for reply in (
        *(
            ai.ask("send_message", **GROUP, message=[segment("text", text="cas"), wedge, segment("text", text="ino")])
            for wedge in (face, at, segment("text", text="\u200b\ufe0f"))
        ),
        ai.ask("set_group_card", **ALICE, card="cas\u2060ino"),
        ai.ask("upload_file", **GROUP, name="a.txt", content="Y2FzaW5v", base64=True),
    ):
        assert reply["error"] == "denied_by_rule"
    assert ai.ask("send_message", **GROUP, message=[at, segment("text", text=" sale")])["confirmedBy"] == "operator"
    pinged = ai.ask("send_message", scene_type="group", scene_id=30002, message=[at, segment("text", text="ping")])
    assert pinged["requireConfirmation"]
    assert "data" in ai.ask("send_message", **GROUP, message=[at, face])


def test_a_rule_on_text_alone_needs_no_chat(rig, bot):
    rig.apply(rules=[{"when": {"message": {"glob": "*casino*"}}, "then": "deny"}])
    assert "data" in rig.client().act("get_forward_msg", id=FORWARD_ID)


def test_a_rule_on_what_no_call_has_is_an_error(rig, bot):
    for when in {"duration": {"min": 2592001}}, {"durration": 5}:
        with pytest.raises(DoorwardError, match="can never match"):
            rig.apply(rules=[{"tool": "set_group_ban", "when": when, "then": "deny"}])


def test_an_id_cannot_be_respelt_on_onebot_12(rig):
    bot = rig.bot("main", "onebot12")
    rig.apply()
    ai = rig.client()
    for spelling in "030001", "+30001", "30001.0", "3.0001e4", "0x7531", "３０００１", " 30001":
        assert ai.call("get_group_info", group_id=spelling)["error"] == "invalid_arguments"
    assert "get_group_info" not in sent(bot)


def test_schemas_are_plain_and_upload_is_opt_in(rig, bot):
    rig.apply()
    ai = rig.client()
    tools = {name: tool for name, tool in ai.tools().items() if name in ai.data("get_supported_actions")}
    for tool in tools.values():
        for schema in tool.input_schema["properties"].values():
            assert isinstance(schema.get("type"), str) != ("anyOf" in schema)
    assert tools["get_status"].annotations.read_only_hint
    assert tools["upload_file"].annotations.destructive_hint
    described = ai.data("describe_action", action="set_group_ban")
    assert (described["tier"], described["params"]["required"]) == ("dangerous", ["group_id", "user_id", "duration"])
    rig.tables["main"]["allow_upload"] = False
    rig.apply()
    assert "upload_file" not in ai.tools()
    assert bot.connections == 1


def test_the_catalog_holds_every_action_at_its_tier():
    tiers = Counter(entry.tier for entry in ACTIONS.values())
    assert tiers == {"read": 15, "write": 7, "dangerous": 8}
    added = {"call_action", "describe_action", "get_message_history", "list_requests"}
    added |= {spec.name for spec in CATALOG if spec.extra}
    assert len({tool.name for tool in BOT_TOOLS} - added) == 31
