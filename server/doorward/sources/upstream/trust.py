"""Compares what an upstream now is with what the operator has trusted."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import unified_diff
from typing import Any, Literal

from doorward.api.messages import ToolReview, TrustedTool, UpstreamReview
from doorward.config.model import UpstreamConfig
from doorward.errors import InvalidInput, NotFound, StorageError, suggestion
from doorward.sources.managed import Services
from doorward.sources.upstream.definitions import Definition, digest_of, read_definitions
from doorward.sources.upstream.launch import launch_digest, launch_text
from doorward.sources.upstream.pins import Pin, Pins, ToolPin

_MOST_NAMED = 10
_MOST_REPORTED = 1000
_UNSEEN_DIFFERENCE = "The difference is in a masked secret."


class Trust:
    def __init__(self, name: str, config: UpstreamConfig, services: Services) -> None:
        self.fault: str | None = None
        self._name = name
        self._services = services
        self._pins = Pins(services.paths)
        self._launch_digest = launch_digest(config)
        self._launch = launch_text(config, services.redactor)
        self._pin: Pin | None = None
        self._pinned: dict[str, Definition] = {}
        self._live: dict[str, Definition] | None = None  # None until it has answered
        self._differing: set[str] = set()
        self.load()

    @property
    def covers_launch(self) -> bool:
        return self._pin is not None and self._pin.launch_digest == self._launch_digest

    @property
    def launch_has_changed(self) -> bool:
        return self._pin is not None and not self.covers_launch

    def load(self) -> None:
        try:
            pin, self.fault = self._pins.get(self._name), None
        except StorageError as error:
            pin, self.fault = None, error.message
        if pin != self._pin:
            self._adopt(pin)

    def see(self, listed: list[Any]) -> None:
        self._live = read_definitions(listed, self._live or {}, self._services.redactor)
        self.report()

    def trusted(self) -> dict[str, Definition]:
        """The pinned definitions that still stand, as far as is known."""
        if not self.covers_launch:
            return {}
        return {name: pinned for name, pinned in self._pinned.items() if self._state(name) == "trusted"}

    def withheld(self, config: UpstreamConfig) -> int:
        trusted, passed_over = self.trusted(), set(self._pin.passed_over if self._pin else ())
        waiting = [each for name, each in (self._live or {}).items() if name not in trusted]
        return sum(each.name in config.tiers or each.digest not in passed_over for each in waiting)

    def report(self) -> None:
        """Raises the alarm once for each change. A definition that keeps changing counts once."""
        if (pin := self._pin) is None:
            return
        changes = self._changes(pin)
        news = {
            mark: text for text, mark in changes.items() if text not in self._differing and mark not in pin.reported
        }
        self._differing = set(changes)
        if not news or len(pin.reported) >= _MOST_REPORTED:
            return
        self._pin = replace(pin, reported=[*pin.reported, *news])
        with suppress(StorageError):
            self._pins.put(self._name, self._pin)
        named = list(news.values())
        more = f" and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
        self._services.recorder.note(
            "definition",
            f"The upstream {self._name} is not as it was trusted: {', '.join(named[:_MOST_NAMED])}{more}. "
            f"That is withheld until you run `doorward upstream trust {self._name}`.",
            source=self._name,
            alarming=True,
        )

    def review(self, config: UpstreamConfig) -> UpstreamReview:
        names = dict.fromkeys([*(self._live or ()), *self._pinned, *config.tiers])
        changed = self._pin and self.launch_has_changed
        return {
            "name": self._name,
            "launch": self._launch,
            "launch_difference": _difference(self._pin.launch, self._launch) if self._pin and changed else None,
            "launch_digest": self._launch_digest,
            "launch_trusted": self.covers_launch,
            "relays": [kind for kind in ("resources", "prompts") if getattr(config, kind)],
            "tools": [self._review_tool(name, config) for name in names],
        }

    def propose(self, config: UpstreamConfig, seen_launch: str, choices: Mapping[str, TrustedTool]) -> Pin:
        """The pin that these choices make. Raises unless they are of exactly what is there now."""
        self.load()
        if self.fault:
            raise StorageError(self.fault)
        if seen_launch != self._launch_digest:
            raise InvalidInput(f"How {self._name} is started has changed meanwhile. Review it again.", code="changed")
        live, tools = self._live or {}, dict(self._pin.tools) if self._pin else {}
        for name, choice in choices.items():
            if choice["tier"] is None:
                tools.pop(name, None)
            elif name in live:
                if choice["digest"] != live[name].digest:
                    raise InvalidInput(f"{name} has changed meanwhile. Review it again.", code="changed")
                if live[name].problem:
                    raise InvalidInput(f"{name} cannot be offered. {live[name].problem}")
                tools[name] = ToolPin(live[name].digest, live[name].fields)
            elif name not in tools and name not in config.tiers:
                raise NotFound(f"{self._name} has no tool {name}.{suggestion(name, live)}")
        passed_over = [each.digest for name, each in live.items() if name not in tools]
        pin = Pin(self._launch_digest, self._launch, tools, passed_over)
        return replace(pin, reported=list(self._changes(pin).values()))

    def accept(self, pin: Pin) -> None:
        self._pins.put(self._name, pin)
        self._adopt(pin)
        self._differing = set(self._changes(pin))

    def _adopt(self, pin: Pin | None) -> None:
        self._pin = pin
        tools = pin.tools.items() if pin else ()
        self._pinned = {name: Definition(name, tool.digest, tool.definition) for name, tool in tools}

    def _changes(self, pin: Pin) -> dict[str, str]:
        """Each difference from the pin, in words and as a digest."""
        if pin.launch_digest != self._launch_digest:
            return {"its launch has changed": self._launch_digest}
        if self._live is None:
            return {}
        known = {*pin.passed_over, *(tool.digest for tool in pin.tools.values())}
        changes = {f"{name} is gone": digest_of([name]) for name in pin.tools if name not in self._live}
        for name, definition in self._live.items():
            if definition.digest not in known:
                changes[f"{name} {'has changed' if name in pin.tools else 'is new'}"] = definition.digest
        return changes

    def _state(self, name: str) -> Literal["new", "changed", "trusted", "removed"]:
        live = self._pinned if self._live is None else self._live
        if name not in live:
            return "removed"
        if name not in self._pinned:
            return "new"
        return "trusted" if live[name].digest == self._pinned[name].digest else "changed"

    def _review_tool(self, name: str, config: UpstreamConfig) -> ToolReview:
        live, state, pinned = self._live or {}, self._state(name), self._pinned.get(name)
        shown = live.get(name) or pinned or Definition(name, "", {"name": name})
        absence = f"The upstream has no such tool.{suggestion(name, live)}" if state == "removed" else None
        return {
            "name": name,
            "published_name": config.published_name(self._name, name),
            "state": state,
            "description": str(shown.fields.get("description") or ""),
            "definition": shown.text,
            "difference": _difference(pinned.text, shown.text) if pinned and state == "changed" else None,
            "digest": shown.digest,
            "tier": config.tiers.get(name),
            "suggested_tier": shown.suggested_tier,
            "problem": absence or shown.problem,
        }


def _difference(pinned: str, now: str) -> str:
    lines = unified_diff(pinned.split("\n"), now.split("\n"), "trusted", "now", lineterm="")
    return "\n".join(lines) or _UNSEEN_DIFFERENCE
