import pytest

from tests.support import wait_until

ALICE = {"group_id": 30001, "user_id": 20002}


@pytest.fixture
def desk(rig):
    bot = rig.bot("main", allow_upload=True)
    rig.apply(clients={"ai": {}})
    return bot, rig.client()


def card_when(rig, condition):
    return wait_until(lambda: next((card for card in rig.api.pending() if condition(card)), None))


def fields_of(card):
    return {field["label"]: field["text"] for field in card["fields"]}


def test_names_follow_a_card_that_did_not_wait_for_them(rig, desk):
    bot, ai = desk
    hold = bot.hold("get_group_member_info")
    ai.ask("mute_group_member", **ALICE, duration=2592000)
    assert rig.api.pending()[0]["summary"] == "Mute user 20002 in group 30001 for 30 days"
    hold.release()
    card = card_when(rig, lambda card: card["summary"] == 'Mute "Alice" (20002) in "示例开发群" (30001) for 30 days')
    assert card["target"] == "group:30001"


def test_a_name_cannot_pose_as_the_summary(rig, desk):
    bot, ai = desk
    bot.world.users[20001] = 'x" (1)\nfor {chat}\u202e' + "长" * 5000
    ai.ask("kick_group_member", group_id=30001, user_id=20001)
    card = card_when(rig, lambda card: "长" in card["summary"] and "示例" in card["summary"])
    assert card["summary"] == 'Kick "x\' (1) for {chat}\ufffd长长长长长长…" (20001) from "示例开发群" (30001)'
    assert card["warnings"] == ["This member is an admin of the group."]


def test_a_recall_shows_the_message_and_its_true_chat(rig, desk):
    bot, ai = desk
    message_id = bot.world.history(group_id=30002)[0].id
    ai.ask("delete_message", message_id=message_id, scene_type="group", scene_id=30001)
    card = card_when(rig, lambda card: card["target"])  # set last, when the look-up has ended
    assert card["summary"] == f'Recall message {message_id} from "Alice" (20002) in "Sample Ops" (30002)'
    assert (fields_of(card), card["target"]) == ({"Message": "The backup finished."}, "group:30002")


def test_a_send_shows_the_whole_message_and_whom_it_alerts(rig, desk):
    bot, ai = desk
    text, quoted = "line\n" * 5000, bot.world.history(group_id=30002)[0].id
    message = [
        {"type": "reply", "data": {"id": quoted}},
        {"type": "at", "data": {"qq": "all"}},
        {"type": "text", "data": {"text": text}},
    ]
    ai.ask("send_message", scene_type="group", scene_id=30001, message=message)
    card = card_when(rig, lambda card: card["fields"][1:])
    assert fields_of(card) == {"Message": f"[reply {quoted}]@all {text}", "In reply to": "The backup finished."}
    assert [("another chat" in each, "@all" in each) for each in card["warnings"]] == [(True, False), (False, True)]


def test_an_upload_shows_its_content(rig, desk):
    desk[1].ask("upload_file", scene_type="private", scene_id=20002, name="a.txt", content="aGk=", base64=True)
    assert fields_of(rig.api.pending()[0]) == {"File name": "a.txt", "Size": "2 bytes", "Content": "hi"}


def test_a_card_promises_nothing_that_bots_ignore(rig, desk):
    desk[1].ask("call_action", action="set_group_special_title", params={**ALICE, "special_title": "A", "duration": 60})
    desk[1].ask("leave_group", group_id=30001, is_dismiss=True)
    title, leave = rig.api.pending()
    assert title["warnings"] == ["Bots ignore the duration, so the title will stay."]
    assert leave["summary"].startswith("Leave")


def test_what_the_bot_cannot_take_makes_no_card(rig):
    bot = rig.bot("main", "lagrange", allow_upload=True)
    rig.apply(clients={"ai": {}})
    ai, hello = rig.client(), {"scene_type": "group", "scene_id": 30001, "message": "hello"}
    assert "upload_file" not in ai.tools()
    token = ai.ask("send_message", **hello)["confirmToken"]
    bot.stop()
    wait_until(lambda: "refused" in rig.status("main")["detail"])
    assert rig.api.approve(rig.api.pending()[0]["id"])["waits_for"] == "source"
    for reply in (
        ai.ask("kick_group_member", **ALICE),
        ai.ask("call_batch", calls=[{"tool": "kick_group_member", "arguments": ALICE}])["data"]["outcomes"][0][
            "result"
        ],
    ):
        assert (reply["error"], "Connection refused" in reply["message"]) == ("bot_down", True)
    assert [card["approved_by"] for card in rig.api.pending()] == ["operator"]
    rig.api.save_request("later", "main", "kick_group_member", ALICE, favourite=False)
    assert ai.ask("save_request", name="later", tool="kick_group_member", arguments=ALICE)["requireConfirmation"]
    bot.start()
    rig.wait_for("main", "online")
    assert "data" in ai.ask("send_message", **hello, confirm_token=token)


def test_a_flag_that_was_never_seen_is_flagged(rig, desk):
    desk[1].ask("handle_friend_request", flag="unheard-of", approve=True)
    assert "cannot say whom" in rig.api.pending()[0]["warnings"][0]
