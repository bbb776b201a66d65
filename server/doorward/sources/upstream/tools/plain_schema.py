"""Rewrites a schema without `$ref`, `allOf` or `oneOf`, in the plain form that every model's API accepts."""

import json
from contextlib import suppress
from typing import Any, TypeVar

from mcp.shared.inbound import x_mcp_header_map

from doorward.api.messages import JsonObject
from doorward.sources.upstream.tools.unknown_arguments import referenced

T = TypeVar("T")

_DEEPEST = 24
_DEPTHS = (64, 8, 5, 3, 2)  # a schema that grows too much when it is spelt out is published less deep
_MOST_GROWTH = 64
_MOST_ROOM = 1 << 20  # roughly, in characters
_NODE_SIZE = 32
_CHOICES = ("anyOf", "oneOf")
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", dict: "object", list: "array"}
_ANY_SCALAR = [{"type": "string"}, {"type": "number"}, {"type": "boolean"}, {"type": "object"}]
_ANY_VALUE: list[JsonObject] = [*_ANY_SCALAR, {"type": "array", "items": {"anyOf": _ANY_SCALAR}}]
_NOTES = {"title": str, "description": str, "default": object, "examples": list, "deprecated": bool}
_LIMITS = (
    *("enum", "const", "format", "pattern", "minLength", "maxLength", "minimum", "maximum", "exclusiveMinimum"),
    *("exclusiveMaximum", "multipleOf", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
)


def plain_schema(schema: JsonObject) -> JsonObject:
    """References and alternatives multiply, so the work is held in proportion to what the upstream sent."""
    room = min(_MOST_GROWTH * (len(json.dumps(schema)) + _NODE_SIZE), _MOST_ROOM)
    for depth in _DEPTHS:
        with suppress(_SchemaTooLarge):
            return _PlainSchemaWriter(schema, room).root(depth)
    raise ValueError("its references and alternatives make it too large")


class _SchemaTooLarge(Exception):
    pass


class _PlainSchemaWriter:
    """What it cannot say plainly it leaves out: the exact schema still decides."""

    def __init__(self, schema: JsonObject, room: int) -> None:
        self._schema = schema
        self._room = room

    def root(self, depth: int) -> JsonObject:
        root, followed_refs = self._merged(self._schema, ("#",))
        properties = self._all_properties(root, followed_refs)
        plain = self._plain(
            {**root, "type": "object", "properties": properties, "anyOf": [], "oneOf": []}, followed_refs, depth
        )
        for (name, *deeper), header in x_mcp_header_map(self._schema).items():
            if not deeper and "type" in plain["properties"][name]:  # elsewhere, clients would drop the tool
                plain["properties"][name]["x-mcp-header"] = header
        if "patternProperties" in root or root.get("unevaluatedProperties", False) is not False:
            plain["additionalProperties"] = True
        return plain

    def _all_properties(self, node: JsonObject, followed_refs: tuple[str, ...]) -> JsonObject:
        """With those of each alternative, since a root may not have any."""
        branches = [*node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("dependentSchemas", {}).values()]
        branches += [node[key] for key in ("then", "else") if key in node]
        forms: dict[str, list[Any]] = {}
        for branch in branches:
            for name, form in self._all_properties(*self._merged(branch, followed_refs)).items():
                forms.setdefault(name, []).append(form)
        joined = {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in forms.items()}
        own = node.get("properties", {})
        self._spend(len(own) + len(joined))
        return {**own, **{name: form for name, form in joined.items() if name not in own}}

    def _merged(self, node: Any, followed_refs: tuple[str, ...]) -> tuple[JsonObject, tuple[str, ...]]:
        """A node with its `$ref` and `allOf` folded in, and the references followed_by_part on the way to it."""
        self._spend(_NODE_SIZE + len(followed_refs) + (len(node) if isinstance(node, dict) else 0))
        if not isinstance(node, dict):
            return {}, followed_refs
        merged = {key: value for key, value in node.items() if key not in ("$ref", "allOf")}
        parts = [(part, followed_refs) for part in node.get("allOf", ())]
        reference = node.get("$ref")
        if isinstance(reference, str):
            self._spend(len(reference))
            target = referenced(self._schema, reference)
            if reference in followed_refs or len(followed_refs) > _DEEPEST:
                target = {"type": target["type"]} if "type" in target else {}
            parts.append((target, (*followed_refs, reference)))
        for part, inner in parts:
            fields, followed_by_part = self._merged(part, inner)
            followed_refs = tuple(dict.fromkeys((*followed_refs, *followed_by_part)))
            properties = {**fields.get("properties", {}), **merged.get("properties", {})}
            required = list(dict.fromkeys([*fields.get("required", ()), *merged.get("required", ())]))
            merged = {**fields, **merged, "required": required}
            if properties:
                merged["properties"] = properties
            self._spend(len(merged) + len(properties) + len(required))
        return merged, followed_refs

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise _SchemaTooLarge

    def _plain(self, node: Any, followed_refs: tuple[str, ...], depth: int) -> JsonObject:
        """`depth` is how many levels of values it may still describe, this one included."""
        if depth == 0:
            return {"anyOf": self._counted(_ANY_VALUE)}
        node, followed_refs = self._merged(node, followed_refs)
        notes = self._counted(
            {key: node[key] for key, kind in _NOTES.items() if key in node and isinstance(node[key], kind)}
        )
        rest = {key: value for key, value in node.items() if key not in (*_NOTES, *_CHOICES)}
        kinds = node.get("type") or _implied_types(node)
        choices = node.get("anyOf") or node.get("oneOf")
        if choices:
            forms = [self._plain({"allOf": [choice, rest]}, followed_refs, depth) for choice in choices]
        elif isinstance(kinds, list):
            forms = [self._typed(kind, rest, followed_refs, depth - 1) for kind in kinds] or self._counted(_ANY_VALUE)
        else:
            forms = [self._typed(kinds, rest, followed_refs, depth - 1)]
        forms = [each for form in forms for each in form.get("anyOf", [form])]
        return {**forms[0], **notes} if len(forms) == 1 else {"anyOf": forms, **notes}

    def _typed(self, kind: str, node: JsonObject, followed_refs: tuple[str, ...], depth: int) -> JsonObject:
        plain: JsonObject = {"type": kind}
        if kind != "null":
            plain |= self._counted({key: node[key] for key in _LIMITS if key in node})
            for key in "exclusiveMinimum", "exclusiveMaximum":
                if isinstance(plain.get(key), bool):  # draft 4, which later drafts reject
                    del plain[key]
        if kind == "array":
            items = node.get("prefixItems") or node.get("items", {})
            plain["items"] = self._plain({"anyOf": items} if isinstance(items, list) else items, followed_refs, depth)
        if kind == "object" and depth:
            if "properties" in node:
                forms = node["properties"]
                names = [name for name in self._counted(list(forms)) if forms[name] is not False]
                plain["properties"] = {name: self._plain(forms[name], followed_refs, depth) for name in names}
            if node.get("required"):
                plain["required"] = self._counted(node["required"])
            others = node.get("additionalProperties")
            if others is not None and "patternProperties" not in node:
                if others not in (True, False, {}):
                    others = self._plain(others, followed_refs, depth)
                plain["additionalProperties"] = others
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
