"""A working installation to put through a fault, and the checks that every fault shares."""

import itertools
import json
from collections import Counter
from contextlib import ExitStack

import psutil

from doorward.simulator import Simulator
from tests.endpoint.wire import Http
from tests.sources.upstream.rough import trust
from tests.support import OPEN, Daemon, bot_config, wait_until
from tests.support.phone import AT_ONCE, LIN, OPERATOR_ACCOUNT
from tests.support.ports import free_port

ALLOWED_GROUP = 30001
ALLOW_SENDS = {"tool": "send_message", "when": {"scene_id": ALLOWED_GROUP}, "then": "allow"}
CAPPED_FRIEND, PHONE_FRIEND = 20002, 20003
WITH_PHONE = {"operators": {"lin": LIN | {"chats": [f"private:{PHONE_FRIEND}"]}}, "alerts": AT_ONCE}
_numbers = itertools.count()


def send(text, group=ALLOWED_GROUP):
    return {"scene_type": "group", "scene_id": group, "message": text}


def send_privately(text, friend):
    return {"scene_type": "private", "scene_id": friend, "message": text}


def capped_rule(most):
    return {"tool": "send_message", "when": {"scene_id": CAPPED_FRIEND}, "then": "allow", "limit": f"{most}/1d"}


def texts_sent(bot):
    """To anyone but the operator."""
    sends = bot.calls("send_group_msg", "send_private_msg")
    of_clients = [params for params in sends if str(params.get("user_id")) != str(OPERATOR_ACCOUNT)]
    return Counter(params["message"][0]["data"]["text"] for params in of_clients)


class Site(ExitStack):
    """One bot and two clients: `ai`, which may send to one group unasked, and `job`, which is there to be revoked."""

    def __init__(self, folder, *, env=None, command=None, daemon_class=Daemon, **tables):
        super().__init__()
        self.bot = Simulator()
        self.daemon = daemon_class(folder, env=env)
        self.daemon.command = command or self.daemon.command
        self.api, self.cli, self.paths = self.daemon.api, self.daemon.cli, self.daemon.paths
        self._tables = {"clients": {"ai": {}, "job": {}}, "policy": OPEN, "rules": [ALLOW_SENDS], **tables}
        self.port = free_port()
        self._tables["server"] = {"port": self.port, **tables.get("server", {})}

    def __enter__(self):
        with ExitStack() as started:
            started.enter_context(self.bot)
            self.daemon.write_config(bots={"main": bot_config(self.bot)}, **self._tables)
            started.enter_context(self.daemon)
            for name in self._tables.get("upstreams", ()):
                trust(self.daemon, name)
            self.daemon.wait_for_sources()
            self.http = {name: started.enter_context(Http(self.daemon, name=name)) for name in self._tables["clients"]}
            self.push(started.pop_all())
        return self

    def call(self, tool, arguments=None, client="ai"):
        """The result's fields, or the HTTP status where there is no result."""
        sent = self.http[client].call(tool, arguments)
        try:
            return sent.json()["result"]["structuredContent"] if sent.status == 200 else {"status": sent.status}
        finally:
            sent.close()

    def write(self, text=None):
        return self.call("send_message", send(text or f"message {next(_numbers)}"))

    def problems(self):
        return " ".join(self.api.status()["problems"])

    def summaries(self, *kinds):
        return [row["summary"] for row in self.api.history({"kinds": list(kinds), "limit": 1000})]

    def rows(self, *kinds):
        return [json.loads(line) for line in "".join(self.api.export({"kinds": list(kinds)}, "jsonl")).splitlines()]

    def is_listening(self):
        sockets = psutil.Process(self.daemon.process.pid).net_connections("tcp")
        return any(each.status == psutil.CONN_LISTEN for each in sockets)

    def revoke_and_turn_off(self, *, saved=True):
        """Through the real commands, which must say so when they could not save. Gives what the last one said."""
        assert self.call("get_security_policy", client="job") != {"status": 401}
        revoking = self.cli("client", "revoke", "job", "--yes")
        assert self.call("get_security_policy", client="job") == {"status": 401}
        turning_off = self.cli("set", "enabled", "false")
        assert not self.is_listening()
        for command in revoking, turning_off:
            assert (command.returncode, "in force" in command.stderr) == ((0, False) if saved else (1, True)), command
        return turning_off.stderr

    def check_recovery(self):
        """Once the fault is gone, a restart keeps what `revoke_and_turn_off` did, and all the rest works."""
        self.daemon.stop()
        self.daemon.start().wait_for_sources()
        assert not self.api.status()["enabled"]
        assert not self.is_listening()
        self.api.set_switch("enabled", True)
        assert self.is_listening()
        assert self.call("get_security_policy", client="job") == {"status": 401}
        assert "data" in self.write()
        wait_until(lambda: not self.problems())
        assert self.api.verify()["fault"] is None
        assert max(texts_sent(self.bot).values()) == 1
        noted = "\n".join(self.summaries("token", "permission"))
        assert "job was revoked" in noted and "Doorward is off" in noted
