"""Reads a schema into a graph of nodes. A reference becomes an edge, so nothing is copied or unrolled."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import jsonschema_rs
import referencing.jsonschema as drafts
from jsonschema_specifications import REGISTRY as META_SCHEMAS
from referencing.exceptions import Unresolvable

from doorward.api.messages import JsonObject
from doorward.gate.arguments.deadline import CpuDeadline
from doorward.gate.arguments.patterns import SchemaPattern

Resolver = Any  # `referencing` gives its class no public name

TYPE_NAMES = {"null", "boolean", "integer", "number", "string", "array", "object"}
# `jsonschema_rs` checks these, since they look at one number or text and take time in proportion to it.
# `format` is only a note, in every draft: servers disagree on what a URI or an e-mail address may hold.
_SCALAR_KEYWORDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength"),
)
_COUNT_KEYWORDS = ("minItems", "maxItems", "minProperties", "maxProperties", "minContains", "maxContains")
_ONE_SCHEMA_KEYWORDS = (
    *("not", "if", "then", "else", "additionalProperties", "propertyNames", "unevaluatedProperties"),
    *("contains", "unevaluatedItems"),
)
_DRAFTS: dict[type, tuple[int, Any]] = {
    jsonschema_rs.Draft4Validator: (4, drafts.DRAFT4),
    jsonschema_rs.Draft6Validator: (6, drafts.DRAFT6),
    jsonschema_rs.Draft7Validator: (7, drafts.DRAFT7),
    jsonschema_rs.Draft201909Validator: (2019, drafts.DRAFT201909),
    jsonschema_rs.Draft202012Validator: (2020, drafts.DRAFT202012),
}
# An older draft ignores a keyword that came after it.
_FIRST_DRAFT_WITH = {
    **dict.fromkeys(("const", "contains", "propertyNames"), 6),
    **dict.fromkeys(("if", "then", "else"), 7),
    **dict.fromkeys(("dependentRequired", "dependentSchemas", "minContains", "maxContains"), 2019),
    **dict.fromkeys(("unevaluatedProperties", "unevaluatedItems", "$recursiveRef"), 2019),
    **dict.fromkeys(("prefixItems", "$dynamicRef"), 2020),
}


@dataclass(eq=False, slots=True)
class SchemaNode:
    """One schema or subschema, in the same form for every draft.

    Unused parts are empty tuples, not lists: the garbage collector would stop the loop to visit each list.
    """

    keywords: JsonObject = field(default_factory=dict)  # as written, less those that its draft ignores
    draft: int = 2020
    is_false: bool = False
    is_shared: bool = False  # several edges lead to it, so it may meet the same value again

    # Tests of the value itself.
    types: tuple[str, ...] | None = None
    options: dict[str, Any] | None = None  # of `enum` and `const`, by their `comparable` form
    scalar_check: jsonschema_rs.Validator | None = None
    pattern: SchemaPattern | None = None
    counts: dict[str, float] = field(default_factory=dict)
    required: Sequence[str] = ()
    required_with: Sequence[tuple[str, list[str]]] = ()  # a name, and those that must come with it

    # Edges to schemas for the same value.
    all_of: Sequence["SchemaNode"] = ()  # with the targets of references
    any_of: Sequence["SchemaNode"] = ()
    one_of: Sequence["SchemaNode"] = ()
    schemas_with: Sequence[tuple[str, "SchemaNode"]] = ()  # each applies if its name is present

    # Edges to schemas for its members.
    properties: dict[str, "SchemaNode"] = field(default_factory=dict)
    pattern_properties: Sequence[tuple[SchemaPattern, "SchemaNode"]] = ()
    first_items: Sequence["SchemaNode"] = ()
    other_items: "SchemaNode | None" = None

    single: dict[str, "SchemaNode"] = field(default_factory=dict)  # by each keyword that holds one schema
    edges: list["SchemaNode"] = field(default_factory=list)  # all of the above


def refuse_to_fetch(uri: str) -> NoReturn:
    raise ValueError(f"the schema refers to {uri}, and remote references are never fetched")


def draft_of(label: Any) -> int | None:
    """The draft that a `$schema` names, such as 7 or 2020. None if it is unknown."""
    try:
        return _DRAFTS[_validator_class({"$schema": label}, None)][0]
    except ValueError:
        return None


def comparable(value: Any, deadline: CpuDeadline) -> str:
    """Equal for values that JSON Schema calls equal. It is a text, because texts cannot be made to share a hash."""
    deadline.check()
    if isinstance(value, dict):
        return "{" + ",".join(f"{key!r}:{comparable(value[key], deadline)}" for key in sorted(value)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(comparable(item, deadline) for item in value) + "]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value) if isinstance(value, str) else str(value)


def read_schema(schema: JsonObject, deadline: CpuDeadline) -> SchemaNode:
    """Raises `ValueError` for a schema that cannot be used, and `OutOfTime`."""
    return _SchemaReader(deadline).read(schema)


class _SchemaReader:
    """It works through a list and does not recurse, because references can chain without end."""

    def __init__(self, deadline: CpuDeadline) -> None:
        self._deadline = deadline
        self._nodes: dict[int, SchemaNode] = {}  # by the identity of the schema that each was read from
        self._unread: list[tuple[SchemaNode, JsonObject, Resolver, Any]] = []

    def read(self, schema: JsonObject) -> SchemaNode:
        validator_class = _validator_class(schema, jsonschema_rs.Draft202012Validator)
        resolver = META_SCHEMAS.resolver_with_root(_DRAFTS[validator_class][1].create_resource(schema))
        root = self._node_for(schema, resolver, validator_class)
        while self._unread:
            self._fill(*self._unread.pop())
        return root

    def _node_for(self, schema: Any, resolver: Resolver, validator_class: Any) -> SchemaNode:
        self._deadline.check()
        if isinstance(schema, bool):
            return SchemaNode(is_false=not schema)
        if not isinstance(schema, dict):
            raise ValueError(f"{json.dumps(schema)[:80]} is not a schema")
        if id(schema) in self._nodes:
            self._nodes[id(schema)].is_shared = True
        else:
            self._nodes[id(schema)] = SchemaNode()
            self._unread.append((self._nodes[id(schema)], schema, resolver, _validator_class(schema, validator_class)))
        return self._nodes[id(schema)]

    def _fill(self, node: SchemaNode, schema: JsonObject, resolver: Resolver, validator_class: Any) -> None:
        node.draft, specification = _DRAFTS[validator_class]
        if "$ref" in schema and node.draft < 2019:
            node.keywords = {"$ref": schema["$ref"]}  # these drafts ignore whatever stands beside it
        else:
            node.keywords = {key: value for key, value in schema.items() if _FIRST_DRAFT_WITH.get(key, 0) <= node.draft}

        def edge_to(subschema: Any) -> SchemaNode:
            inner = resolver
            if isinstance(subschema, dict):
                inner = resolver.in_subresource(specification.create_resource(subschema))
            node.edges.append(self._node_for(subschema, inner, validator_class))
            return node.edges[-1]

        self._read_tests(node, validator_class)
        self._read_edges(node, edge_to)
        # A dynamic reference is resolved once, as seen from the first path that reaches it.
        for keyword in "$ref", "$dynamicRef", "$recursiveRef":
            if keyword in node.keywords:
                target = _look_up(keyword, _keyword(node, keyword, str), resolver)
                node.edges.append(self._node_for(target.contents, target.resolver, validator_class))
                node.all_of = (*node.all_of, node.edges[-1])

    def _read_tests(self, node: SchemaNode, validator_class: Any) -> None:
        keywords = node.keywords
        if "type" in keywords:
            given = keywords["type"]
            node.types = tuple(dict.fromkeys(_names([given] if isinstance(given, str) else given, "type")))
            if not TYPE_NAMES.issuperset(node.types):
                raise ValueError(f"{json.dumps(given)[:80]} is not a type")
        if "enum" in keywords:
            node.options = {comparable(option, self._deadline): option for option in _keyword(node, "enum", list)}
        if "const" in keywords:
            key = comparable(keywords["const"], self._deadline)
            is_possible = node.options is None or key in node.options
            node.options = {key: keywords["const"]} if is_possible else {}
        if "pattern" in keywords:
            node.pattern = SchemaPattern(_keyword(node, "pattern", str))
        scalar_keywords = {key: keywords[key] for key in _SCALAR_KEYWORDS if key in keywords}
        if scalar_keywords:
            # Masked, because a fault is cut to length, and a cut could leave half of a secret unrecognised.
            node.scalar_check = validator_class(scalar_keywords, mask="the value")
        for key in keywords.keys() & _COUNT_KEYWORDS:
            if type(keywords[key]) not in (int, float):
                raise ValueError(f"{key} is not a number")
            node.counts[key] = keywords[key]
        # zod lists an argument that has a default as required, though the server fills it in.
        forms = _keyword(node, "properties", dict)
        defaulted = {name for name, form in forms.items() if isinstance(form, dict) and "default" in form}
        node.required = tuple(
            name for name in _names(keywords.get("required", []), "required") if name not in defaulted
        )

    def _read_edges(self, node: SchemaNode, edge_to: Callable[[Any], SchemaNode]) -> None:
        keywords = node.keywords
        node.single = {key: edge_to(keywords[key]) for key in _ONE_SCHEMA_KEYWORDS if key in keywords}
        node.all_of = tuple(edge_to(part) for part in _keyword(node, "allOf", list))
        node.any_of = tuple(edge_to(part) for part in _keyword(node, "anyOf", list))
        node.one_of = tuple(edge_to(part) for part in _keyword(node, "oneOf", list))
        node.properties = {name: edge_to(part) for name, part in _keyword(node, "properties", dict).items()}
        by_pattern = _keyword(node, "patternProperties", dict)
        node.pattern_properties = tuple((SchemaPattern(pattern), edge_to(part)) for pattern, part in by_pattern.items())
        for keyword in "dependencies", "dependentRequired", "dependentSchemas":
            for name, needed in _keyword(node, keyword, dict).items():
                if isinstance(needed, list):
                    node.required_with = (*node.required_with, (name, _names(needed, keyword)))
                else:
                    node.schemas_with = (*node.schemas_with, (name, edge_to(needed)))
        first, others = "prefixItems", "items"
        if node.draft < 2020 and isinstance(keywords.get("items"), list):
            first, others = "items", "additionalItems"
        node.first_items = tuple(edge_to(part) for part in _keyword(node, first, list))
        if others in keywords:
            node.other_items = edge_to(keywords[others])


def _validator_class(schema: JsonObject, inherited: Any) -> Any:
    if "$schema" not in schema:
        return inherited
    try:
        return jsonschema_rs.validator_cls_for({"$schema": schema["$schema"]})
    except jsonschema_rs.ReferencingError:
        refuse_to_fetch(schema["$schema"])


def _look_up(keyword: str, reference: str, resolver: Resolver) -> Any:
    try:
        if keyword == "$recursiveRef":
            return drafts.lookup_recursive_ref(resolver)
        return resolver.lookup(reference)
    except Unresolvable:
        if not reference.startswith("#"):
            refuse_to_fetch(reference)
        raise ValueError(f"the reference {reference} leads nowhere") from None


def _keyword(node: SchemaNode, keyword: str, kind: type) -> Any:
    """Its value, or an empty one if it is absent."""
    value = node.keywords.get(keyword, kind())
    if not isinstance(value, kind):
        raise ValueError(f"{keyword} cannot be {json.dumps(value)[:80]}")
    return value


def _names(value: Any, keyword: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        raise ValueError(f"{keyword} is not a list of names")
    return value
