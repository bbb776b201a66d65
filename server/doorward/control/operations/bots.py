"""Adding bots, replacing their tokens, and turning their extras on."""

import asyncio
import secrets
from collections.abc import Callable
from pathlib import Path

from doorward.api.messages import BOT_EXTRAS, BotExtra, BotExtras, BotSetup, Imported, JsonObject, SourceAdded
from doorward.config.file import Edit
from doorward.config.model import BotConfig, SecretReference
from doorward.config.parse import parse_config
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.registry import operation
from doorward.errors import DoorwardError, InvalidInput, NotFound, suggestion
from doorward.sources.bots import BotSource
from doorward.sources.bots.connection import LinkTestResult, try_link
from doorward.sources.bots.dialects.config_files import name_of, read_bot_configs
from doorward.sources.bots.pictures import folder_in
from doorward.sources.bots.transports.address import split_token
from doorward.sources.bots.transports.frames import LinkDown, WrongToken
from doorward.words import phrase

_UNTESTED = phrase("The link was not tested.")


@operation(Needs.PASSPHRASE)
async def add_bot(daemon: Components, actor: Actor, name: str, setup: BotSetup, check: bool = True) -> SourceAdded:
    table, token, config = _read_setup(daemon, name, setup)
    detail = await _test(daemon, name, config) if check else _UNTESTED

    def edits(reference: JsonObject) -> list[Edit]:
        _check_is_free(daemon, name)  # again: the link test took time
        return [Edit(("bots", name), table | reference)]

    return {"name": name, "detail": detail, "secret_store": await _save(daemon, actor, name, token, edits)}


@operation(Needs.PASSPHRASE)
async def set_bot_token(daemon: Components, actor: Actor, name: str, token: str, check: bool = True) -> SourceAdded:
    token = token.strip()
    if not token:
        raise InvalidInput(phrase("The token is empty."))
    daemon.services.redactor.add_secret(token)
    old = _configured(daemon, name)
    detail: str = _UNTESTED
    if check and not old.listen:  # a bot that dials in cannot be asked, and its port is in use
        detail = await _test(daemon, name, old.model_copy(update={"token": token}))
    old = _configured(daemon, name)  # again: the link test took time
    place = await _save(
        daemon, actor, name, token, lambda reference: [Edit(("bots", name, "token"), reference["token"])]
    )
    if all(bot.token != old.token for bot in daemon.settings.config.bots.values()):
        await daemon.services.secrets.discard(old.token)
    return {"name": name, "detail": detail, "secret_store": place}


@operation(Needs.NOTHING)
async def bot_extras(daemon: Components, actor: Actor, name: str) -> BotExtras:
    config = _configured(daemon, name)
    source = daemon.source_manager.get(name)
    assert isinstance(source, BotSource)
    served = [extra for extra in BOT_EXTRAS if source.can_serve(extra)]
    return {"extras": list(config.extras), "image_folder": config.image_folder, "served": served}


@operation(Needs.PASSPHRASE_TO_LOOSEN)
async def set_bot_extras(
    daemon: Components, actor: Actor, name: str, extras: list[BotExtra], image_folder: str | None
) -> BotExtras:
    old = _configured(daemon, name)
    if (
        image_folder
        and image_folder != old.image_folder
        and not folder_in(daemon.services.paths.root, image_folder).is_dir()
    ):
        raise InvalidInput(phrase("{path} is not a folder.", path=image_folder))
    edits = [
        Edit(("bots", name, "extras"), [extra for extra in BOT_EXTRAS if extra in extras] or None),
        Edit(("bots", name, "image_folder"), image_folder or None),
    ]
    daemon.settings.edit(edits, actor.require_passphrase)
    return await bot_extras(daemon, actor, name)


@operation(Needs.PASSPHRASE)
async def import_bots(daemon: Components, actor: Actor, path: str) -> Imported:
    found, skipped = await asyncio.to_thread(read_bot_configs, Path(path))
    answerers, added = {}, []
    for name, setup in found.items():
        try:
            _check_is_new(daemon, setup)
            answerers[name] = await _ask_who_answers(daemon, name, setup)
        except DoorwardError as error:
            skipped.append(phrase("{name}: {cause}", name=name, cause=error.message))
    # Accounts that take turns on one install share a port, so the one that answers there goes first.
    for name in sorted(answerers, key=lambda name: name != name_of(answerers[name].account)):
        account, detail = answerers[name]
        try:
            if account and name not in (name_of(account), name_of("")):
                raise InvalidInput(phrase("The account {account} answers at its address.", account=account))
            _check_is_new(daemon, found[name])
            added.append(await add_bot(daemon, actor, name, found[name], check=False) | {"detail": detail})
        except DoorwardError as error:
            skipped.append(phrase("{name}: {cause}", name=name, cause=error.message))
    return {"added": added, "skipped": list(map(daemon.services.redactor.text, skipped))}


def _read_setup(daemon: Components, name: str, setup: BotSetup) -> tuple[JsonObject, str, BotConfig]:
    """The table to save, the token to keep apart from it, and both together."""
    table: JsonObject = {key: value.strip() if isinstance(value, str) else value for key, value in setup.items()}
    url, token_in_url = split_token(table.get("url", ""))
    token = table.pop("token", "") or token_in_url
    daemon.services.redactor.add_secret(token)
    table = {key: value for key, value in {**table, "url": url}.items() if value != ""}
    _check_is_free(daemon, name)
    whole = dict(table)
    if token:
        whole["token"] = token
    return table, token, parse_config({"bots": {name: whole}}).bots[name]


def _check_is_new(daemon: Components, setup: BotSetup) -> None:
    for name, bot in daemon.settings.config.bots.items():
        if (bot.url, bot.listen) == (setup.get("url"), setup.get("listen")):
            raise InvalidInput(phrase("The bot {name} already has its address.", name=name))


async def _ask_who_answers(daemon: Components, name: str, setup: BotSetup) -> LinkTestResult:
    """A bot that is down is still imported: its settings come from its own file, so they hold no typo to catch."""
    _, _, config = _read_setup(daemon, name, setup)
    try:
        account, detail = await try_link(name, config, daemon.services)
    except LinkDown as fault:
        account, detail = "", phrase("It is down. {cause}", cause=fault.message)
    return LinkTestResult(account, daemon.services.redactor.text(detail))


async def _test(daemon: Components, name: str, config: BotConfig) -> str:
    redact = daemon.services.redactor.text
    try:
        return redact((await try_link(name, config, daemon.services)).detail)
    except LinkDown as fault:
        cause = redact(fault.message)
        if isinstance(fault, WrongToken):
            cause = phrase("Wrong token: the bot refused it.")
        raise LinkDown(phrase("{cause} Nothing was changed.", cause=cause)) from None


async def _save(
    daemon: Components, actor: Actor, name: str, token: str, edits: Callable[[JsonObject], list[Edit]]
) -> str | None:
    """Each token gets a place of its own, so a failure costs no other, and the running bot sees its config change."""
    store, settings = daemon.services.secrets, daemon.settings
    kept = await store.keep(f"bot-{name}-{secrets.token_hex(4)}", token) if token else None
    try:
        settings.edit(edits({"token": kept.reference} if kept else {}), actor.require_passphrase)
    finally:
        reference, bot = kept and SecretReference(**kept.reference), settings.config.bots.get(name)
        if bot is None or bot.token != reference:
            await store.discard(reference)
    return kept.place if kept else None


def _check_is_free(daemon: Components, name: str) -> None:
    settings = daemon.settings
    on_disk = settings.file.read()  # it may hold a hand edit that has not been reloaded
    if name in settings.config.sources or any(name in on_disk.get(table, ()) for table in ("bots", "upstreams")):
        raise InvalidInput(
            phrase("There is already a source named {name}. Choose another name, or remove that one first.", name=name)
        )


def _configured(daemon: Components, name: str) -> BotConfig:
    bots = daemon.settings.config.bots
    if name not in bots:
        raise NotFound(phrase("No bot is named {name}.{suggestion}", name=name, suggestion=suggestion(name, bots)))
    return bots[name]
