"""A tool's input schema: enforced exactly, and published in the plain form that every model's API accepts."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map

from doorward.api.messages import JsonObject
from doorward.errors import InvalidArguments
from doorward.gate.arguments import ArgumentCheck, CpuDeadline
from doorward.gate.call import CONFIRM_TOKEN
from doorward.sources.upstream.tools.mending import MendedSchema, mend_schema, names_only
from doorward.sources.upstream.tools.plain_schema import plain_schema
from doorward.sources.upstream.tools.unknown_arguments import is_flat, unknown_arguments

OWN_CONFIRM_TOKEN = f"upstream_{CONFIRM_TOKEN}"

_MOST_UNKNOWN = 20
_OPEN_KEYS = ("additionalProperties", "unevaluatedProperties", "patternProperties")


class InputSchema:
    """What cannot be checked is left out and named in `unchecked`. Raises `ValueError` only for a clash of names."""

    def __init__(self, schema: Any) -> None:
        try:
            self._read(mend_schema(schema))
        except (ValueError, AttributeError, LookupError, RecursionError, TypeError):  # too large, or malformed anyhow
            self._read(names_only(schema))

    def _read(self, mended: MendedSchema) -> None:
        schema, self.unchecked = mended
        self._headers = x_mcp_header_map(schema)
        self._schema = schema
        root = plain_schema(schema)
        names = [*root["properties"], *root.get("required", ())]
        if root.get("additionalProperties") is None and schema.get("unevaluatedProperties") is False:
            root["additionalProperties"] = False
        if not any(key in schema or key in root for key in _OPEN_KEYS):
            root["additionalProperties"] = False
            schema = _closed(schema, names)
        self._check = ArgumentCheck(schema)
        self.takes_undeclared = root.get("additionalProperties") is not False
        # Each declared argument in the plain form, under the name that the upstream and the rules know it by.
        self.parameters: JsonObject = {name: {} for name in names} | root["properties"]
        self.defaults = {name: form["default"] for name, form in self.parameters.items() if "default" in form}
        # The gate keeps `confirm_token` for itself, so a tool's own goes by another name.
        self._is_renamed = CONFIRM_TOKEN in names
        if self._is_renamed:
            if OWN_CONFIRM_TOKEN in names:
                raise ValueError(f"it has both {CONFIRM_TOKEN} and {OWN_CONFIRM_TOKEN}")
            root["properties"] = _renamed(root["properties"], CONFIRM_TOKEN, OWN_CONFIRM_TOKEN)
            root["required"] = list(_renamed(dict.fromkeys(root.get("required", ())), CONFIRM_TOKEN, OWN_CONFIRM_TOKEN))
        self._plain = root

    def published(self, redact: Callable[[str], str]) -> JsonObject:
        def clean(node: Any, key: str = "") -> Any:
            if isinstance(node, dict):
                return {name: clean(item, name) for name, item in node.items()}
            if isinstance(node, list):
                return [clean(item) for item in node]
            if key in ("title", "description") and isinstance(node, str):
                return redact(node)
            return node

        return dict(clean(self._plain))

    def as_sent(self, arguments: JsonObject) -> JsonObject:
        """The arguments under the names that the upstream takes, with slips read as meant."""
        if self._is_renamed:
            arguments = _renamed(arguments, OWN_CONFIRM_TOKEN, CONFIRM_TOKEN)
        return self._check.as_meant(arguments)

    def passes_at_once(self, arguments: JsonObject) -> bool:
        """True for the usual call, which is small, flat and valid. False decides nothing."""
        return self._check.passes_at_once(arguments) and is_flat(arguments)

    def check(self, arguments: JsonObject, deadline: CpuDeadline) -> None:
        """Takes what `as_sent` gave. Raises `InvalidArguments`, of which `OutOfTime` is one."""
        unknown = islice(unknown_arguments(self._schema, arguments, deadline), _MOST_UNKNOWN)
        try:
            self._check(arguments, [f"{path} is not a known argument" for path in unknown], deadline)
        except InvalidArguments as error:
            if CONFIRM_TOKEN not in error.message or not self._is_renamed:
                raise
            raise InvalidArguments(error.message.replace(CONFIRM_TOKEN, OWN_CONFIRM_TOKEN)) from None

    def headers(self, arguments: JsonObject) -> dict[str, str]:
        """Made from what was approved, never taken from the client."""
        return mcp_param_headers(self._headers, arguments) if self._headers else {}


def _closed(schema: JsonObject, names: list[str]) -> JsonObject:
    """Older drafts ignore whatever stands beside a `$ref`, so that moves too."""
    parts = [*schema.get("allOf", ()), {"properties": {name: {} for name in names}, "additionalProperties": False}]
    parts += [{"$ref": schema["$ref"]}] if "$ref" in schema else []
    return {**{key: value for key, value in schema.items() if key != "$ref"}, "allOf": parts}


def _renamed(fields: JsonObject, old: str, new: str) -> JsonObject:
    return {new if key == old else key: value for key, value in fields.items()}
