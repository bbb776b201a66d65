"""Narrows a connection to one bot."""

from doorward.errors import Refusal
from doorward.gate.caller import Caller
from doorward.gate.gate import Gate


def narrowed(gate: Gate, caller: Caller, account: str) -> Caller:
    """`account` is `BOT` or `PLATFORM/BOT`. A bot outside the client's scope is refused like one that is not there."""
    scope = gate.policy.known(caller.name)
    platforms = {name: bot.platform for name, bot in gate.policy.config.bots.items() if scope.may_use(name)}
    platform, _, name = account.strip().rpartition("/")
    if name not in platforms or platform not in ("", platforms[name]):
        choices = ", ".join(f"{platform}/{name}" for name, platform in platforms.items()) or "none"
        raise Refusal(f"This client has no such bot. Its bots are: {choices}.", code="unknown_bot")
    return caller._replace(only_source=name)
