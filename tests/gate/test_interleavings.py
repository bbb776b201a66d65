"""Queued calls whose source, caller or permissions change at an awkward moment."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import pytest

from doorward.config.file import Edit
from doorward.errors import DoorwardError, OutcomeUnknown, RecordError, Refusal
from doorward.gate.call import Call, CallState
from doorward.gate.caller import WORKBENCH, Caller, CallOrder, LiveRequest
from doorward.times import Deadline
from tests.support import OPEN, eventually
from tests.support.bare_gate import Noted, NotingSource, bare_gate

pytestmark = pytest.mark.anyio
AI = Caller("ai", "stdio")
BARE = {"server": {"enabled": True}, "policy": OPEN, "clients": {"ai": {}}}
POST = {"chat": 1}


@dataclass(eq=False, kw_only=True)
class Steered(Noted):
    async def run(self, context):
        self.source.running += 1
        await self.source.may_go_on.wait()
        if not self.source.is_up:
            raise Refusal("The source is down.", code="down")
        result = await super().run(context)
        if self.arguments.get("times_out"):
            raise OutcomeUnknown("No answer came.")
        return result

    def describe(self):
        assert not self.arguments.get("breaks_card")
        return super().describe()

    async def note_facts(self):
        return {}

    async def changes_since(self, facts):
        return self.source.changes


class SteeredSource(NotingSource):
    def __init__(self):
        super().__init__()
        self.may_go_on = asyncio.Event()
        self.may_go_on.set()
        self.running = 0
        self.changes = []
        self.needs_operator = False

    def prepare(self, tool, arguments, caller):
        return Steered(
            operation=self.tools[tool].operations[0],
            arguments=arguments,
            summary=tool,
            target=f"group:{arguments['chat']}" if "chat" in arguments else None,
            needs_operator=self.needs_operator,
            source=self,
        )


class Rig:
    def __init__(self, gate, settings, source):
        self.gate, self.settings, self.source, self.arrivals = gate, settings, source, source.arrivals

    async def call(self, tool, arguments, token=None, request=None, caller=AI):
        arguments = {**arguments, "confirm_token": token} if token else arguments
        return (await self.gate.call(caller, tool, arguments, request or LiveRequest())).body

    def start(self, *call, **more):
        return asyncio.create_task(self.call(*call, **more))

    async def queue(self, tool, arguments):
        await self.call(tool, arguments)
        challenge = self.gate.challenges.listed()[-1]
        await challenge.looking_up
        return challenge

    def set_up(self, is_up):
        self.source.is_up = is_up
        self.gate.source_status_changed()

    def set_rules(self, *rules):
        self.settings.edit([Edit(("rules",), list(rules))], lambda: None)


@asynccontextmanager
async def running(folder, config=BARE, changes=()):
    source = SteeredSource()
    source.changes = list(changes)
    with bare_gate(folder, config, source) as (gate, settings, _):
        await gate.restore_queue()
        await eventually(lambda: all(each.described for each in gate.challenges))
        yield Rig(gate, settings, source)
        await asyncio.wait_for(gate.stop(), 10)
        gate.challenges.forget_all()


def batch(*rows):
    return {"calls": [{"tool": tool, "arguments": arguments} for tool, arguments in rows]}


async def test_a_grant_does_not_run_a_card_that_a_rule_has_come_to_ask_about(tmp_path):
    async with running(tmp_path) as rig:
        plain = await rig.queue("post", {"chat": 1, "text": "hello"})
        link = await rig.queue("post", {"chat": 1, "text": "http://example.test"})
        rig.set_up(False)  # so the cards are not judged by the new rule yet
        rig.set_rules({"tool": "post", "when": {"text": {"glob": "*http*"}}, "then": "ask"})
        await rig.gate.decisions.approve(plain.id, {})
        rig.set_up(True)
        await eventually(lambda: plain.call.reply and link.call.state in (CallState.PENDING, CallState.ENDED))
        assert [arguments["text"] for *_, arguments in rig.arrivals] == ["hello"]
        assert rig.gate.challenges.pending() == [link]


async def test_a_token_does_not_run_a_call_that_has_come_to_need_the_operator(tmp_path):
    async with running(tmp_path, {**BARE, "clients": {"ai": {"confirm": "token"}}}) as rig:
        token = (await rig.call("post", POST))["confirmToken"]
        rig.source.needs_operator = True
        assert (await rig.call("post", POST, token)).get("error") == "needs_operator"
        assert (await rig.call("post", POST))["confirmedBy"] == "operator"
        assert not rig.arrivals


async def test_a_cancelled_call_that_its_source_did_not_send_does_not_wait_again(tmp_path):
    async with running(tmp_path) as rig:
        challenge = await rig.queue("post", POST)
        rig.source.may_go_on.clear()
        caller = rig.start("post", POST, challenge.token)
        await eventually(lambda: challenge.waiters)
        await rig.gate.decisions.approve(challenge.id)
        await eventually(lambda: rig.source.running)
        caller.cancel()
        with suppress(asyncio.CancelledError):
            await caller
        rig.set_up(False)
        rig.source.may_go_on.set()
        await eventually(lambda: challenge.call.state is not CallState.SENT)
        assert (challenge.call.last_step.outcome, list(rig.gate.challenges)) == ("cancelled", [])


async def test_a_batch_and_its_row_queued_alone_do_not_wait_for_each_other(tmp_path):
    async with running(tmp_path) as rig:
        both = [await rig.queue("call_batch", batch(("post", {}))), await rig.queue("post", {})]
        rig.set_up(False)
        for challenge in both:
            await rig.gate.decisions.approve(challenge.id)
        rig.set_up(True)
        await eventually(lambda: not list(rig.gate.challenges), 5)
        assert len(rig.arrivals) == 1


async def test_a_batch_and_its_row_on_one_connection_do_not_wait_for_each_other(tmp_path):
    async with running(tmp_path, {**BARE, "rules": [{"tool": "post", "then": "allow"}]}) as rig:
        order = CallOrder()
        first = rig.start("call_batch", batch(("look", POST), ("post", POST)), request=LiveRequest(order=order))
        second = rig.start("post", POST, request=LiveRequest(order=order))
        rows, alone = await asyncio.wait_for(asyncio.gather(first, second), 5)
        assert (rows["data"]["ran"], alone, len(rig.arrivals)) == (2, {"data": "done"}, 2)


async def test_calls_replayed_in_another_order_than_they_were_queued_all_run(tmp_path):
    async with running(tmp_path) as rig:
        both = [await rig.queue("post", {"chat": 1, "text": text}) for text in "ab"]
        order = CallOrder()
        callers = [rig.start("post", each.call.arguments, each.token, LiveRequest(order=order)) for each in both[::-1]]
        await eventually(lambda: all(each.waiters for each in both))
        await rig.gate.decisions.approve(both[0].id, {})
        assert await asyncio.wait_for(asyncio.gather(*callers), 5) == [{"data": "done"}] * 2


async def test_a_denial_ends_a_batch_that_waits_for_its_turn(tmp_path):
    async with running(tmp_path) as rig:
        rows = batch(("post", POST))
        challenge = await rig.queue("call_batch", rows)
        order = CallOrder()
        LiveRequest(order=order).take_place()
        caller = rig.start("call_batch", rows, challenge.token, LiveRequest(order=order))
        await eventually(lambda: challenge.waiters)
        await rig.gate.decisions.approve(challenge.id)
        checked = challenge.checked
        await eventually(lambda: challenge.checked is not checked)
        rig.gate.decisions.deny(challenge.id)
        assert (await asyncio.wait_for(caller, 5))["error"] == "denied"


async def test_a_paused_batch_does_not_give_an_asked_read_that_is_now_denied(tmp_path):
    async with running(tmp_path, {**BARE, "rules": [{"tool": "look", "then": "ask"}]}) as rig:
        rows = batch(("look", POST), ("post", POST))
        challenge = await rig.queue("call_batch", rows)
        receive = rig.source.receive
        rig.source.receive = lambda *call: (receive(*call), rig.set_up(call[1] != "look"))
        await rig.gate.decisions.approve(challenge.id)
        await eventually(lambda: rig.arrivals and challenge.is_waiting)
        rig.set_rules({"tool": "look", "then": "deny"})
        rig.set_up(True)
        reply = await rig.call("call_batch", rows, challenge.token)
        assert [outcome["ok"] for outcome in reply["data"]["outcomes"]] == [False, True]


async def test_a_card_seen_before_a_restart_does_not_approve_a_later_warning(tmp_path):
    async with running(tmp_path) as rig:
        challenge = await rig.queue("post", POST)
        for _ in range(5):
            await rig.call("post", POST)
        seen = rig.gate.cards.show(challenge)
    async with running(tmp_path, changes=["The member has left."]) as rig:
        with pytest.raises(DoorwardError, match="The member has left"):
            await rig.gate.decisions.approve(seen["id"], revision=seen["revision"])
        assert not rig.arrivals


async def test_a_card_seen_before_a_restart_approves_what_has_not_changed(tmp_path):
    async with running(tmp_path) as rig:
        seen = rig.gate.cards.show(await rig.queue("post", POST))
    async with running(tmp_path) as rig:
        await rig.gate.decisions.approve(seen["id"], revision=seen["revision"])
        await eventually(lambda: rig.arrivals)


async def test_a_call_whose_card_cannot_be_made_is_not_said_to_be_queued(tmp_path):
    async with running(tmp_path) as rig:
        assert (await rig.call("post", {"breaks_card": True})).get("error") == "internal"
        assert not list(rig.gate.challenges)


async def test_one_clients_lost_answers_do_not_push_out_anothers(tmp_path):
    config = {**BARE, "clients": {"ai": {}, "noisy": {}}, "rules": [{"tool": "post", "then": "allow"}]}
    async with running(tmp_path, config) as rig:
        assert (await rig.call("post", {"times_out": True}))["interrupted"]
        noisy = rig.gate.checker.check_locally(Call(Caller("noisy", "stdio"), "post", {}))
        for number in range(5000):
            noisy.key = str(number)
            rig.gate.consent.repeats.note_sent(noisy, is_known=False)
        assert (await rig.call("post", {"times_out": True})).get("possibleRepeat")


async def test_an_exec_call_lives_through_its_clients_own_hold_and_two_minutes_more(tmp_path):
    async with running(tmp_path, {**BARE, "clients": {"ai": {"hold_seconds": 600}}}) as rig:
        challenge = await rig.queue("shell", POST)
        assert 60 < challenge.deadline.left <= 120
        request = LiveRequest(lost=asyncio.get_running_loop().create_future())
        caller = rig.start("shell", POST, challenge.token, request)
        await eventually(lambda: challenge.waiters)
        assert challenge.deadline.left > 600
        request.lost.set_result(None)
        await caller
        assert 60 < challenge.deadline.left <= 120


async def test_an_approved_exec_call_waits_for_its_caller_and_can_be_taken_back(tmp_path):
    async with running(tmp_path) as rig:
        kept, taken_back, left = [await rig.queue("shell", {"chat": chat}) for chat in (1, 2, 3)]
        for challenge in kept, taken_back, left:
            assert (await rig.gate.decisions.approve(challenge.id))["waits_for"] == "caller"
        rig.gate.sweep()
        assert rig.gate.challenges.listed() == [kept, taken_back, left]
        rig.gate.decisions.deny(taken_back.id)
        left.deadline = Deadline(0)
        rig.gate.sweep()
        replies = [await rig.call("shell", each.call.arguments, each.token) for each in (kept, taken_back, left)]
        assert [reply.get("error") for reply in replies] == [None, "denied", "expired"]
        assert rig.arrivals == [("ai", "shell", {"chat": 1})]


async def test_a_temporary_daemon_lists_the_stored_queue_at_once_and_runs_nothing(tmp_path):
    async with running(tmp_path) as rig:
        await rig.queue("post", {"chat": 1, "text": "long " * 50_000})
    with bare_gate(tmp_path, source=SteeredSource()) as (gate, _, arrivals):
        await gate.restore_queue(is_temporary=True)
        (challenge,) = gate.challenges.listed()
        assert (await gate.decisions.approve(challenge.id))["waits_for"] == "daemon"
        await gate.stop()
        assert not arrivals
    async with running(tmp_path) as rig:
        await eventually(lambda: rig.arrivals)


async def test_a_secret_in_any_row_keeps_a_batch_off_the_disk(tmp_path):
    key = "ghp_" + "aB3dE5gH7j" * 3 + "kL9mN1"
    async with running(tmp_path) as rig:
        for tool in "post", "look", "no_such_tool":
            await rig.queue("call_batch", batch(("post", POST), (tool, {"chat": 2, "text": key})))
        assert len(rig.gate.challenges.listed()) == 3
        await rig.gate.challenges.store.flush()
        stored = [path.read_text() for path in tmp_path.glob("pending/*")]
        assert [json.loads(text)["content"]["arguments"] for text in stored] == [{}] * 3
        assert key not in "".join(stored)


async def test_an_approved_call_is_not_sent_if_the_record_cannot_be_synced(tmp_path, monkeypatch):
    async with running(tmp_path) as rig:
        challenge = await rig.queue("post", POST)

        async def fail():
            raise RecordError("The disk is full.")

        monkeypatch.setattr(rig.gate.checker.recorder.record, "sync", fail)
        assert "disk is full" in (await rig.gate.decisions.approve(challenge.id))["failure"]
        assert not rig.arrivals


async def test_a_batch_under_a_capped_rule_goes_on_after_a_stop_and_stays_counted(tmp_path):
    allow = {"tool": "post", "then": "allow", "limit": "3/1h"}
    async with running(tmp_path, {**BARE, "rules": [allow]}) as rig:
        rig.source.may_go_on.clear()
        caller = rig.start("call_batch", batch(*[("post", {"chat": chat}) for chat in (1, 2, 3)]))
        await eventually(lambda: rig.source.running)
    assert (await caller)["interrupted"]
    async with running(tmp_path, {**BARE, "rules": [allow]}) as rig:
        await eventually(lambda: not list(rig.gate.challenges))
        assert [arguments["chat"] for *_, arguments in rig.arrivals] == [2, 3]
        assert (await rig.call("post", {"chat": 4}))["requireConfirmation"]


async def test_a_workbench_call_runs_only_inside_its_request(tmp_path):
    async with running(tmp_path) as rig:
        token = (await rig.call("post", POST, caller=WORKBENCH))["confirmToken"]
        assert "confirmToken" in await rig.call("post", POST)
        assert (await rig.call("post", POST, token))["error"] == "invalid_confirm_token"
        own = rig.gate.challenges.pending()[0]
        assert (await rig.gate.decisions.approve(own.id))["waits_for"] == "caller"
        rig.gate.sweep()
        assert not rig.arrivals
        assert await rig.call("post", POST, token, caller=WORKBENCH) == {"data": "done"}
        assert (await rig.call("post", POST, token, caller=WORKBENCH))["error"] == "invalid_confirm_token"


async def test_an_unlock_right_after_a_lockdown_does_not_bring_a_batch_back(tmp_path):
    async with running(tmp_path) as rig:
        challenge = await rig.queue("call_batch", batch(("post", POST), ("post", {"chat": 2})))
        rig.source.may_go_on.clear()
        await rig.gate.decisions.approve(challenge.id)
        await eventually(lambda: rig.source.running)
        rig.settings.lock_down()
        rig.settings.set_switches({"enabled": True, "read_only": False}, lambda: None)
        rig.source.may_go_on.set()
        await eventually(lambda: challenge.call.reply)
        assert challenge.call.reply.body["error"] == "permissions_changed"
        assert {"chat": 2} not in [arguments for *_, arguments in rig.arrivals]


async def test_an_unticked_row_stays_unticked_on_a_second_card(tmp_path):
    async with running(tmp_path) as rig:
        challenge = await rig.queue("call_batch", batch(*[("post", {"chat": chat}) for chat in (1, 2, 3)]))
        rig.set_up(False)
        await rig.gate.decisions.approve(challenge.id, skip_rows=[1])
    async with running(tmp_path, changes=["The member has left."]) as rig:
        (challenge,) = await eventually(rig.gate.challenges.pending)
        card = rig.gate.cards.show(challenge)
        assert len(card["rows"]) == 2
        await rig.gate.decisions.approve(card["id"], revision=card["revision"])
        await eventually(lambda: challenge.call.reply)
        assert [arguments["chat"] for *_, arguments in rig.arrivals] == [1, 3]


async def test_another_client_can_neither_replay_nor_cancel_a_call(tmp_path):
    async with running(tmp_path, {**BARE, "clients": {"ai": {}, "other": {}}}) as rig:
        challenge = await rig.queue("post", POST)
        other = Caller("other", "stdio")
        assert (await rig.call("post", POST, challenge.token, caller=other))["error"] == "invalid_confirm_token"
        with pytest.raises(DoorwardError):
            rig.gate.callers.cancel_by_id("other", challenge.call.record_id)
        assert rig.gate.challenges.pending() == [challenge]
