"""What an upstream says that its tools are."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from doorward.api.messages import JsonObject, Tier
from doorward.config.model import RELAYED_METHODS
from doorward.redaction import RedactionStyle, Redactor, is_sensitive
from doorward.redaction.limits import survey
from doorward.redaction.scanner import well_formed
from doorward.sources.upstream.schemas import InputSchema

DEFINITION = RedactionStyle(definition=True)

_LONGEST_DEFINITION = 256 * 1024
_MOST_NODES = 20_000
_DEEPEST = 64
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_SAMPLES = ("default", "example", "examples")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_EXEC_WORDS = {"exec", "execute", "run", "shell", "bash", "command", "cmd", "eval", "evaluate", "script", "spawn"}
_DANGEROUS_WORDS = {"delete", "remove", "drop", "destroy", "purge", "truncate", "kill", "reset", "revoke", "wipe"}
_WRITE_WORDS = {"write", "edit", "create", "add", "update", "set", "send", "post", "move", "insert", "save", "append"}
_READ_WORDS = {"get", "list", "read", "search", "find", "show", "describe", "view", "status", "diff", "log"}


@dataclass(frozen=True)
class Definition:
    """`digest` is of what the upstream sent. `fields`, which is shown, pinned and published, has its secrets masked."""

    name: str
    digest: str
    fields: JsonObject
    flaw: str | None = None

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
            return "It has the name of an MCP method."
        if self.part("execution").get("taskSupport") == "required":
            return "It runs only as a task, and tasks are not relayed."
        try:
            _ = self.schema
        except ValueError as error:
            place = "".join(f"{step}: " for step in getattr(error, "instance_path", ()))
            return f"Its input schema cannot be used: {place}{str(error).splitlines()[0].rstrip('.')}."
        except (AttributeError, LookupError, RecursionError, TypeError):  # in a part that its own draft ignores
            return "Its input schema is malformed."
        return None

    @property
    def text(self) -> str:
        return json.dumps(self.fields, indent=2, ensure_ascii=False)

    @property
    def suggested_tier(self) -> Tier:
        """A name can make the suggestion stricter than the upstream's own hints."""
        words, hints = {word.lower() for word in _WORD.findall(self.name)}, self.part("annotations")
        if words & _EXEC_WORDS or not {"command", "script"}.isdisjoint(self.part("inputSchema", "properties")):
            return "exec"
        if words & _DANGEROUS_WORDS:
            return "dangerous"
        if words & _WRITE_WORDS:
            return "write"
        if hints.get("destructiveHint") is True and hints.get("readOnlyHint") is not True:
            return "dangerous"
        return "read" if hints.get("readOnlyHint", bool(words & _READ_WORDS)) is True else "write"

    def part(self, *keys: str) -> JsonObject:
        found: Any = self.fields
        for key in keys:
            found = found.get(key)
            if not isinstance(found, dict):
                return {}
        return dict(found)


def read_definitions(listed: list[Any], known: Mapping[str, Definition], redactor: Redactor) -> dict[str, Definition]:
    """Those in `known` that have not changed are used again."""
    by_name = defaultdict(list)
    for tool in listed:
        if isinstance(tool, dict) and isinstance(name := tool.get("name"), str) and name == well_formed(name) != "":
            by_name[name].append({key: value for key, value in tool.items() if key != "_meta"})  # never published
    definitions = {}
    for name, copies in by_name.items():
        if not survey(copies, _MOST_NODES, _DEEPEST)[2] or len(json.dumps(copies)) > _LONGEST_DEFINITION:
            definitions[name] = Definition(name, digest_of(name), {"name": name}, "Its definition is too large.")
        elif (digest := digest_of(copies)) == getattr(known.get(name), "digest", None):
            definitions[name] = known[name]
        else:
            flaw = "The upstream lists it more than once." if len(copies) > 1 else None
            if name != name.strip() or redactor.holds_own_secret(name):
                flaw = "Its name cannot be written in `tiers`."
            fields = _masked(_without_secret_samples(copies[0], redactor), redactor)
            definitions[name] = Definition(name, digest, fields, flaw)
    return definitions


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _masked(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, dict):
        return {_masked(key, redactor): _masked(item, redactor) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, redactor) for item in value]
    return redactor.text(value, DEFINITION) if isinstance(value, str) else value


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
