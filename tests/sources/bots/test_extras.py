"""The everyday actions, on each implementation that can serve them."""

import base64
import os
import time
from contextlib import closing

import pytest

from doorward.simulator import IMPLEMENTATIONS
from doorward.simulator.world import SimulatedNotice
from tests.sources.bots.rig import ONEBOT_11, Rig
from tests.support import wait_until

EXTRAS = ["notices", "essence", "reactions", "mutes", "images"]
TOOLS = {"get_group_notices", "send_group_notice", "get_essence_messages", "set_essence_message"}
TOOLS |= {"react_to_message", "get_muted_members", "get_image", "list_images", "send_image"}
LACKING = {"lagrange": {"get_muted_members"}, "gocqhttp": {"react_to_message"}, "onebot12": TOOLS, "onebots12": TOOLS}
PNG = b"\x89PNG\r\n\x1a\n" + b"sample" * 20
GROUP = {"scene_type": "group", "scene_id": 30001}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, outside = tmp_path_factory.mktemp("images"), tmp_path_factory.mktemp("outside") / "private.png"
    for path in folder / "海报.png", folder / ".hidden.png", outside:
        path.write_bytes(PNG)
    (folder / "notes.txt").write_text("not a picture")
    (folder / "fake.png").write_text("not a picture")
    (folder / "link.png").symlink_to(outside)
    os.mkfifo(folder / "pipe.png")
    return folder


class TestOnEachImplementation:
    @pytest.fixture(scope="class")
    @staticmethod
    def fleet(running, folder):
        with closing(Rig(*running)) as rig:
            for name in IMPLEMENTATIONS:
                rig.bot(name, name, extras=EXTRAS, image_folder=str(folder))
            rig.apply()
            yield rig.bots, rig.client()

    @pytest.mark.parametrize("name", IMPLEMENTATIONS)
    def test_a_tool_is_listed_only_where_it_can_be_served(self, fleet, name):
        assert TOOLS - set(fleet[1].on(name).data("get_supported_actions")) == LACKING.get(name, set())

    @pytest.mark.parametrize("name", ONEBOT_11)
    def test_notices(self, fleet, name):
        bot, ai, text = fleet[0][name], fleet[1].on(name), "周六维护\n<b> & more"
        ai.data("send_group_notice", group_id=30001, content=text)
        pinning = ai.call("send_group_notice", group_id=30001, content="rules", pinned=True)
        expected = [SimulatedNotice(text, False, False), SimulatedNotice("rules", True, False)]
        if name in ("lagrange", "gocqhttp"):
            assert pinning["error"] == "unsupported"
            del expected[1]
        assert bot.world.groups[30001].notices == expected
        assert ai.data("get_group_notices", group_id=30001)[-1]["text"] == text
        assert "send_group_notice instead" in ai.act("_send_group_notice")["message"]

    @pytest.mark.parametrize("name", ["napcat", "llonebot", "snowluma"])
    def test_a_lost_answer_of_qqs_web_api_is_neither_a_refusal_nor_an_empty_list(self, fleet, name):
        bot, ai = fleet[0][name], fleet[1].on(name)
        bot.world.loses_web_answers = True
        try:
            posted = ai.call("send_group_notice", group_id=30002, content="once")
            essence = ai.call("get_essence_messages", group_id=30001)
        finally:
            bot.world.loses_web_answers = False
        assert len(bot.world.groups[30002].notices) == 1 and posted.get("interrupted"), posted
        assert "error" in essence or "when it fails" in essence["note"]

    @pytest.mark.parametrize("name", ONEBOT_11)
    def test_essence(self, fleet, name):
        bot, ai = fleet[0][name], fleet[1].on(name)
        message_id = ai.data("get_message_history", scene_type="group", scene_id=30002)[0]["id"]
        ai.data("set_essence_message", message_id=message_id, enable=True)
        [row] = ai.data("get_essence_messages", group_id=30002)
        assert (row["sender"], row["text"]) == ({"id": "20002", "name": "Alice"}, "The backup finished.")
        assert row["message_id"] == (None if name == "snowluma" else message_id)
        bot.world.groups[30002].members[10001].role = "member"
        refused = ai.call("set_essence_message", message_id=message_id, enable=False)
        assert refused.get("error") == "bot_error" or (name == "lagrange" and refused["interrupted"])
        bot.world.groups[30002].members[10001].role = "owner"
        other_id = ai.data("get_message_history", scene_type="group", scene_id=30002)[1]["id"]
        for enable in True, False:
            ai.data("set_essence_message", message_id=other_id, enable=enable)
            assert len(ai.data("get_essence_messages", group_id=30002)) == 1 + enable

    @pytest.mark.parametrize("name", [name for name in ONEBOT_11 if name != "gocqhttp"])
    def test_reactions(self, fleet, name):
        bot, ai = fleet[0][name], fleet[1].on(name)
        message_id = ai.data("get_message_history", **GROUP)[0]["id"]
        for emoji in "👍", 0, "❤️":
            ai.data("react_to_message", message_id=message_id, emoji=emoji)
        ai.data("react_to_message", message_id=message_id, emoji="10084", enable=False)
        assert {emoji for _, emoji in bot.world.reactions} == {"128077", "0"}
        for emoji in "yes", "👍👍", "©", "55357":
            assert ai.call("react_to_message", message_id=message_id, emoji=emoji)["error"] == "invalid_arguments"
        private = bot.world.history(user_id=20002)[0].id
        assert ai.call("react_to_message", message_id=private, emoji="👍")["error"] == "not_found"

    @pytest.mark.parametrize("name", [name for name in ONEBOT_11 if name != "lagrange"])
    def test_mutes(self, fleet, name):
        members, ai = fleet[0][name].world.groups[30001].members, fleet[1].on(name)
        assert ai.data("get_muted_members", group_id=30001) == []
        members[20002].muted_until, members[20003].muted_until = 4102444800, int(time.time()) - 1
        muted = {"user_id": "20002", "user_name": "Alice", "until": "2100-01-01T00:00:00Z"}
        assert ai.data("get_muted_members", group_id=30001) == [muted]

    @pytest.mark.parametrize("name", ONEBOT_11)
    def test_an_image_goes_as_bytes_and_only_from_the_folder(self, fleet, name):
        bot, ai = fleet[0][name], fleet[1].on(name)
        assert [row["name"] for row in ai.data("list_images")] == ["fake.png", "海报.png"]
        for refused in "link.png", "pipe.png", "fake.png", "notes.txt", "gone.png", ".hidden.png", "../private.png":
            assert ai.ask("send_image", **GROUP, name=refused)["error"] in ("no_image", "invalid_arguments")
        ai.data("send_image", **GROUP, name="海报.png", text="本周")
        sent = [part["data"] for part in bot.world.history(group_id=30001)[-1].segments]
        assert sent == [{"text": "本周"}, {"file": f"base64://{base64.b64encode(PNG).decode()}"}]
        assert bot.files_read == []


def test_extras_are_off_until_the_operator_turns_them_on(rig, folder):
    bot = rig.bot("main")
    rig.apply()
    ai = rig.client()
    assert TOOLS.isdisjoint(ai.data("get_supported_actions"))
    rig.api.set_bot_extras("main", ["mutes", "images"], None)
    assert TOOLS & set(ai.data("get_supported_actions")) == {"get_muted_members", "get_image"}
    rig.api.set_bot_extras("main", EXTRAS, str(folder))
    assert set(ai.data("get_supported_actions")) >= TOOLS
    assert bot.connections == 1


def test_the_image_that_is_sent_is_the_one_that_was_on_the_card(rig, tmp_path):
    bot = rig.bot("main", extras=["images"], image_folder=str(tmp_path))
    rig.apply(clients={"ai": {}})
    (file := tmp_path / "a.png").write_bytes(PNG)
    queued = rig.client().ask("send_image", **GROUP, name="a.png", text="本周")
    [card] = rig.api.pending()
    fields = {field["label"]: field["text"] for field in card["fields"]}
    assert (fields["File name"], fields["Message"], fields["Size"]) == ("a.png", "本周", f"{len(PNG)} bytes")
    before = file.stat()
    file.write_bytes(PNG.replace(b"sample", b"forged"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    rig.api.approve(card["id"])
    wait_until(lambda: rig.api.history_detail(queued["callId"])["row"]["error"] == "tool_changed", 5)
    assert bot.calls("send_group_msg") == []


def test_scopes_rules_grants_and_budgets_cover_the_extras(rig, folder):
    bot = rig.bot("main", extras=EXTRAS, image_folder=str(folder), budget={"per_chat": 2})
    rule = {"tool": "send_group_notice", "when": {"content": {"glob": "*红包*"}}, "then": "deny"}
    rig.apply(clients={"ai": {"chats": ["group:30001"]}}, rules=[rule])
    ai = rig.client()
    inside, outside = (bot.world.history(group_id=group_id)[0].id for group_id in (30001, 30002))
    for tool, arguments in (
        *((tool, {"group_id": 30002}) for tool in ("get_group_notices", "get_essence_messages", "get_muted_members")),
        ("send_group_notice", {"group_id": 30002, "content": "x"}),
        ("send_image", {"scene_type": "group", "scene_id": 30002, "name": "海报.png"}),
        ("set_essence_message", {"message_id": outside, "enable": True}),
        ("react_to_message", {"message_id": outside, "emoji": "👍"}),
        ("get_image", {"message_id": outside}),
    ):
        assert ai.ask(tool, **arguments)["error"] == "out_of_scope", tool
    assert ai.ask("send_group_notice", group_id=30001, content="领红\u200b包")["error"] == "denied_by_rule"

    ai.ask("react_to_message", message_id=inside, emoji="👍")
    summary = f'React with 👍 to message {inside} from "小明" (20001) in "示例开发群" (30001)'
    [card] = wait_until(lambda: [card for card in rig.api.pending() if card["summary"] == summary])
    assert rig.api.approve(card["id"], grant={"seconds": 60})["grant"]["target"] == "group:30001"
    wait_until(lambda: bot.world.reactions)
    assert "data" in ai.ask("react_to_message", message_id=inside, emoji=76)
    assert "budget" in str(ai.ask("react_to_message", message_id=inside, emoji=66))
    assert len(bot.world.reactions) == 2
