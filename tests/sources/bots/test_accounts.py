import pytest

from doorward.simulator import Simulator
from tests.support import Daemon, bot_config
from tests.support.scene import body

pytestmark = pytest.mark.anyio


async def test_events_of_another_account_on_the_same_link_are_not_passed_on(tmp_path):
    stranger = {
        "id": "event-of-another",
        "time": 1800000000.0,
        "type": "message",
        "detail_type": "private",
        "sub_type": "",
        "self": {"platform": "qq", "user_id": "10002"},
        "message_id": "1",
        "user_id": "20001",
        "message": [{"type": "text", "data": {"text": "for the other account"}}],
    }
    with Simulator("onebot12") as bot, Daemon(tmp_path, bots={"main": bot_config(bot)}, clients={"ai": {}}) as daemon:
        async with daemon.wait_for_sources().client() as client:
            subscription = (await body(client, "subscribe_events"))["subscriptionId"]
            bot.emit(stranger)
            bot.say(20001, "for this account")
            page = await body(client, "poll_events", subscription_id=subscription, wait_seconds=30)
    assert [event["raw_message"] for event in page["events"]] == ["for this account"]
