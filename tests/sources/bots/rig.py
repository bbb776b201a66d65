"""A daemon with bots, and official clients that can be called without `await`."""

from contextlib import ExitStack, contextmanager

from anyio.from_thread import start_blocking_portal

from doorward.simulator import Simulator
from tests.support import OPEN, Daemon, bot_config, wait_until
from tests.support.ports import free_port

TOKEN = "sample-bot-token"
ONEBOT_11 = ("napcat", "llonebot", "snowluma", "lagrange", "gocqhttp")
GREETING = {"get_login_info", "get_version_info", "get_status", "get_version", "get_self_info", "get_group_system_msg"}
FORWARD_ID = "7400000000000000123"


class Client:
    """Confirms its own challenges, unless the operator must."""

    def __init__(self, portal, session, bot=None):
        self._portal, self._session, self._bot = portal, session, bot

    def on(self, bot):
        return Client(self._portal, self._session, bot)

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._session.list_tools).tools}

    def result(self, tool, /, **arguments):
        chosen = {"bot": self._bot} if self._bot else {}
        return self._portal.call(self._session.call_tool, tool, chosen | arguments)

    def ask(self, tool, /, **arguments):
        return self.result(tool, **arguments).structured_content

    def call(self, tool, /, **arguments):
        reply = self.ask(tool, **arguments)
        if reply.get("requireConfirmation"):
            return self.ask(tool, **arguments, confirm_token=reply["confirmToken"])
        return reply

    def data(self, tool, /, **arguments):
        reply = self.call(tool, **arguments)
        assert "data" in reply, reply
        return reply["data"]

    def act(self, action, /, **params):
        return self.call("call_action", action=action, params=params)

    def events(self, subscription, count):
        """All so far, once there are that many. Ends the subscription."""
        poll = {"subscription_id": subscription, "cursor": 0, "wait_seconds": 1}
        events = wait_until(lambda: len(found := self.ask("poll_events", **poll)["events"]) >= count and found)
        self.ask("unsubscribe_events", subscription_id=subscription)
        return events


class Rig:
    def __init__(self, daemon, portal):
        self.daemon, self.api = daemon, daemon.api
        self.bots, self.tables = {}, {}
        self._portal, self._stack = portal, ExitStack()

    def bot(self, name, implementation="napcat", link="ws", *, simulator=(), **settings):
        bot = self.bots[name] = self._stack.enter_context(Simulator(implementation, token=TOKEN, **dict(simulator)))
        table = self.tables[name] = bot_config(bot, token=TOKEN) | ({"url": bot.http_url} if link == "http" else {})
        if link == "reverse":
            del table["url"]
            table["listen"] = free_port()
            bot.dial(f"ws://127.0.0.1:{table['listen']}/onebot")
        table |= settings
        return bot

    def apply(self, *, wait=True, policy=OPEN, **tables):
        tables.setdefault("clients", {"ai": {"confirm": "token"}})
        self.daemon.configure(bots=self.tables, policy=policy, **tables)
        if wait:
            self.daemon.wait_for_sources()

    def client(self, name="ai"):
        session = self._stack.enter_context(self._portal.wrap_async_context_manager(self.daemon.client(name)))
        return Client(self._portal, session)

    def status(self, name):
        return next(source for source in self.api.status()["sources"] if source["name"] == name)

    def wait_for(self, name, state):
        return wait_until(lambda: (status := self.status(name))["state"] == state and status)["detail"]

    def notes(self, kind, **query):
        return self.api.history({"kinds": [kind], **query})[::-1]

    def close(self):
        self.tables = {}
        self.apply(clients={})
        self._stack.close()


@contextmanager
def shared_daemon(folder):
    with Daemon(folder, policy=OPEN) as daemon, start_blocking_portal() as portal:
        yield daemon, portal


def sent(bot):
    """What the bot was asked, besides who it is and which requests are open."""
    return [call.action for call in bot.received if call.action not in GREETING]
