"""Adding, testing and removing the operators who decide from a phone."""

import asyncio
import secrets

from doorward.api.messages import JsonObject, OperatorContact, OperatorInfo, OperatorSetup
from doorward.config.file import Edit
from doorward.config.model import OperatorConfig, SecretReference
from doorward.config.parse import parse_config
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.registry import operation
from doorward.control.phone.bot_chat import BotChat, own_account_fault
from doorward.control.phone.channel import PhoneChannel
from doorward.control.phone.ntfy import NtfyChannel
from doorward.errors import CallFailed, DoorwardError, InvalidInput, NotFound, suggestion
from doorward.gate.policy.settings import operator_removal
from doorward.sources.bots.messages import HEADING
from doorward.times import Deadline
from doorward.words import phrase, translate

_CONNECTING_SECONDS = 10
_POLL_SECONDS = 0.05


@operation(Needs.NOTHING)
async def operators(daemon: Components, actor: Actor) -> list[OperatorInfo]:
    return list(daemon.phones.describe())


@operation(Needs.PASSPHRASE)
async def add_operator(
    daemon: Components, actor: Actor, name: str, setup: OperatorSetup, check: bool = True
) -> OperatorContact:
    table: JsonObject = {key: value.strip() if isinstance(value, str) else value for key, value in setup.items()}
    token = table.pop("token", "")
    daemon.services.redactor.add_secret(token)
    _check_is_free(daemon, name)
    values = daemon.settings.values
    whole = table | {"token": token} if token else table
    operator = parse_config(Edit(("operators", name), whole).applied_to(values) or values).operators[name]
    store = daemon.services.secrets
    kept = None
    try:
        channel = await _ready_channel(daemon, name, operator, wait=check)
        if check:
            await _send_test(daemon, name, channel)
        if token:
            kept = await store.keep(f"operator-{name}-{secrets.token_hex(4)}", token)
            table["token"] = kept.reference
        _check_is_free(daemon, name)  # again: the test took time
        daemon.settings.edit([Edit(("operators", name), table)], actor.require_passphrase)
    finally:
        await store.discard(kept and SecretReference(**kept.reference))  # it stays if the config now names it
    # A change of config during the test drops the topics of whoever is not in it, so ask for them again.
    return _contact(name, daemon.phones.channel_to(name, operator), was_tested=check)


@operation(Needs.PASSPHRASE)  # its answer holds the ntfy topic
async def test_operator(daemon: Components, actor: Actor, name: str) -> OperatorContact:
    channel = await _ready_channel(daemon, name, _configured(daemon, name), wait=True)
    await _send_test(daemon, name, channel)
    return _contact(name, channel, was_tested=True)


@operation(Needs.NOTHING)
async def remove_operator(daemon: Components, actor: Actor, name: str) -> None:
    operator = _configured(daemon, name)
    daemon.settings.edit(operator_removal(daemon.settings.config, name), actor.require_passphrase)
    await daemon.services.secrets.discard(operator.token)


async def _ready_channel(daemon: Components, name: str, operator: OperatorConfig, *, wait: bool) -> PhoneChannel:
    channel = daemon.phones.channel_to(name, operator)
    if isinstance(channel, BotChat):
        # The daemon of one command has only just begun to connect, and knows no bot's account until it has.
        patience = Deadline(_CONNECTING_SECONDS if wait else 0)
        while _has_connecting_bot(daemon) and not patience.passed:
            await asyncio.sleep(_POLL_SECONDS)
        if channel.is_a_bots_account:
            raise InvalidInput(own_account_fault(operator.user_id or ""))
    return channel


def _has_connecting_bot(daemon: Components) -> bool:
    return any(each["kind"] == "bot" and each["state"] == "connecting" for each in daemon.source_manager.statuses())


async def _send_test(daemon: Components, name: str, channel: PhoneChannel) -> None:
    text = phrase("This is a test. Calls that {name} may decide will arrive here.", name=name)
    try:
        if isinstance(channel, BotChat) and channel.problem:
            raise CallFailed(channel.problem)
        await channel.send(f"{HEADING}\n{translate(text, daemon.settings.config.server.language)}")
        if isinstance(channel, NtfyChannel):
            await channel.check_buttons()
    except DoorwardError as error:
        cause = daemon.services.redactor.text(error.message)
        raise CallFailed(phrase("The test failed. {cause}", cause=cause), code="unreachable") from None


def _contact(name: str, channel: PhoneChannel, *, was_tested: bool) -> OperatorContact:
    url = channel.subscribe_url if isinstance(channel, NtfyChannel) else None
    return {"name": name, "subscribe_url": url, "was_tested": was_tested}


def _check_is_free(daemon: Components, name: str) -> None:
    settings = daemon.settings
    # The file may hold a hand edit that has not been reloaded.
    if name in settings.config.operators or name in settings.file.read().get("operators", ()):
        raise InvalidInput(phrase("There is already an operator named {name}. Remove that one first.", name=name))


def _configured(daemon: Components, name: str) -> OperatorConfig:
    known = daemon.settings.config.operators
    if name not in known:
        raise NotFound(phrase("No operator is named {name}.{hint}", name=name, hint=suggestion(name, known)))
    return known[name]
