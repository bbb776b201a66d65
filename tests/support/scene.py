"""One daemon and two simulated bots, shared by a module's tests and set afresh for each."""

import itertools

import pytest

from doorward.simulator import Simulator
from tests.support.daemon import OPEN, Daemon, bot_config

_numbers = itertools.count()


def send(scene_id=30001, **more):
    """Arguments of a `send_message` that no other test uses."""
    return {"scene_type": "group", "scene_id": scene_id, "message": f"message {next(_numbers)}", **more}


async def body(client, tool, arguments=None, /, **more):
    return (await client.call_tool(tool, {**(arguments or {}), **more})).structured_content


class Scene:
    def __init__(self, daemon, bot, second_bot):
        self.daemon, self.api, self.client = daemon, daemon.api, daemon.client
        self.bot, self.second_bot = bot, second_bot

    def set(self, *, ai=None, policy=None, main=None, two_bots=False, clients=None, **tables):
        """The client `ai` on the bot `main`, with every switch open."""
        bots = {"main": bot_config(self.bot, **(main or {}))}
        if two_bots:
            bots["second"] = bot_config(self.second_bot)
        clients = {"ai": ai or {}, **(clients or {})}
        self.daemon.configure(bots=bots, clients=clients, policy={**OPEN, **(policy or {})}, **tables)
        self.daemon.wait_for_sources()

    def times_sent(self, arguments):
        sends = self.bot.calls("send_group_msg", "send_private_msg") + self.second_bot.calls("send_group_msg")
        return sum(params["message"][0]["data"]["text"] == arguments["message"] for params in sends)

    def last_call(self):
        return self.api.history({"kinds": ["call"], "limit": 1})[0]


@pytest.fixture(scope="module")
def shared_scene(tmp_path_factory):
    with Simulator() as bot, Simulator() as second, Daemon(tmp_path_factory.mktemp("data"), clients={}) as daemon:
        yield Scene(daemon, bot, second)


@pytest.fixture
def scene(shared_scene):
    shared_scene.daemon.configure(clients={})
    shared_scene.set()
    return shared_scene
