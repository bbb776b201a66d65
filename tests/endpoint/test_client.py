"""`doorward.client`."""

import asyncio
import socket

import pytest

from doorward.client import connect_http, connect_stdio
from doorward.errors import DaemonUnavailable, InvalidInput, OutcomeUnknown, Refusal
from tests.support import Daemon, eventually
from tests.support.scene import send

pytestmark = pytest.mark.anyio


def connection(transport, daemon, **options):
    if transport == "http":
        return connect_http(daemon.url, daemon.token("ai"), **options)
    return connect_stdio("ai", daemon.paths.root, **options)


@pytest.fixture(params=["http", "stdio"])
def connect(request, scene):
    return lambda **options: connection(request.param, scene.daemon, **options)


async def test_reads_and_refusals_are_outcomes(connect):
    async with connect() as doorward:
        assert "get_group_list" in [tool.name for tool in await doorward.list_tools()]
        groups = await doorward.call("get_group_list")
        assert (groups.ok, groups.error) == (True, None)
        assert "示例开发群" in str(groups.data)
        assert (await doorward.call("no_such_tool")).error == "unknown_tool"
        refused = await doorward.call("send_message")
        assert (refused.ok, refused.error) == (False, "invalid_arguments")
        assert "scene_id" in refused.message
        assert "1 MiB" in (await doorward.call("get_status", {"long": "x" * 2**20})).message
        assert (await doorward.call("get_status", {"cut": "\ud83d"})).error == "invalid_arguments"
        assert (await doorward.call("get_status")).ok


async def test_a_call_waits_for_the_operators_decision(scene, connect):
    approved, denied, told = send(), send(), []
    async with connect(confirm=lambda _: pytest.fail("it is not for the client to confirm")) as doorward:
        waiting = asyncio.create_task(doorward.call("send_message", approved, told.append))
        await eventually(lambda: told)
        scene.api.approve((await scene.daemon.card(waiting=True))["id"])
        assert (await waiting).ok
        assert [(each.confirmed_by, each.arguments) for each in told] == [("operator", approved)]
        waiting = asyncio.create_task(doorward.call("send_message", denied))
        scene.api.deny((await scene.daemon.card(waiting=True))["id"], "not now")
        assert "not now" in (await waiting).message
    assert (scene.times_sent(approved), scene.times_sent(denied)) == (1, 0)


async def test_a_token_is_replayed_only_when_the_callback_agrees(scene, connect):
    async def agree(challenge):
        return challenge.tool == "send_message"

    scene.set(ai={"confirm": "token"})
    for confirm, runs in (None, 0), (lambda _: False, 0), (lambda _: "no", 0), (agree, 1):
        async with connect(confirm=confirm) as doorward:
            outcome = await doorward.call("send_message", arguments := send())
        assert (outcome.error, scene.times_sent(arguments)) == (None if runs else "not_confirmed", runs)


async def cancel_own_task(_):
    asyncio.current_task().cancel()
    await asyncio.sleep(0)


async def test_cancelling_the_task_withdraws_the_challenge(scene, connect):
    async with connect() as doorward:
        told = []
        waiting = asyncio.create_task(doorward.call("send_message", send(), told.append))
        await eventually(lambda: told)
        await scene.daemon.card(waiting=True)
        waiting.cancel()
        await eventually(lambda: not scene.api.pending())
        # No request is open while this callback runs.
        with pytest.raises(asyncio.CancelledError):
            await asyncio.create_task(doorward.call("send_message", send(), cancel_own_task))
        assert not scene.api.pending()
        assert (await doorward.call("get_status")).ok


async def test_the_callers_own_exception_comes_out_as_it_is(connect):
    with pytest.raises(KeyError):
        async with connect():
            raise KeyError


async def test_failures_to_connect_name_their_cause(scene, tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{unanswered.getsockname()[1]}/mcp"
        for attempt, kind, cause in [
            (connect_http(scene.daemon.url, "wrong"), Refusal, "token is wrong"),
            (connect_http(scene.daemon.url, "two\nlines"), InvalidInput, "not a client token"),
            (connect_http(nowhere, "any"), DaemonUnavailable, "Cannot reach"),
            (connect_http("127.0.0.1/mcp", "any"), InvalidInput, "http://"),
            (connect_stdio("nobody", scene.daemon.paths.root), Refusal, "no client nobody"),
            (connect_stdio("ai", scene.daemon.paths.root, "nothing"), Refusal, "no such bot"),
            (connect_stdio("ai", tmp_path), DaemonUnavailable, "doorward start"),
        ]:
            with pytest.raises(kind, match=cause):
                async with attempt:
                    pass


async def test_a_daemon_that_dies_mid_call_leaves_the_outcome_unknown(tmp_path):
    with Daemon(tmp_path, clients={"ai": {}}) as daemon:
        async with connection("http", daemon) as http, connection("stdio", daemon) as stdio:
            subscribed = (await http.call("subscribe_events")).body
            poll = {"subscription_id": subscribed["subscriptionId"], "wait_seconds": 20}
            calls = [asyncio.create_task(each.call("poll_events", poll)) for each in (http, stdio)]
            for each in http, stdio:
                await each.list_tools()
            daemon.kill()
            for call in calls:
                with pytest.raises(OutcomeUnknown):
                    await call
