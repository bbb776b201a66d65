"""Every bot and built-in tool through HTTP, SSE and stdio: on small inputs, usual ones, and ten times the usual.

A time is a whole round trip, the simulated bot's work included. For a non-read it is the challenge and its replay.
CPU is the daemon's alone. The tools are those that the daemon lists, so a new one is timed without being named here,
unless it needs arguments that `support/workload.py` cannot make. `tests/test_benchmarks.py` fails then.
"""

import json
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import product
from pathlib import Path
from statistics import median
from typing import get_args

from doorward.api.messages import BotExtra
from doorward.simulator import Simulator
from tests.bench.support.daemons import quiet_daemon
from tests.bench.support.usage import cpu_seconds, print_growth
from tests.bench.support.workload import GROUP, LOG_LINE, USER, Workload
from tests.endpoint.wire import HANDSHAKE, Bridge, Http, call, initialize, request
from tests.sources.bots.scripted import make_certificate
from tests.sources.bots.test_pictures import DAEMON_WITH_HOST, media_host
from tests.support import OPEN, bot_config
from tests.support.daemon import NO_KEYRING

ROUNDS = 7
SCALES = 0, 1, 10
ASKED_ABOUT = 20001  # a rule sends messages to this friend to the operator
TRANSPORTS = "http", "sse", "stdio"


class Client:
    """Confirms its own challenges, and approves any card as the operator. `ask` sends a message and gives the reply."""

    def __init__(self, ask, api):
        self.api = api
        self.ask = ask
        self.last_result = None

    def run(self, tool, arguments=None):
        """Gives the reply's body, and keeps the whole result as `last_result`."""
        if tool == "tools/list":
            self.last_result = self.ask(request(tool))["result"]
            return self.last_result
        result = self.ask(call(tool, arguments))["result"]
        if token := result.get("structuredContent", {}).get("confirmToken"):
            if result["structuredContent"]["confirmedBy"] == "operator":
                self.api.approve(self.api.pending()[0]["id"])
            result = self.ask(call(tool, {**arguments, "confirm_token": token}))["result"]
        assert not result.get("isError"), (tool, result)
        self.last_result = result
        return result.get("structuredContent")

    def bytes_for_model(self):
        """An app gives its model the content or the structured content, which are the same JSON."""
        if "tools" in self.last_result:
            return len(json.dumps(self.last_result["tools"], ensure_ascii=False, separators=(",", ":")).encode())
        return sum(len((block.get("text") or block["data"]).encode()) for block in self.last_result["content"])


@contextmanager
def clients(daemon):
    """One for each transport, on connections that are kept alive."""
    with (
        Http(daemon, HANDSHAKE) as http,
        Http(daemon, None) as sse,
        Bridge(daemon) as bridge,
        closing(HTTPConnection("127.0.0.1", http.port, timeout=30)) as connection,
    ):
        stream, address = sse.open_sse()
        bridge.ask(initialize())

        def post(path, headers, message):
            connection.request("POST", path, json.dumps(message).encode(), headers)
            return connection.getresponse().read()

        def over_http(message):
            return json.loads(post("/mcp", http.headers, message))

        def over_sse(message):
            post(address, sse.headers, message)
            return stream.event()

        asks = zip(TRANSPORTS, (over_http, over_sse, bridge.ask), strict=True)
        yield {transport: Client(ask, daemon.api) for transport, ask in asks}


def cases(client, work, picture_url):
    """For each tool and action, a function that sets the scene and gives the tool and its arguments."""
    tools = {tool["name"]: tool["inputSchema"] for tool in client.run("tools/list")["tools"]}

    def plain(tool):
        bots = tools[tool]["properties"].get("bot", {}).get("enum")
        return tool, work.arguments(tool, tools[tool]) | ({"bot": "qq" if "qq" in bots else bots[0]} if bots else {})

    def action(name, schema):
        return "call_action", {"bot": "qq", "action": name, "params": work.arguments(name, schema)}

    def subscribed():
        return {"subscription_id": client.run("subscribe_events")["subscriptionId"]}

    def say_something():
        for _ in range(work.size["events"]):
            work.qq.say(USER, "Hello there, 大家好", GROUP)
        client.run("get_status", {"bot": "qq"})  # its reply follows the events

    def save(name):
        return "save_request", {"name": name, "tool": "send_message", "arguments": plain("send_message")[1]}

    def batch(**chat):
        """Its rows grow in number, and not also in length."""
        rows = (plain("send_message")[1] | chat for _ in range(work.size["batch rows"]))
        calls = [{"tool": "send_message", "arguments": row | {"message": row["message"][:200]}} for row in rows]
        return "call_batch", {"calls": calls}

    def history(**more):
        return "get_message_history", plain("get_message_history")[1] | more

    def cancel():
        challenge = client.ask(call(*plain("send_message")))["result"]["structuredContent"]
        return "cancel_call", {"id": challenge["callId"]}

    def get_image():
        tool, arguments = plain("get_image")
        return tool, arguments | {"message_id": work.post_picture(picture_url)}

    polled = subscribed()
    say_something()
    for number in range(work.size["saved requests"]):
        client.run(*save(f"draft {number}"))
    sent = client.run("list_call_history", {"limit": 1})["calls"][0]["id"]
    found = {tool: partial(plain, tool) for tool in tools if tool != "call_action"} | {
        "get_call": lambda: ("get_call", {"id": sent}),
        "poll_events": lambda: ("poll_events", {**polled, "cursor": 0}),
        "unsubscribe_events": lambda: ("unsubscribe_events", subscribed()),
        "save_request": partial(save, "draft 0"),
        "call_batch": batch,
        "call_batch through the queue": partial(batch, scene_type="private", scene_id=ASKED_ABOUT),
        "cancel_call": cancel,
        "get_image": get_image,
        "get_message_history compact": partial(history, compact=True),
        "get_message_history query": partial(history, query="no such words"),
        "get_message_history sender": partial(history, sender=USER),
        "tools/list": lambda: ("tools/list", None),
    }
    # These come first, before other calls add events and messages.
    found = {name: found[name] for name in found if name == "poll_events" or "message_history" in name} | found
    policy = client.run("get_security_policy")
    for name in policy["readOnlyActions"] + policy["sideEffectActions"] + policy["dangerousActions"]:
        schema = client.run("describe_action", {"bot": "qq", "action": name})["data"]["params"]
        found[f"call_action {name}"] = partial(action, name, schema)
    return found


class Site:
    """A daemon and its bots at one scale, and what has been measured there."""

    def __init__(self, stack, scale):
        qq, guilds = stack.enter_context(Simulator()), stack.enter_context(Simulator("onebot12"))
        work = Workload(scale, qq)
        work.fill_guilds(guilds)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        work.fill_image_folder(folder / "images")
        certificate = make_certificate(folder)
        host, _ = stack.enter_context(media_host(certificate, bodies={"/picture": work.picture}))
        everything = {"allow_upload": True, "extras": list(get_args(BotExtra)), "image_folder": str(folder / "images")}
        daemon = stack.enter_context(
            quiet_daemon(
                [sys.executable, "-c", DAEMON_WITH_HOST.format(host=host)],
                env=NO_KEYRING | {"SSL_CERT_FILE": str(certificate), "NO_PROXY": "*", "no_proxy": "*"},
                bots={"qq": bot_config(qq, log_file="bot.log", **everything), "guilds": bot_config(guilds)},
                policy={**OPEN, "hold_seconds": 0},
                rules=[{"tool": "send_message", "when": {"scene_id": ASKED_ABOUT}, "then": "ask"}],
                clients={"ai": {"confirm": "token"}},
            )
        )
        (daemon.paths.root / "bot.log").write_text(LOG_LINE * work.size["log lines"])
        self.process = daemon.process
        self.clients = stack.enter_context(clients(daemon.wait_for_sources()))
        for _ in range(work.size["requests"]):
            work.friend_request()
        for _ in range(work.size["calls on record"]):
            self.clients["http"].run("get_login_info", {"bot": "qq"})
        self.cases = cases(self.clients["http"], work, f"https://{host}/picture")
        self.waits = defaultdict(list)  # by case and transport, in milliseconds
        self.costs = defaultdict(list)  # by case, in milliseconds of the daemon's CPU
        self.sizes = {}  # by case, in bytes for the model

    def measure(self, name):
        for transport, client in self.clients.items():
            tool, arguments = self.cases[name]()
            before, began = cpu_seconds(self.process), time.perf_counter()
            body = client.run(tool, arguments)
            self.waits[name, transport].append((time.perf_counter() - began) * 1000)
            time.sleep(0.001)  # a process's clock is brought up to date when it rests
            self.costs[name].append((cpu_seconds(self.process) - before) * 1000)
            self.sizes[name] = client.bytes_for_model()
            if tool == "subscribe_events":
                client.run("unsubscribe_events", {"subscription_id": body["subscriptionId"]})

    def figures(self, name):
        waits = (median(self.waits[name, transport]) for transport in TRANSPORTS)
        return [*waits, self.cost(name), self.sizes[name] / 1000]

    def cost(self, name):
        return median(self.costs[name])


def main():
    with ExitStack() as stack:
        *_, usual, large = sites = [Site(stack, scale) for scale in SCALES]
        for name, _, site in product(usual.cases, range(ROUNDS), sites):
            site.measure(name)

    names = sorted(large.cases, key=large.cost, reverse=True)
    rows = {name: [figure for site in sites for figure in site.figures(name)] for name in names}
    print(f"{len(names)} cases. Milliseconds, median of {ROUNDS} interleaved rounds, and KB for the model.")
    print(f"{'':36}{'small':>35}{'usual':>35}{'ten times the usual':>35}")
    print(f"{'':36}" + "".join(f"{column:>7}" for column in (*TRANSPORTS, "CPU", "KB")) * len(sites))
    middle = map(median, zip(*rows.values(), strict=True))
    for name, figures in [("the median tool", middle), *rows.items()]:
        print(f"{name:36}" + "".join(f"{figure:7.1f}" for figure in figures))
    print_growth({name: large.cost(name) / usual.cost(name) for name in names})


if __name__ == "__main__":
    main()
