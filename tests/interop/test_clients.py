"""The official Python client and both TypeScript clients, over each transport and era that they support."""

import asyncio
import json
import os
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.extension import ClientExtension, NotificationBinding
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel

from tests.support.daemon import DOORWARD
from tests.support.scene import scene, send, shared_scene  # noqa: F401

pytestmark = pytest.mark.anyio

HERE = Path(__file__).parent
NODE_MODULES = HERE.parent.parent / ".tools/interop/node_modules"
HANDSHAKE = [("http", "legacy"), ("sse", "legacy"), ("stdio", "legacy")]
BOTH_ERAS = [*HANDSHAKE, ("http", "auto"), ("sse", "auto"), ("stdio", "auto")]
WAYS = [
    *(("python", *way) for way in BOTH_ERAS),
    *(("typescript-1", *way) for way in HANDSHAKE),
    *(("typescript-2", *way) for way in BOTH_ERAS),
]


class Notice(BaseModel, extra="allow"):
    pass


class Notices(ClientExtension):
    identifier = "example.doorward/notices"

    def __init__(self, heard):
        self._heard = heard

    def notifications(self):
        async def note(params):
            self._heard.append({"method": "notifications/notice", "params": params.model_dump()})

        return [NotificationBinding(method="notifications/notice", params_type=Notice, handler=note)]


@asynccontextmanager
async def python_client(transport, era, url, token, command):
    heard, headers = [], {"Authorization": f"Bearer {token}"}

    async def note(message):
        heard.append(message.model_dump(by_alias=True, mode="json"))

    async def ask(name, *values):
        if name == "tools":
            return [tool.name for tool in (await client.list_tools()).tools]
        return heard if name == "notifications" else (await client.call_tool(*values)).model_dump(by_alias=True)

    async with AsyncExitStack() as stack:
        if transport == "http":
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False))
            server = streamable_http_client(url, http_client=http)
        elif transport == "sse":
            server = sse_client(url, headers=headers)
        else:
            server = StdioServerParameters(command=command[0], args=command[1:])
        client = Client(server, mode=era, message_handler=note, extensions=[Notices(heard)])
        await stack.enter_async_context(client)
        if client.protocol_version == "2026-07-28":
            await stack.enter_async_context(client.listen(tools_list_changed=True))
        yield ask


@asynccontextmanager
async def typescript_client(**target):
    async def ask(*command):
        node.stdin.write(json.dumps(command).encode() + b"\n")
        return json.loads(await node.stdout.readline())

    env = {**os.environ, "NODE_PATH": str(NODE_MODULES), "INTEROP_TARGET": json.dumps(target)}
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    node = await asyncio.create_subprocess_exec("node", HERE / "typescript_client.cjs", env=env, **pipes)
    try:
        yield ask
    finally:
        await node.communicate(b"")
    assert node.returncode == 0


async def heard(ask, method):
    with anyio.fail_after(30):
        while not (found := [each for each in await ask("notifications") if each["method"] == method]):
            await anyio.sleep(0.02)
    return found[0].get("params")


@pytest.mark.parametrize(("sdk", "transport", "era"), WAYS)
async def test_list_read_write_and_events(scene, sdk, transport, era):  # noqa: F811
    scene.set(ai={"push_events": True})
    daemon = scene.daemon
    target = {
        "transport": transport,
        "era": era,
        "url": daemon.url.replace("/mcp", "/qq/main/mcp/v1/sse") if transport == "sse" else daemon.url,
        "token": daemon.token("ai"),
        "command": [DOORWARD, "--data-dir", str(daemon.paths.root), "mcp", "--client", "ai"],
    }
    async with python_client(**target) if sdk == "python" else typescript_client(sdk=int(sdk[-1]), **target) as ask:
        assert {"send_message", "call_action", "poll_events"} <= set(await ask("tools"))
        groups = await ask("call", "get_group_list", {})
        assert not groups["isError"]
        assert "示例开发群" in json.dumps(groups["structuredContent"], ensure_ascii=False)

        challenge = (await ask("call", "send_message", arguments := send()))["structuredContent"]
        replay = {**arguments, "confirm_token": challenge["confirmToken"]}
        held = asyncio.create_task(ask("call", "send_message", replay))
        card = await daemon.card(waiting=True, transport=transport)
        assert scene.times_sent(arguments) == 0
        scene.api.approve(card["id"])
        assert not (await held)["isError"]
        assert scene.times_sent(arguments) == 1

        subscribed = (await ask("call", "subscribe_events", {}))["structuredContent"]
        scene.bot.say(20002, "an event", group_id=30001)
        poll = {"subscription_id": subscribed["subscriptionId"], "wait_seconds": 10}
        assert "an event" in json.dumps((await ask("call", "poll_events", poll))["structuredContent"]["events"])
        if era == "legacy" or transport == "sse":
            assert (await heard(ask, "notifications/message"))["data"]["raw_message"] == "an event"
            scene.bot.request_join(20007, 30002, "let me in")
            assert (await heard(ask, "notifications/notice"))["comment"] == "let me in"

        scene.set(ai={"tiers": ["read"]})
        await heard(ask, "notifications/tools/list_changed")
        assert "send_message" not in await ask("tools")
        assert "error" not in [each["method"] for each in await ask("notifications")]
