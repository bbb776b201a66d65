"""`language` in the config is that of phone messages and alerts. What a client is told stays English."""

from tests.support.phone import AT_ONCE, LIN, OperatorPhone, ask
from tests.support.scene import send

CHINESE = {"server": {"language": "zh"}, "alerts": AT_ONCE, "policy": {"hold_seconds": 0}}


def test_the_test_message_a_card_and_its_answer_are_in_chinese(scene):
    phone = OperatorPhone(scene.bot)
    scene.set(**CHINESE, operators={"lin": LIN})
    scene.api.test_operator("lin")
    assert phone.message_with("这是一条测试消息")
    assert ask(scene.daemon, "send_message", send(message="good morning"))["message"].isascii()
    phone.say("列表")
    code = phone.code_for("good morning")
    assert phone.message_with(f"批准请回复：y {code}")
    phone.say(f"批准 {code}")
    assert "发送消息" in phone.message_with("已完成：")


def test_an_alert_is_in_chinese_with_its_tier(scene):
    phone = OperatorPhone(scene.bot)
    scene.set(**CHINESE | {"alerts": AT_ONCE | LIN})
    ask(scene.daemon, "send_message", send())
    assert phone.message_with("ai 等待审批：main 上的 send_message（写入）")
