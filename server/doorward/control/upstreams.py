"""Adding, importing, reviewing and trusting upstreams."""

import asyncio
from pathlib import Path, PurePath
from urllib.parse import urlsplit

from doorward.api.messages import Imported, JsonObject, SourceAdded, TrustedTool, UpstreamReview, UpstreamSetup
from doorward.config.file import Edit
from doorward.config.model import SecretReference
from doorward.config.parse import parse_config
from doorward.control.parts import Desk
from doorward.errors import ConfigError, DoorwardError, InvalidInput, NotFound, suggestion
from doorward.redaction import TOKEN_PREFIX
from doorward.sources.upstream import UpstreamSource
from doorward.sources.upstream.imports import read_entries, setup_of, source_name
from doorward.sources.upstream.launch import holds_secret
from doorward.sources.upstream.pins import Pins

_LINK_TEST_SECONDS = 15


async def add_upstream(desk: Desk, name: str, setup: UpstreamSetup) -> SourceAdded:
    desk.authorise()
    return await _test_link(desk, name, await _save(desk, name, setup))


async def import_upstreams(desk: Desk, path: str) -> Imported:
    desk.authorise()
    stores, skipped = {}, []
    for entry in await asyncio.to_thread(read_entries, Path(path)):
        try:
            name, setup = source_name(entry.name), setup_of(entry)
            stores[name] = await _save(desk, name, setup)
        except (InvalidInput, ConfigError) as error:
            skipped.append(desk.parts.services.redactor.text(f"{entry.name} was skipped: {error.message}"))
    added = await asyncio.gather(*(_test_link(desk, name, store) for name, store in stores.items()))
    return {"added": added, "skipped": skipped}


async def review(desk: Desk, name: str) -> UpstreamReview:
    await _upstream(desk, name).look_again()
    return _review(desk, name)


async def trust(desk: Desk, name: str, launch_digest: str, tools: dict[str, TrustedTool]) -> UpstreamReview:
    desk.authorise()
    source = _upstream(desk, name)
    pin, before = source.trust.propose(source.config, launch_digest, tools), source.config.tiers
    tiers = {tool: choice["tier"] for tool, choice in tools.items()}
    # Tiers first: if only they are saved nothing new is offered, but a pin alone would offer a tool at its old tier.
    edits = [Edit(("upstreams", name, "tiers", tool), tier) for tool, tier in tiers.items() if tier != before.get(tool)]
    if edits:
        desk.parts.settings.edit(edits, desk.authorise)
    source.accept(pin)
    chosen = ", ".join(f"{tool} ({tier})" for tool, tier in tiers.items() if tier) or "its launch"
    # The record is kept for good, and arguments, variables and headers may hold a secret that nothing recognises.
    command = source.config.command or urlsplit(source.config.url or "").hostname
    details = {"command": command, "launch_digest": pin.launch_digest, "tools": tools}
    summary = f"The operator trusted the upstream {name}: {chosen}."
    desk.parts.services.recorder.note("permission", summary, source=name, details=details)
    return _review(desk, name)


def _upstream(desk: Desk, name: str) -> UpstreamSource:
    source = desk.parts.source_manager.sources.get(name)
    if not isinstance(source, UpstreamSource):
        raise NotFound(f"No upstream is named {name}.{suggestion(name, desk.parts.settings.config.upstreams)}")
    return source


def _review(desk: Desk, name: str) -> UpstreamReview:
    found = _upstream(desk, name).review()
    owners = {tool.name: source.name for source, tool in desk.parts.gate.catalog.everything()}
    for tool in found["tools"]:
        if (owner := owners.get(tool["published_name"], name)) != name:
            tool["problem"] = f"{owner} has a tool named {tool['published_name']}. Give {name} another `prefix`."
    return found


async def _save(desk: Desk, name: str, setup: UpstreamSetup) -> str | None:
    """Gives the place where its secrets went."""
    settings, services = desk.parts.settings, desk.parts.services
    table: JsonObject = {key: value for key, value in setup.items() if value}
    parse_config({"upstreams": {name: table}})
    _refuse_taken(desk, name)
    if _is_doorward(desk, setup):
        raise InvalidInput("that is Doorward itself.")
    Pins(services.paths).keep_only(settings.config.upstreams)
    kept = []
    try:
        for key in table.keys() & {"env", "headers"}:
            table[key] = values = dict(table[key])
            for variable, value in values.items():
                if holds_secret(variable, value, services.redactor):
                    kept.append(await services.secrets.keep(f"upstream.{name}.{key}.{variable}", value))
                    values[variable] = kept[-1].reference
        settings.edit([Edit(("upstreams", name), table)], desk.authorise)
    except DoorwardError:
        for secret in kept if name not in settings.config.upstreams else ():
            await services.secrets.discard(SecretReference(**secret.reference))
        raise
    places = {secret.place if "keyring" in secret.reference else str(services.paths.secrets) for secret in kept}
    return " and ".join(sorted(places)) or None


def _refuse_taken(desk: Desk, name: str) -> None:
    """Also by a hand edit that is not loaded yet. Case is ignored, as it is in file names on macOS."""
    settings = desk.parts.settings
    taken = [*settings.config.sources, *parse_config(settings.file.read()).sources]
    if name.lower() in map(str.lower, taken):
        raise InvalidInput(f"there is already a source named {name}. Remove it first, or choose another name.")


def _is_doorward(desk: Desk, setup: UpstreamSetup) -> bool:
    words = " ".join([setup.get("command", ""), *setup.get("args", ())]).split()
    programs = [PurePath(word).name for word in words]
    is_bridge = "doorward" in programs and "mcp" in words[programs.index("doorward") :]
    own = [f"{host}:{desk.parts.settings.config.server.port}" for host in ("127.0.0.1", "localhost")]
    is_endpoint = any(urlsplit(word).netloc in own for word in (setup.get("url", ""), *words) if "[" not in word)
    return is_bridge or is_endpoint or any(TOKEN_PREFIX in value for value in setup.get("headers", {}).values())


async def _test_link(desk: Desk, name: str, secret_store: str | None) -> SourceAdded:
    source = _upstream(desk, name)
    try:
        await source.look_again(_LINK_TEST_SECONDS)
        detail = f"It has {len(source.review()['tools'])} tools, which wait for your trust."
    except DoorwardError as error:
        detail = error.message
    return {"name": name, "detail": detail, "secret_store": secret_store}


OPERATIONS = (add_upstream, import_upstreams, review, trust)
