"""A tool's input schema: enforced exactly, and published in the plain form that every model's API accepts."""

import json
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from mcp.shared.inbound import find_invalid_x_mcp_header, mcp_param_headers, x_mcp_header_map

from doorward.api.messages import JsonObject
from doorward.errors import InvalidArguments
from doorward.gate.arguments import ArgumentCheck
from doorward.gate.call import CONFIRM_TOKEN
from doorward.sources.upstream.shapes import referenced, unknown_arguments

T = TypeVar("T")

OWN_CONFIRM_TOKEN = f"upstream_{CONFIRM_TOKEN}"

_DEEPEST = 24
_DEPTHS = (64, 8, 5, 3, 2)  # a schema that grows too much when it is spelt out is published less deep
_MOST_GROWTH = 64
_MOST_ROOM = 1 << 20  # roughly, in characters
_NODE_SIZE = 32
_MOST_UNKNOWN = 20
_CHOICES = ("anyOf", "oneOf")
_OPEN_KEYS = ("additionalProperties", "unevaluatedProperties", "patternProperties")
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", dict: "object", list: "array"}
_ANY_SCALAR = [{"type": "string"}, {"type": "number"}, {"type": "boolean"}, {"type": "object"}]
_ANY_VALUE: list[JsonObject] = [*_ANY_SCALAR, {"type": "array", "items": {"anyOf": _ANY_SCALAR}}]
_NOTES = ("title", "description", "default", "examples", "deprecated")
_LIMITS = (
    *("enum", "const", "format", "pattern", "minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum"),
    *("exclusiveMaximum", "multipleOf", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
)


class InputSchema:
    """Raises `ValueError` for a schema that cannot be used."""

    def __init__(self, schema: Any) -> None:
        schema = {} if schema is None else schema
        if not isinstance(schema, dict) or schema.get("type", "object") != "object":
            raise ValueError("it does not describe an object")
        schema = {key: value for key, value in schema.items() if value is not None}  # Go writes an empty list as null
        if fault := find_invalid_x_mcp_header(schema):
            raise ValueError(fault)
        self._headers = x_mcp_header_map(schema)
        self._check = ArgumentCheck(schema)  # first, so that all below can rely on a well-formed schema
        self._schema, root = schema, _flattened(schema)
        names = [*root["properties"], *root.get("required", ())]
        if root.get("additionalProperties") is None and schema.get("unevaluatedProperties") is False:
            root["additionalProperties"] = False
        if not any(key in schema or key in root for key in _OPEN_KEYS):
            root["additionalProperties"] = False
            self._check = ArgumentCheck(_closed(schema, names))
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
            return redact(node) if key in ("title", "description") and isinstance(node, str) else node

        return dict(clean(self._plain))

    def accept(self, arguments: JsonObject) -> JsonObject:
        """The arguments as the upstream takes them. Raises `InvalidArguments`."""
        if self._is_renamed:
            arguments = _renamed(arguments, OWN_CONFIRM_TOKEN, CONFIRM_TOKEN)
        unknown = islice(unknown_arguments(self._schema, arguments), _MOST_UNKNOWN)
        try:
            self._check(arguments, [f"{path} is not a known argument" for path in unknown])
        except InvalidArguments as error:
            if not self._is_renamed:
                raise
            raise InvalidArguments(error.message.replace(CONFIRM_TOKEN, OWN_CONFIRM_TOKEN)) from None
        return arguments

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


def _flattened(schema: JsonObject) -> JsonObject:
    """References and alternatives multiply, so the work is held in proportion to what the upstream sent."""
    room = min(_MOST_GROWTH * (len(json.dumps(schema)) + _NODE_SIZE), _MOST_ROOM)
    for depth in _DEPTHS:
        with suppress(_NoRoom):
            return _Flattener(schema, room).root(depth)
    raise ValueError("its references and alternatives make it too large")


class _NoRoom(Exception):
    pass


class _Flattener:
    """What it cannot say plainly it leaves out: the exact schema still decides."""

    def __init__(self, schema: JsonObject, room: int) -> None:
        self._schema = schema
        self._room = room

    def root(self, depth: int) -> JsonObject:
        root, trail = self._merged(self._schema, ("#",))
        properties = self._all_properties(root, trail)
        plain = self._plain(
            {**root, "type": "object", "properties": properties, "anyOf": [], "oneOf": []}, trail, depth
        )
        for (name, *deeper), header in x_mcp_header_map(self._schema).items():
            if not deeper and "type" in plain["properties"][name]:  # elsewhere, clients would drop the tool
                plain["properties"][name]["x-mcp-header"] = header
        if "patternProperties" in root or root.get("unevaluatedProperties", False) is not False:
            plain["additionalProperties"] = True
        return plain

    def _all_properties(self, node: JsonObject, trail: tuple[str, ...]) -> JsonObject:
        """With those of each alternative, since a root may not have any."""
        branches = [*node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("dependentSchemas", {}).values()]
        branches += [node[key] for key in ("then", "else") if key in node]
        forms: dict[str, list[Any]] = {}
        for branch in branches:
            for name, form in self._all_properties(*self._merged(branch, trail)).items():
                forms.setdefault(name, []).append(form)
        joined = {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in forms.items()}
        own = node.get("properties", {})
        self._spend(len(own) + len(joined))
        return {**own, **{name: form for name, form in joined.items() if name not in own}}

    def _merged(self, node: Any, trail: tuple[str, ...]) -> tuple[JsonObject, tuple[str, ...]]:
        """A node with its `$ref` and `allOf` folded in, and the references followed on the way to it."""
        self._spend(_NODE_SIZE + len(trail) + (len(node) if isinstance(node, dict) else 0))
        if not isinstance(node, dict):
            return {}, trail
        merged = {key: value for key, value in node.items() if key not in ("$ref", "allOf")}
        parts = [(part, trail) for part in node.get("allOf", ())]
        if isinstance(reference := node.get("$ref"), str):
            self._spend(len(reference))
            target = referenced(self._schema, reference)
            if reference in trail or len(trail) > _DEEPEST:
                target = {"type": target["type"]} if "type" in target else {}
            parts.append((target, (*trail, reference)))
        for part, inner in parts:
            fields, followed = self._merged(part, inner)
            trail = tuple(dict.fromkeys((*trail, *followed)))
            properties = {**fields.get("properties", {}), **merged.get("properties", {})}
            required = list(dict.fromkeys([*fields.get("required", ()), *merged.get("required", ())]))
            merged = {**fields, **merged, **({"properties": properties} if properties else {}), "required": required}
            self._spend(len(merged) + len(properties) + len(required))
        return merged, trail

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise _NoRoom

    def _plain(self, node: Any, trail: tuple[str, ...], depth: int) -> JsonObject:
        """`depth` is how many levels of values it may still describe, this one included."""
        if depth == 0:
            return {"anyOf": self._counted(_ANY_VALUE)}
        node, trail = self._merged(node, trail)
        notes = self._counted({key: node[key] for key in _NOTES if key in node})
        rest = {key: value for key, value in node.items() if key not in (*_NOTES, *_CHOICES)}
        kinds = node.get("type") or _implied_types(node)
        if choices := node.get("anyOf") or node.get("oneOf"):
            forms = [self._plain({"allOf": [choice, rest]}, trail, depth) for choice in choices]
        elif isinstance(kinds, list):
            forms = [self._typed(kind, rest, trail, depth - 1) for kind in kinds] or self._counted(_ANY_VALUE)
        else:
            forms = [self._typed(kinds, rest, trail, depth - 1)]
        forms = [each for form in forms for each in form.get("anyOf", [form])]
        return {**forms[0], **notes} if len(forms) == 1 else {"anyOf": forms, **notes}

    def _typed(self, kind: str, node: JsonObject, trail: tuple[str, ...], depth: int) -> JsonObject:
        plain: JsonObject = {"type": kind}
        if kind != "null":
            plain |= self._counted({key: node[key] for key in _LIMITS if key in node})
            for key in "exclusiveMinimum", "exclusiveMaximum":
                if isinstance(plain.get(key), bool):  # draft 4, which later drafts reject
                    del plain[key]
        if kind == "array":
            items = node.get("prefixItems") or node.get("items", {})
            plain["items"] = self._plain({"anyOf": items} if isinstance(items, list) else items, trail, depth)
        if kind == "object" and depth:
            if "properties" in node:
                forms = node["properties"]
                names = [name for name in self._counted(list(forms)) if forms[name] is not False]
                plain["properties"] = {name: self._plain(forms[name], trail, depth) for name in names}
            if node.get("required"):
                plain["required"] = self._counted(node["required"])
            if (others := node.get("additionalProperties")) is not None and "patternProperties" not in node:
                plain["additionalProperties"] = (
                    self._plain(others, trail, depth) if others not in (True, False, {}) else others
                )
        return plain

    def _counted(self, copied: T) -> T:
        self._spend(len(str(copied)))
        return copied


def _implied_types(node: JsonObject) -> list[str]:
    if "properties" in node:
        return ["object"]
    if "items" in node or "prefixItems" in node:
        return ["array"]
    values = [node["const"]] if "const" in node else node.get("enum", ())
    return list(dict.fromkeys(_TYPES.get(type(value), "null") for value in values))
