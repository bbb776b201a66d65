"""Makes a real server's schema usable: a slip with one meaning is put right, and any other fault is left out.

Leaving a part out must never refuse a call that the whole schema would take. The server still makes its own checks.
"""

from copy import deepcopy
from typing import Any, NamedTuple

from jsonschema_specifications import REGISTRY as META_SCHEMAS
from mcp.shared.inbound import find_invalid_x_mcp_header

from doorward.api.messages import JsonObject
from doorward.gate.arguments.nodes import TYPE_NAMES, draft_of
from doorward.gate.arguments.patterns import SchemaPattern
from doorward.sources.upstream.tools.unknown_arguments import referenced

_ONE_SCHEMA = {"not", "if", "then", "else", "items", "contains", "propertyNames", "additionalItems"}
_ONE_SCHEMA |= {"additionalProperties", "unevaluatedProperties", "unevaluatedItems"}
_LISTED_SCHEMAS = {"allOf", "anyOf", "oneOf", "prefixItems"}
_NAMED_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", "dependencies"}
_REFERENCES = {"$ref", "$dynamicRef", "$recursiveRef"}
_DEFINITIONS = ("$defs", "definitions")
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_COUNTS = {f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")}
_LONGEST_PLACE = 200


class MendedSchema(NamedTuple):
    schema: JsonObject
    unchecked: list[str]  # where each part that was left out stood, such as "properties/title/required"


def mend_schema(schema: Any) -> MendedSchema:
    if schema is None:
        return MendedSchema({}, [])
    if not isinstance(schema, dict):
        return names_only(schema)
    return _SchemaMender(deepcopy(schema)).mend()


def names_only(schema: Any) -> MendedSchema:
    """The last resort: only the names of the arguments are checked, if it has any."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    if not properties or not isinstance(properties, dict):
        return MendedSchema({"additionalProperties": True}, ["inputSchema"])
    kept: JsonObject = {name: {} for name in properties}
    for name, form in properties.items():
        if isinstance(form, dict):
            kept[name] = {key: form[key] for key in ("description", "default") if key in form}
    return MendedSchema({"properties": kept}, ["inputSchema"])


class _SchemaMender:
    """Changes its schema in place. It visits only the parts that a call can reach."""

    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._unchecked: list[str] = []
        self._visited: dict[int, tuple[JsonObject, str]] = {}
        self._references: list[tuple[JsonObject, str, str]] = []  # a node, its keyword and its place
        self._targets: set[str] = set(META_SCHEMAS)  # what a reference may name, besides a JSON pointer
        self._has_read_definitions = False
        self._draft = 2020

    def mend(self) -> MendedSchema:
        self._visit(self._root, "")
        if self._root.get("type", "object") != "object":
            self._leave_out(self._root, "type", "")
        while self._references:
            self._follow(*self._references.pop())
        if self._unchecked:
            self._loosen_negations()
        if find_invalid_x_mcp_header(self._root):
            for node, place in self._visited.values():
                self._leave_out(node, "x-mcp-header", place)
        return MendedSchema(self._root, list(dict.fromkeys(self._unchecked)))

    def _visit(self, node: Any, place: str) -> None:
        if not isinstance(node, dict) or id(node) in self._visited:
            return
        self._visited[id(node)] = node, place
        self._put_slips_right(node)
        for keyword, value in list(node.items()):
            if not self._is_usable(keyword, value):
                self._leave_out(node, keyword, place)
            elif keyword in _NAMED_SCHEMAS:
                self._visit_named(node, keyword, place)
            elif keyword in _REFERENCES:
                self._references.append((node, keyword, place))
            elif keyword in _ONE_SCHEMA | _LISTED_SCHEMAS and isinstance(value, list):
                for index, part in enumerate(value):
                    self._visit(part, f"{place}{keyword}/{index}/")
            elif keyword in _ONE_SCHEMA:
                self._visit(value, f"{place}{keyword}/")
            elif keyword == "$id":
                self._targets.add(value)
            elif keyword in ("$anchor", "$dynamicAnchor"):
                self._targets.add(f"#{value}")

    def _visit_named(self, node: JsonObject, keyword: str, place: str) -> None:
        for name, part in node[keyword].items():
            inner = f"{place}{keyword}/{name}"
            if _is_schema(part) or (keyword == "dependencies" and _is_names(part)):
                self._visit(part, f"{inner}/")
            else:
                node[keyword][name] = {}  # the argument stays declared
                self._unchecked.append(inner[:_LONGEST_PLACE])

    def _put_slips_right(self, node: JsonObject) -> None:
        for keyword, value in list(node.items()):
            if value is None and keyword not in ("const", "default"):  # Go writes an empty list as null
                del node[keyword]
        draft = draft_of(node["$schema"]) if "$schema" in node else None
        if draft and node is self._root:
            self._draft = draft
        elif draft != self._draft:
            node.pop("$schema", None)
        for exclusive, bound in _BOUNDS.items():
            if self._draft > 4 and isinstance(node.get(exclusive), bool):  # draft 4's way, which OpenAPI kept
                if node.pop(exclusive) and bound in node:
                    node[exclusive] = node.pop(bound)
            elif self._draft == 4 and _is_number(node.get(exclusive)):
                node[bound], node[exclusive] = node[exclusive], True
        if self._draft == 2020 and isinstance(node.get("items"), list):  # the older way to describe a tuple
            node["prefixItems"] = node.pop("items")
            if "additionalItems" in node:
                node["items"] = node.pop("additionalItems")
        if node.get("nullable") is True and isinstance(node.get("type"), str) and node is not self._root:
            node["type"] = [node["type"], "null"]

    def _is_usable(self, keyword: str, value: Any) -> bool:
        if keyword in _LISTED_SCHEMAS or (keyword == "items" and isinstance(value, list)):
            return isinstance(value, list) and bool(value) and all(map(_is_schema, value))
        if keyword in _ONE_SCHEMA:
            return _is_schema(value)
        if keyword in _COUNTS:
            return type(value) is int and 0 <= value < 2**63
        if keyword in _BOUNDS and self._draft == 4:
            return isinstance(value, bool)
        match keyword:
            case "type":
                names = [value] if isinstance(value, str) else value
                return bool(names) and _is_names(names) and TYPE_NAMES.issuperset(names)
            case "required":
                return _is_names(value)
            case "dependentRequired":
                return isinstance(value, dict) and all(map(_is_names, value.values()))
            case "enum":
                return isinstance(value, list) and bool(value)
            case "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum":
                return _is_number(value)
            case "multipleOf":
                return _is_number(value) and value > 0
            case "uniqueItems":
                return isinstance(value, bool)
            case "pattern":
                return _is_pattern(value)
            case "patternProperties":
                return isinstance(value, dict) and all(map(_is_pattern, value))
            case "properties" | "dependentSchemas" | "dependencies" | "$defs" | "definitions":
                return isinstance(value, dict)
            case "$ref" | "$dynamicRef" | "$recursiveRef" | "$id" | "$anchor" | "format":
                return isinstance(value, str)
        return True

    def _follow(self, node: JsonObject, keyword: str, place: str) -> None:
        reference = node[keyword]
        target = referenced(self._root, reference)
        if target:
            self._visit(target, reference.removeprefix("#").removeprefix("/") + "/")
            return
        if not reference.startswith("#/") and not self._has_read_definitions:  # they may hold its `$id` or `$anchor`
            self._has_read_definitions = True
            for group in _DEFINITIONS:
                for name, part in self._root.get(group, {}).items():
                    self._visit(part, f"{group}/{name}/")
        if reference not in self._targets and reference.partition("#")[0] not in self._targets:
            self._leave_out(node, keyword, place)

    def _loosen_negations(self) -> None:
        """These refuse a value for fitting a part, and a part that has lost a test fits more values."""
        for node, place in self._visited.values():
            for keyword in "not", "if", "maxContains":
                self._leave_out(node, keyword, place)
            if "oneOf" in node and "anyOf" not in node:
                node["anyOf"] = node["oneOf"]
            self._leave_out(node, "oneOf", place)

    def _leave_out(self, node: JsonObject, keyword: str, place: str) -> None:
        if keyword not in node:
            return
        del node[keyword]
        self._unchecked.append(f"{place}{keyword}"[:_LONGEST_PLACE])
        if keyword in {"properties", "patternProperties", "allOf", "anyOf"} | _REFERENCES:
            node["additionalProperties"] = True  # the part may have declared names


def _is_schema(value: Any) -> bool:
    return isinstance(value, dict | bool)


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_pattern(value: Any) -> bool:
    try:
        return isinstance(value, str) and bool(SchemaPattern(value))
    except (ValueError, RecursionError):
        return False
