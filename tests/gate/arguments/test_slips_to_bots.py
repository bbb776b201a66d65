"""Slips in the arguments of a bot's tools, as the rules, the card and the bot see them."""

import json

from tests.gate.approval.test_allow_rules import verdict
from tests.gate.test_queue import approve_last, ask
from tests.support.daemon import OPEN, bot_config
from tests.support.scene import send

CARD = {"group_id": 30001, "user_id": 20002}


def text_in_json(text):
    return json.dumps([{"type": "text", "data": {"text": text}}])


def test_segments_in_a_string_are_one_value_to_the_rules_the_card_and_the_bot(scene):
    scene.set(rules=[{"tool": "send_message", "when": {"message": {"glob": "*禁止*"}}, "then": "deny"}])
    assert verdict(scene, "send_message", send(message=text_in_json("禁止"))) == "denied_by_rule"
    assert verdict(scene, "send_message", send(message=text_in_json("[CQ:image,file=a]"))) == "invalid_arguments"
    asked = ask(scene, "send_message", send(message=text_in_json("早安")))
    assert "早安" in [field["text"] for field in scene.api.pending()[-1]["fields"]]
    approve_last(scene, asked)
    assert scene.times_sent({"message": "早安"}) == 1


def test_any_other_json_is_sent_as_text(scene):
    for text in "[]", "[1, 2]", '{"a": 1}':
        approve_last(scene, ask(scene, "send_message", send(message=text)))
        assert scene.times_sent({"message": text}) == 1


def test_an_object_or_a_list_in_a_string_is_read_as_meant(scene):
    params = json.dumps({**CARD, "card": "slipped"})
    approve_last(scene, ask(scene, "call_action", action="set_group_card", params=params))
    assert scene.bot.calls("set_group_card")[-1] == {**CARD, "card": "slipped"}
    assert ask(scene, "call_batch", calls=json.dumps([{"tool": "get_group_list"}]))["data"]["ran"] == 1
    assert "params must be an object" in ask(scene, "call_action", action="get_status", params="{oops")["message"]


def test_a_null_bot_is_an_absent_one(scene):
    assert ask(scene, "get_group_list", bot=None) == ask(scene, "get_group_list")
    assert verdict(scene, "send_message", send(bot=None, confirm_token=None)) == "asked"
    scene.set(two_bots=True)
    assert "bot is missing" in ask(scene, "get_group_list", bot=None)["message"]


def test_an_escape_does_not_hide_one_of_our_own_secrets(scene):
    secret = "sample/token+of-the-bot"
    scene.daemon.configure(bots={"main": bot_config(scene.bot, token=secret)}, clients={"ai": {}}, policy=OPEN)
    for spelling in secret, secret.replace("/", "\\/"):
        message = text_in_json("here").replace("here", spelling)
        assert verdict(scene, "send_message", send(message=message)) == "holds_secret", spelling
