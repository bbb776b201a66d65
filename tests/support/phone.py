"""An operator's side of their private chat with a simulated bot."""

import re

from tests.endpoint.wire import Http
from tests.support.waiting import wait_until

OPERATOR_ACCOUNT = 20001
LIN = {"bot": "main", "user_id": OPERATOR_ACCOUNT}
AT_ONCE = {"unseen_seconds": 0, "batch_seconds": 0}


def codes_in(text):
    return re.findall(r"^\[(\w{8})\] ", text, re.MULTILINE)


class OperatorPhone:
    """It sees only what the bot sends after it is made."""

    def __init__(self, bot, account=OPERATOR_ACCOUNT):
        self._bot, self._account = bot, account
        self._earlier = 0
        self._earlier = len(self.messages)

    @property
    def messages(self):
        sends = self._bot.calls("send_private_msg", "send_message")
        own = [params for params in sends if str(params.get("user_id")) == str(self._account)]
        return [params["message"][0]["data"]["text"] for params in own[self._earlier :]]

    def say(self, text):
        return self._bot.say(self._account, text)

    def message_with(self, words):
        """The latest one that has them."""
        return wait_until(lambda: next((text for text in reversed(self.messages) if words in text), None))

    def code_for(self, words):
        def find():
            cards = [card for text in self.messages for card in text.split("\n\n") if codes_in(card)]
            return next((codes_in(card)[0] for card in reversed(cards) if words in card), None)

        return wait_until(find)


def ask(daemon, tool, arguments=None, /, **more):
    """As a client that asks once and exits."""
    with Http(daemon) as http:
        return http.call(tool, {**(arguments or {}), **more}).json()["result"]["structuredContent"]
