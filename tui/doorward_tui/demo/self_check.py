"""The demo without a person: it runs each scenario once, decides the cards itself, and checks what came of them."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, NamedTuple

from doorward.api.client import OperatorApi
from doorward.api.messages import Card
from doorward.client import Outcome
from doorward.words import _
from doorward_tui.demo.installation import Demo, demo_installation
from doorward_tui.demo.scenarios import GROUP, LOUD_MEMBER, NOTICE, SPAM, SPAMMERS_IN_A_WAVE, Scenarios

_POLL_SECONDS = 0.02


class DemoCheck(NamedTuple):
    claim: str
    passed: bool


def run_self_check() -> list[DemoCheck]:
    async def collect(demo: Demo, api: OperatorApi) -> list[DemoCheck]:
        return [check async for check in _checks(demo, api)]

    with demo_installation() as demo, OperatorApi(demo.paths) as api:
        return asyncio.run(collect(demo, api))


async def _checks(demo: Demo, api: OperatorApi) -> AsyncIterator[DemoCheck]:
    scenarios, bot = Scenarios(demo), demo.bot
    members = bot.world.groups[GROUP].members

    def approve(card: Card) -> None:
        api.approve(card["id"])

    def deny(card: Card) -> None:
        api.deny(card["id"], "Not in the demo.")

    def deny_a_month(card: Card) -> None:
        if card["arguments"]["duration"] == 30 * 86400:
            deny(card)
        else:
            approve(card)

    def spare_the_last(card: Card) -> None:
        api.approve(card["id"], skip_rows=[len(card["rows"]) - 1])

    async def run(scenario: Coroutine[Any, Any, Outcome], decide: Callable[[Card], None]) -> tuple[Outcome, list[str]]:
        """Also gives the summary of each card that the scenario raised."""
        task, summaries = asyncio.create_task(scenario), []
        while not task.done():
            for card in api.pending():
                if card["waiting"]:
                    summaries.append(card["summary"])
                    decide(card)
            await asyncio.wait([task], timeout=_POLL_SECONDS)
        return task.result(), summaries

    outcome, cards = await run(scenarios.read_the_group(), deny)
    yield DemoCheck(_("Reads ran without asking."), outcome.ok and not cards and str(GROUP) in outcome.text)

    outcome, cards = await run(scenarios.answer_a_question(), approve)
    is_sent_once = outcome.ok and len(bot.calls("send_group_msg", "send_msg")) == len(cards) == 1
    yield DemoCheck(_("A message waited for approval, and was sent once."), is_sent_once)

    outcome = await scenarios.leave_a_notice()
    (card,) = api.pending()
    approve(card)
    while api.history_detail(outcome.body["callId"])["row"]["outcome"] in ("approved", "running"):
        await asyncio.sleep(_POLL_SECONDS)
    is_sent_alone = not card["waiting"] and bot.world.history(group_id=GROUP)[-1].text == NOTICE
    yield DemoCheck(_("A notice was approved after its client had gone, and was sent."), is_sent_alone)

    outcome, cards = await run(scenarios.read_a_secret(), deny)
    is_masked = "[REDACTED:secret:" in outcome.text and "sample-password" not in outcome.text
    first_line = outcome.text.partition("\n")[0]
    yield DemoCheck(_("A note's password was masked: {line}").format(line=first_line), is_masked)

    outcome, cards = await run(scenarios.ask_for_cookies(), approve)
    yield DemoCheck(
        _("A call for the bot's cookies was refused."), not (outcome.ok or cards or bot.calls("get_cookies"))
    )

    outcome, cards = await run(scenarios.mute_a_member(), deny_a_month)
    is_short = len(bot.calls("set_group_ban")) == 1 and 0 < members[LOUD_MEMBER].muted_until - time.time() <= 600
    yield DemoCheck(_("A mute for 30 days was denied, and one for 10 minutes approved."), is_short and len(cards) == 2)

    size = len(members)
    await run(scenarios.admit_an_applicant(), approve)
    yield DemoCheck(_("A join request was approved, and the applicant is in the group."), len(members) == size + 1)

    size = len(members)
    outcome, cards = await run(scenarios.clear_a_spam_wave(), spare_the_last)
    is_cleared = all(message.text != SPAM for message in bot.world.history(group_id=GROUP))
    claim = _("A spam wave took one card of {count} rows, and the row left out did not run.")
    yield DemoCheck(
        claim.format(count=2 * SPAMMERS_IN_A_WAVE), is_cleared and len(cards) == 1 and len(members) == size + 1
    )

    outcome, cards = await run(scenarios.edit_a_note(), approve)
    yield DemoCheck(_("An edit on the notes server waited, and ran."), outcome.ok and len(cards) == 1)

    outcome, cards = await run(scenarios.run_a_command(), deny)
    was_told_why = "Not in the demo." in outcome.message
    is_note_kept = (await scenarios.read_a_secret()).ok
    yield DemoCheck(_("A command was denied with a reason, and did not run."), was_told_why and is_note_kept)

    verification, record = api.verify(), "".join(api.export({}, "jsonl"))
    is_clean = not any(secret in record for secret in (demo.token, bot.token, "sample-password"))
    claim = _("The record's {count} entries verify, and hold no secret.").format(count=verification["entries"])
    yield DemoCheck(claim, verification["ok"] and is_clean)
