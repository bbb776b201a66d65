"""Compares what an upstream now is with what the operator has trusted."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from doorward.api.messages import ToolReview, TrustedTool, UpstreamReview
from doorward.config.model import UpstreamConfig
from doorward.errors import InvalidInput, NotFound, StorageError, suggestion
from doorward.sources.managed import Services
from doorward.sources.upstream.launch import launch_digest, launch_text
from doorward.sources.upstream.tools.advice import suggested_tier, target_arguments, warnings_about
from doorward.sources.upstream.tools.definitions import ToolDefinition, digest_of, read_definitions
from doorward.sources.upstream.tools.differences import shared_changes, text_difference
from doorward.sources.upstream.tools.pins import PinStore, ToolPin, UpstreamPin
from doorward.words import Phrase, joined, phrase

_MOST_NAMED = 10
_MOST_REPORTED = 1000


class UpstreamTrust:
    def __init__(self, name: str, config: UpstreamConfig, services: Services) -> None:
        self.fault: str | None = None  # why the pins cannot be read
        self._name = name
        self._services = services
        self._pins = PinStore(services.paths)
        self._launch_digest = launch_digest(config)
        self._launch = launch_text(config, services.redactor)
        self._pin: UpstreamPin | None = None
        self._pinned: dict[str, ToolDefinition] = {}
        self._live: dict[str, ToolDefinition] | None = None  # None until it has answered
        self._differing: set[str] = set()  # the differences from the pin at the last comparison, in words
        self.load()

    @property
    def covers_launch(self) -> bool:
        return self._pin is not None and self._pin.launch_digest == self._launch_digest

    @property
    def launch_has_changed(self) -> bool:
        return self._pin is not None and not self.covers_launch

    @property
    def tool_count(self) -> int:
        return len(self._live or ())

    def load(self) -> None:
        try:
            pin, self.fault = self._pins.get(self._name), None
        except StorageError as error:
            pin, self.fault = None, error.message
        if pin != self._pin:
            self._adopt(pin)

    async def read_live(self, listed: list[Any]) -> None:
        """Takes the tools that the upstream lists now."""
        redactor = self._services.redactor
        self._live = await redactor.run(
            self._name, listed, partial(read_definitions, listed, self._live or {}, redactor)
        )

    def trusted(self) -> dict[str, ToolDefinition]:
        """The pinned definitions that still stand, as far as is known."""
        if not self.covers_launch:
            return {}
        return {name: pinned for name, pinned in self._pinned.items() if self._state(name) == "trusted"}

    def withheld(self, config: UpstreamConfig) -> int:
        """How many tools wait for the operator. One that was seen and left without a tier does not."""
        trusted = self.trusted()
        passed_over = set(self._pin.passed_over if self._pin else ())
        waiting = [each for name, each in (self._live or {}).items() if name not in trusted]
        return sum(each.name in config.tiers or each.digest not in passed_over for each in waiting)

    async def report_changes(self) -> None:
        """Raises the alarm once for each change. A definition that keeps changing counts once."""
        pin = self._pin
        if pin is None:
            return
        changes, reported = self._changes(pin), set(pin.reported)
        new = {
            digest: text for text, digest in changes.items() if text not in self._differing and digest not in reported
        }
        self._differing = set(changes)
        if not new or len(pin.reported) >= _MOST_REPORTED:
            return
        self._pin = replace(pin, reported=[*pin.reported, *new])
        named = joined(", ", list(new.values())[:_MOST_NAMED])
        if len(new) > _MOST_NAMED:
            named = phrase("{changes} and {count} more", changes=named, count=len(new) - _MOST_NAMED)
        summary = phrase(
            "The upstream {name} is not as it was trusted: {changes}. "
            "That is withheld until you run `doorward upstream trust {name}`.",
            name=self._name,
            changes=named,
        )
        self._services.recorder.note("definition", summary, source=self._name, alarming=True)
        with suppress(StorageError):  # the alarm is then raised again after a restart
            await asyncio.to_thread(self._pins.save_reported, self._name, self._pin)

    def review(self, config: UpstreamConfig) -> UpstreamReview:
        """Slow for many or hostile definitions, so it runs in a thread."""
        names = dict.fromkeys([*(self._live or ()), *self._pinned, *config.tiers])
        changed = self._pin and self.launch_has_changed
        live, pinned = self._live or {}, self._pinned
        versions = {name: (pinned[name].fields, live[name].fields) for name in names if self._state(name) == "changed"}
        shared, only_shared = shared_changes(versions)
        return {
            "name": self._name,
            "launch": self._launch,
            "launch_difference": text_difference(self._pin.launch, self._launch) if self._pin and changed else None,
            "launch_digest": self._launch_digest,
            "launch_trusted": self.covers_launch,
            "relays": [kind for kind in ("resources", "prompts") if getattr(config, kind)],
            "tools": [self._review_tool(name, config, name in only_shared) for name in names],
            "shared_changes": shared,
        }

    def propose(self, config: UpstreamConfig, seen_launch: str, choices: Mapping[str, TrustedTool]) -> UpstreamPin:
        """The pin that these choices make. Raises unless they are of exactly what is there now."""
        self.load()
        if self.fault:
            raise StorageError(self.fault)
        if seen_launch != self._launch_digest:
            raise InvalidInput(
                phrase("How {name} is started has changed meanwhile. Review it again.", name=self._name), code="changed"
            )
        live = self._live or {}
        tools = dict(self._pin.tools) if self._pin else {}
        for name, choice in choices.items():
            if choice["tier"] is None:
                tools.pop(name, None)
            elif name in live:
                if choice["digest"] != live[name].digest:
                    raise InvalidInput(
                        phrase("{tool} has changed meanwhile. Review it again.", tool=name), code="changed"
                    )
                problem = live[name].problem
                if problem:
                    raise InvalidInput(phrase("{tool} cannot be offered. {problem}", tool=name, problem=problem))
                tools[name] = ToolPin(live[name].digest, live[name].fields)
            elif name not in tools and name not in config.tiers:
                raise NotFound(
                    phrase("{name} has no tool {tool}.{hint}", name=self._name, tool=name, hint=suggestion(name, live))
                )
        passed_over = [each.digest for name, each in live.items() if name not in tools]
        pin = UpstreamPin(self._launch_digest, self._launch, tools, passed_over)
        return replace(pin, reported=list(self._changes(pin).values()))

    async def accept(self, pin: UpstreamPin) -> None:
        await asyncio.to_thread(self._pins.put, self._name, pin)
        self._adopt(pin)
        self._differing = set(self._changes(pin))

    def _adopt(self, pin: UpstreamPin | None) -> None:
        self._pin = pin
        # A definition that is already here has its schema compiled, so it is used again.
        known = {each.digest: each for each in (*(self._live or {}).values(), *self._pinned.values())}
        tools = pin.tools if pin else {}
        self._pinned = {
            name: known.get(tool.digest) or ToolDefinition(name, tool.digest, tool.definition)
            for name, tool in tools.items()
        }

    def _changes(self, pin: UpstreamPin) -> dict[Phrase, str]:
        """Each difference from the pin, in words, with a digest by which it is known again."""
        if pin.launch_digest != self._launch_digest:
            return {phrase("its launch has changed"): self._launch_digest}
        if self._live is None:
            return {}
        known = {*pin.passed_over, *(tool.digest for tool in pin.tools.values())}
        changes = {
            phrase("{tool} is gone", tool=name): digest_of([name]) for name in pin.tools if name not in self._live
        }
        for name, definition in self._live.items():
            if definition.digest in known:
                continue
            if name in pin.tools:
                changes[phrase("{tool} has changed", tool=name)] = definition.digest
            else:
                changes[phrase("{tool} is new", tool=name)] = definition.digest
        return changes

    def _state(self, name: str) -> Literal["new", "changed", "trusted", "removed"]:
        live = self._pinned if self._live is None else self._live
        if name not in live:
            return "removed"
        if name not in self._pinned:
            return "new"
        return "trusted" if live[name].digest == self._pinned[name].digest else "changed"

    def _review_tool(self, name: str, config: UpstreamConfig, has_only_shared_changes: bool) -> ToolReview:
        live = self._live or {}
        state = self._state(name)
        pinned = self._pinned.get(name)
        shown = live.get(name) or pinned or ToolDefinition(name, "", {"name": name})
        problem = shown.problem
        if state == "removed":
            problem = phrase("The upstream has no such tool.{hint}", hint=suggestion(name, live))
        elif not problem:
            shown.published("read", self._services.redactor)  # now, off the loop, so that trusting it is quick
        return {
            "name": name,
            "published_name": config.published_name(self._name, name),
            "state": state,
            "description": str(shown.fields.get("description") or ""),
            "definition": shown.text,
            "difference": text_difference(pinned.text, shown.text) if pinned and state == "changed" else None,
            "digest": shown.digest,
            "tier": config.tiers.get(name),
            "suggested_tier": suggested_tier(shown),
            "targets": target_arguments(shown, config.targets.get(name)),
            "warnings": warnings_about(shown),
            "unchecked": [] if problem else shown.schema.unchecked,
            "has_only_shared_changes": has_only_shared_changes,
            "problem": problem,
        }
