"""Adding, importing, signing in to, reviewing and trusting upstreams."""

import asyncio
from pathlib import Path, PurePath
from urllib.parse import urlsplit

from doorward.api.messages import (
    Imported,
    JsonObject,
    SignInRequest,
    SourceAdded,
    TrustedTool,
    UpstreamReview,
    UpstreamSetup,
)
from doorward.config.file import Edit
from doorward.config.model import SecretReference
from doorward.config.parse import parse_config
from doorward.control.auth import Actor, Needs
from doorward.control.components import Components
from doorward.control.operations.registry import operation
from doorward.errors import ConfigError, DoorwardError, InvalidInput, NotFound, suggestion
from doorward.redaction import TOKEN_PREFIX
from doorward.sources.upstream import UpstreamSource
from doorward.sources.upstream.connection.sign_in import forget_tokens
from doorward.sources.upstream.importing import read_entries, setup_of, source_name
from doorward.sources.upstream.launch import holds_secret, secret_arguments
from doorward.sources.upstream.tools.pins import PinStore
from doorward.words import joined, phrase, plural_phrase


@operation(Needs.PASSPHRASE)
async def add_upstream(daemon: Components, actor: Actor, name: str, setup: UpstreamSetup) -> SourceAdded:
    return await _test_link(daemon, name, await _save(daemon, actor, name, setup))


@operation(Needs.PASSPHRASE)
async def import_upstreams(daemon: Components, actor: Actor, path: str) -> Imported:
    stores, skipped = {}, []
    for entry in await asyncio.to_thread(read_entries, Path(path)):
        try:
            name, setup = source_name(entry.name), setup_of(entry)
            stores[name] = await _save(daemon, actor, name, setup)
        except (InvalidInput, ConfigError) as error:
            skipped.append(
                daemon.services.redactor.text(
                    phrase("{name} was skipped: {cause}", name=entry.name, cause=error.message)
                )
            )
    added = await asyncio.gather(*(_test_link(daemon, name, store) for name, store in stores.items()))
    return {"added": added, "skipped": skipped}


@operation(Needs.PASSPHRASE)
async def start_sign_in(daemon: Components, actor: Actor, name: str) -> SignInRequest:
    return await _upstream(daemon, name).sign_in.start()


@operation(Needs.PASSPHRASE)
async def finish_sign_in(daemon: Components, actor: Actor, name: str, address: str) -> SourceAdded:
    tokens = await _upstream(daemon, name).sign_in.finish(address)
    summary = phrase(
        "The operator signed in to the upstream {name} at {issuer}.",
        name=name,
        issuer=tokens.authorization_server.issuer,
    )
    daemon.services.recorder.note("permission", summary, source=name, details={"scopes": list(tokens.scopes)})
    return await _test_link(daemon, name, str(daemon.services.paths.secrets))


@operation(Needs.NOTHING)
async def sign_out(daemon: Components, actor: Actor, name: str) -> None:
    _upstream(daemon, name).sign_out()
    summary = phrase("The operator signed out of the upstream {name}.", name=name)
    daemon.services.recorder.note("permission", summary, source=name)


@operation(Needs.NOTHING)
async def review(daemon: Components, actor: Actor, name: str) -> UpstreamReview:
    await _upstream(daemon, name).look_again()
    return await _review(daemon, name)


@operation(Needs.PASSPHRASE)
async def trust(
    daemon: Components, actor: Actor, name: str, launch_digest: str, tools: dict[str, TrustedTool]
) -> UpstreamReview:
    source = _upstream(daemon, name)
    pin, before = source.trust.propose(source.config, launch_digest, tools), source.config.tiers
    tiers = {tool: choice["tier"] for tool, choice in tools.items()}
    # Tiers first: if only they are saved nothing new is offered, but a pin alone would offer a tool at its old tier.
    edits = [Edit(("upstreams", name, "tiers", tool), tier) for tool, tier in tiers.items() if tier != before.get(tool)]
    if edits:
        daemon.settings.edit(edits, actor.require_passphrase)
    await source.accept(pin)
    chosen = ", ".join(f"{tool} ({tier})" for tool, tier in tiers.items() if tier) or phrase("its launch")
    # The record is kept for good, and arguments, variables and headers may hold a secret that nothing recognises.
    command = source.config.command or urlsplit(source.config.url or "").hostname
    details = {"command": command, "launch_digest": pin.launch_digest, "tools": tools}
    summary = phrase("The operator trusted the upstream {name}: {tools}.", name=name, tools=chosen)
    daemon.services.recorder.note("permission", summary, source=name, details=details)
    return await _review(daemon, name)


def _upstream(daemon: Components, name: str) -> UpstreamSource:
    source = daemon.source_manager.sources.get(name)
    if not isinstance(source, UpstreamSource):
        raise NotFound(
            phrase(
                "No upstream is named {name}.{suggestion}",
                name=name,
                suggestion=suggestion(name, daemon.settings.config.upstreams),
            )
        )
    return source


async def _review(daemon: Components, name: str) -> UpstreamReview:
    found = await _upstream(daemon, name).review()
    owners = {tool.name: source.name for source, tool in daemon.gate.catalog.everything()}
    for tool in found["tools"]:
        owner = owners.get(tool["published_name"], name)
        if owner != name:
            tool["problem"] = phrase(
                "{owner} has a tool named {tool}. Give {name} another `prefix`.",
                owner=owner,
                tool=tool["published_name"],
                name=name,
            )
    return found


async def _save(daemon: Components, actor: Actor, name: str, setup: UpstreamSetup) -> str | None:
    """Gives the place where its secrets went."""
    settings, services = daemon.settings, daemon.services
    table: JsonObject = {key: value for key, value in setup.items() if value}
    parse_config({"upstreams": {name: table}})
    _refuse_taken(daemon, name)
    if _is_doorward(daemon, setup):
        raise InvalidInput(phrase("that is Doorward itself."))
    PinStore(services.paths).keep_only(settings.config.upstreams)
    forget_tokens(services.paths, name)
    kept = []
    try:
        args = setup.get("args", [])
        for index in secret_arguments(args, services.redactor):
            kept.append(await services.secrets.keep(f"upstream.{name}.args.{index}", args[index]))
            table["args"] = [*table["args"][:index], kept[-1].reference, *table["args"][index + 1 :]]
        for key in table.keys() & {"env", "headers"}:
            table[key] = values = dict(table[key])
            for variable, value in values.items():
                if holds_secret(variable, value, services.redactor):
                    kept.append(await services.secrets.keep(f"upstream.{name}.{key}.{variable}", value))
                    values[variable] = kept[-1].reference
        settings.edit([Edit(("upstreams", name), table)], actor.require_passphrase)
    except DoorwardError:
        for secret in kept if name not in settings.config.upstreams else ():
            await services.secrets.discard(SecretReference(**secret.reference))
        raise
    places = {secret.place if "keyring" in secret.reference else str(services.paths.secrets) for secret in kept}
    return joined(" and ", sorted(places)) or None


def _refuse_taken(daemon: Components, name: str) -> None:
    """Also by a hand edit that is not loaded yet. Case is ignored, as it is in file names on macOS."""
    settings = daemon.settings
    taken = [*settings.config.sources, *parse_config(settings.file.read()).sources]
    if name.lower() in map(str.lower, taken):
        raise InvalidInput(
            phrase("there is already a source named {name}. Remove it first, or choose another name.", name=name)
        )


def _is_doorward(daemon: Components, setup: UpstreamSetup) -> bool:
    words = " ".join([setup.get("command", ""), *setup.get("args", ())]).split()
    programs = [PurePath(word).name for word in words]
    is_bridge = "doorward" in programs and "mcp" in words[programs.index("doorward") :]
    own = [f"{host}:{daemon.settings.config.server.port}" for host in ("127.0.0.1", "localhost")]
    is_endpoint = any(urlsplit(word).netloc in own for word in (setup.get("url", ""), *words) if "[" not in word)
    return is_bridge or is_endpoint or any(TOKEN_PREFIX in value for value in setup.get("headers", {}).values())


async def _test_link(daemon: Components, name: str, secret_store: str | None) -> SourceAdded:
    source = _upstream(daemon, name)
    try:
        await source.look_again()  # for the whole of a start: a command may stop its daemon next, and npx with it
        detail: str = plural_phrase(
            "It has {count} tool, which waits for your trust.",
            "It has {count} tools, which wait for your trust.",
            source.trust.tool_count,
        )
        if source.tools:
            detail = phrase("It is online.")
    except DoorwardError as error:
        detail = error.message
    return {"name": name, "detail": detail, "secret_store": secret_store}
