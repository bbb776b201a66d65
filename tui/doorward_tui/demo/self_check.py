"""The demo without a person: it plays each scenario once, decides the cards itself, and checks what came of them."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, NamedTuple

from doorward.api.client import OperatorApi
from doorward.api.messages import Card
from doorward.client import Outcome
from doorward_tui.demo.installation import Demo, demo_installation
from doorward_tui.demo.scenarios import GROUP, LOUD_MEMBER, SPAM, SPAMMERS_IN_A_WAVE, Scenarios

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
        (deny if "30 days" in card["summary"] else approve)(card)

    def spare_the_last(card: Card) -> None:
        api.approve(card["id"], skip_rows=[len(card["rows"]) - 1])

    async def played(
        scenario: Coroutine[Any, Any, Outcome], decide: Callable[[Card], None]
    ) -> tuple[Outcome, list[str]]:
        """Also gives the summary of each card that the scenario raised."""
        playing, summaries = asyncio.create_task(scenario), []
        while not playing.done():
            for card in api.pending():
                if card["waiting"]:
                    summaries.append(card["summary"])
                    decide(card)
            await asyncio.wait([playing], timeout=_POLL_SECONDS)
        return playing.result(), summaries

    outcome, cards = await played(scenarios.look_around(), deny)
    yield DemoCheck("Reads ran without asking.", outcome.ok and not cards and str(GROUP) in outcome.text)

    outcome, cards = await played(scenarios.answer_a_question(), approve)
    is_sent_once = outcome.ok and len(bot.calls("send_group_msg", "send_msg")) == len(cards) == 1
    yield DemoCheck("A message waited for approval, and was sent once.", is_sent_once)

    outcome, _ = await played(scenarios.read_a_secret(), deny)
    is_masked = "[REDACTED]" in outcome.text and "sample-password" not in outcome.text
    yield DemoCheck(f"A note's password was masked: {outcome.text.partition(chr(10))[0]}", is_masked)

    outcome, cards = await played(scenarios.overstep(), approve)
    yield DemoCheck("A call for the bot's cookies was refused.", not (outcome.ok or cards or bot.calls("get_cookies")))

    _, cards = await played(scenarios.mute_a_member(), deny_a_month)
    is_short = len(bot.calls("set_group_ban")) == 1 and 0 < members[LOUD_MEMBER].muted_until - time.time() <= 600
    yield DemoCheck("A mute for 30 days was denied, and one for 10 minutes approved.", is_short and len(cards) == 2)

    size = len(members)
    await played(scenarios.admit_an_applicant(), approve)
    yield DemoCheck("A join request was approved, and the applicant is in the group.", len(members) == size + 1)

    size = len(members)
    _, cards = await played(scenarios.clear_a_spam_wave(), spare_the_last)
    is_cleared = all(message.text != SPAM for message in bot.world.history(group_id=GROUP))
    claim = f"A spam wave took one card of {2 * SPAMMERS_IN_A_WAVE} rows, and the row left out did not run."
    yield DemoCheck(claim, is_cleared and len(cards) == 1 and len(members) == size + 1)

    outcome, cards = await played(scenarios.edit_a_note(), approve)
    yield DemoCheck("An edit on the notes server waited, and ran.", outcome.ok and len(cards) == 1)

    outcome, _ = await played(scenarios.run_a_command(), deny)
    is_kept = (await scenarios.read_a_secret()).ok
    yield DemoCheck(
        "A command was denied with a reason, and did not run.", "Not in the demo." in outcome.message and is_kept
    )

    verification, record = api.verify(), "".join(api.export({}, "jsonl"))
    is_clean = not any(secret in record for secret in (demo.token, bot.token, "sample-password"))
    yield DemoCheck(
        f"The record's {verification['entries']} entries verify, and hold no secret.", verification["ok"] and is_clean
    )
