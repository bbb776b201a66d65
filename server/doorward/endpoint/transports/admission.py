"""Who a bridge may act as, and the narrowing of any connection to one bot."""

from typing import Protocol

from pydantic import BaseModel

from doorward.errors import PassphraseRequired, Refusal
from doorward.gate.caller import Caller
from doorward.gate.gate import Gate
from doorward.signals import Signal


class PassphraseCheck(Protocol):
    """The operator's passphrase, which `doorward.control` keeps."""

    changes: Signal[None]

    @property
    def is_set(self) -> bool: ...

    async def verify(self, passphrase: str) -> None: ...


class BridgeGreeting(BaseModel):
    """A bridge's first line."""

    client: str
    account: str | None
    token: str | None = None
    passphrase: str | None = None


async def admit_bridge(gate: Gate, passphrase: PassphraseCheck, greeting: BridgeGreeting) -> Caller:
    """Raises a `DoorwardError` unless the bridge may take the client's name.

    Without a passphrase, whoever can open the socket is the operator and may take any name. With one, a program that
    runs as this user is not trusted, and must show the client's token or the passphrase.
    """
    name = greeting.client
    if greeting.token is None and greeting.passphrase is not None:
        gate.identities.by_name(
            name, "stdio"
        )  # a bridge tries each second while Doorward is off, and verifying is slow
        await passphrase.verify(greeting.passphrase)
    # Nothing pauses from here on, so a revocation or a new passphrase cannot slip in between the checks.
    caller = gate.identities.by_name(name, "stdio")
    if greeting.token is not None:
        caller = gate.identities.by_token(greeting.token, "stdio")  # its fingerprint ends the bridge with the token
        if caller.name != name:
            gate.identities.count_failure("stdio: unauthorized")
            raise Refusal(f"That token belongs to another client than {name}.", code="unauthorized")
    elif passphrase.is_set and greeting.passphrase is None:
        gate.identities.count_failure(f"stdio: {PassphraseRequired.code}")
        raise PassphraseRequired(
            f"A passphrase is set, so acting as {name} needs its token: give --token-file or DOORWARD_TOKEN. "
            "The operator may give the passphrase instead."
        )
    if greeting.account is None:
        return caller
    return narrowed(gate, caller, greeting.account)


def narrowed(gate: Gate, caller: Caller, account: str) -> Caller:
    """`account` is `BOT` or `PLATFORM/BOT`. A bot outside the client's scope is refused like one that is not there."""
    scope = gate.policy.known(caller.name)
    platforms = {name: bot.platform for name, bot in gate.policy.config.bots.items() if scope.may_use(name)}
    platform, _, name = account.strip().rpartition("/")
    if name not in platforms or platform not in ("", platforms[name]):
        choices = ", ".join(f"{platform}/{name}" for name, platform in platforms.items()) or "none"
        raise Refusal(f"This client has no such bot. Its bots are: {choices}.", code="unknown_bot")
    return caller._replace(only_source=name)
