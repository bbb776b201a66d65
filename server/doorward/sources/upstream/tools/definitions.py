"""What an upstream says that its tools are."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from doorward.api.messages import JsonObject, Tier
from doorward.config.model import RELAYED_METHODS
from doorward.redaction import RedactionStyle, Redactor, is_sensitive
from doorward.redaction.limits import survey
from doorward.redaction.scanner import well_formed
from doorward.sources.upstream.tools.input_schema import InputSchema
from doorward.words import phrase

DEFINITION_STYLE = RedactionStyle(definition=True)

_LONGEST_DEFINITION = 256 * 1024
_MOST_NODES = 20_000
_DEEPEST = 64
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_KEPT_HINTS = ("idempotentHint", "openWorldHint")
_SAMPLES = ("default", "example", "examples")


@dataclass(frozen=True)
class ToolDefinition:
    """`digest` is of what the upstream sent. `fields`, which is shown, pinned and published, has its secrets masked."""

    name: str
    digest: str
    fields: JsonObject
    flaw: str | None = None  # a problem that was found while the list was read
    _published: JsonObject = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def schema(self) -> InputSchema:
        """Raises `ValueError` if `problem` is set."""
        return InputSchema(self.fields.get("inputSchema"))

    @cached_property
    def problem(self) -> str | None:
        """Why it cannot be offered."""
        if self.flaw:
            return self.flaw
        if self.name in RELAYED_METHODS:
            return phrase("It has the name of an MCP method.")
        if self.part("execution").get("taskSupport") == "required":
            return phrase("It runs only as a task, and tasks are not relayed.")
        try:
            _ = self.schema
        except ValueError as error:
            return phrase("Its input schema cannot be used: {reason}.", reason=str(error))
        return None

    @cached_property
    def text(self) -> str:
        return json.dumps(self.fields, indent=2, ensure_ascii=False)

    def published(self, tier: Tier, redactor: Redactor) -> JsonObject:
        """What clients see. It has no `outputSchema`, which a masked result or a challenge would break."""
        hints = self.part("annotations")
        if not self._published:  # the costly part, which is the same at every tier
            redact = partial(redactor.text, style=DEFINITION_STYLE)
            texts = {
                "title": self.fields.get("title") or hints.get("title"),
                "description": self.fields.get("description") or self.name,
            }
            shown = {key: redact(text) for key, text in texts.items() if isinstance(text, str)}
            self._published.update(shown, inputSchema=self.schema.published(redact))
        # The operator's tier decides these two hints, since an app may skip its own prompt because of them.
        is_harmless_write = tier == "write" and hints.get("destructiveHint") is False
        annotations = {key: hints[key] for key in _KEPT_HINTS if isinstance(hints.get(key), bool)}
        annotations["readOnlyHint"] = tier == "read"
        annotations["destructiveHint"] = tier != "read" and not is_harmless_write
        return {**self._published, "annotations": annotations}

    def part(self, *keys: str) -> JsonObject:
        found: Any = self.fields
        for key in keys:
            found = found.get(key)
            if not isinstance(found, dict):
                return {}
        return dict(found)


def read_definitions(
    listed: list[Any], known: Mapping[str, ToolDefinition], redactor: Redactor
) -> dict[str, ToolDefinition]:
    """Those in `known` that have not changed are used again."""
    by_name = defaultdict(list)
    for tool in listed:
        name = tool.get("name") if isinstance(tool, dict) else None
        if name and isinstance(name, str) and name == well_formed(name):
            by_name[name].append({key: value for key, value in tool.items() if key != "_meta"})  # never published
    return {name: _read_definition(name, copies, known.get(name), redactor) for name, copies in by_name.items()}


def _read_definition(
    name: str, copies: list[JsonObject], known: ToolDefinition | None, redactor: Redactor
) -> ToolDefinition:
    keys, texts, is_whole = survey(copies, _MOST_NODES, _DEEPEST)
    # The texts are measured first, because writing out a huge one would keep the interpreter lock for long.
    if (
        not is_whole
        or sum(map(len, keys | texts)) > _LONGEST_DEFINITION
        or len(json.dumps(copies)) > _LONGEST_DEFINITION
    ):
        return ToolDefinition(name, digest_of(name), {"name": name}, phrase("Its definition is too large."))
    digest = digest_of(copies)
    if known and known.digest == digest:
        return known
    flaw = None
    if name != name.strip() or redactor.holds_own_secret(name):
        flaw = phrase("Its name cannot be written in `tiers`.")
    elif len(copies) > 1:
        flaw = phrase("The upstream lists it more than once.")
    return ToolDefinition(name, digest, _masked(_without_secret_samples(copies[0], redactor), redactor), flaw)


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _masked(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, dict):
        return {_masked(key, redactor): _masked(item, redactor) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, redactor) for item in value]
    return redactor.text(value, DEFINITION_STYLE) if isinstance(value, str) else value


def _without_secret_samples(node: Any, redactor: Redactor, is_secret: bool = False) -> Any:
    """A server may fill a default from its own settings. No check needs one, so it is dropped rather than masked."""
    if isinstance(node, list):
        return [_without_secret_samples(item, redactor, is_secret) for item in node]
    if not isinstance(node, dict):
        return node
    kept = {}
    for key, value in node.items():
        if key in _NAMED_SCHEMAS and isinstance(value, dict):
            kept[key] = {
                name: _without_secret_samples(form, redactor, is_secret or is_sensitive(name))
                for name, form in value.items()
            }
        elif key not in _SAMPLES:
            kept[key] = value if key in ("const", "enum") else _without_secret_samples(value, redactor, is_secret)
        elif value is None or isinstance(value, bool) or not (is_secret or _holds_secret(value, redactor)):
            kept[key] = value
    return kept


def _holds_secret(sample: Any, redactor: Redactor) -> bool:
    keys, texts, _ = survey(sample)
    return any(map(is_sensitive, keys)) or any(map(redactor.secret_spans, texts))
