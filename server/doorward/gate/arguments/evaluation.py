"""Decides whether a value fits a schema node, and finds what stands in the way."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from doorward.api.messages import JsonObject
from doorward.gate.arguments.deadline import CpuDeadline
from doorward.gate.arguments.nodes import SchemaNode, comparable

Member = str | int  # a name in an object, or an index in an array

_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    tuple: "array",
    dict: "object",
}
_MOST_REMEMBERED = 200_000


class Obstacle(NamedTuple):
    """One reason why a value does not fit a node. `detail` depends on the kind.

    - `part`: the value does not fit the node in `detail`, which also applies to it
    - `member`: its `member` does not fit the node in `detail`
    - `alternatives`: it fits none of the nodes in `detail`
    - `missing`, `unknown`: it lacks, or must not have, `member`
    - `type`, `options`, `scalar`: it fails that test of the node in `detail`
    - `other`: `detail` says why, in words
    """

    kind: Literal["part", "member", "alternatives", "missing", "unknown", "type", "options", "scalar", "other"]
    detail: Any = None
    member: Member | None = None
    is_optional: bool = False  # the member is declared by name, and may be left out


class Evaluation:
    """Of one call's arguments. Every method may raise `OutOfTime`.

    A verdict is remembered wherever two paths through the schema can meet, so no node judges a value twice and
    alternatives do not multiply.
    """

    def __init__(self, deadline: CpuDeadline) -> None:
        self.deadline = deadline
        self._verdicts: dict[tuple[int, int], bool] = {}  # by the identities of the node and the value

    def fits(self, node: SchemaNode, value: Any) -> bool:
        self.deadline.check()
        if not node.is_shared:
            return next(self.obstacles(node, value), None) is None
        key = id(node), id(value)
        verdict = self._verdicts.get(key)
        if verdict is None:
            if len(self._verdicts) > _MOST_REMEMBERED:
                self._verdicts.clear()
            self._verdicts[key] = True  # a reference that leads back here, with the same value, adds nothing
            verdict = self._verdicts[key] = next(self.obstacles(node, value), None) is None
        return verdict

    def obstacles(self, node: SchemaNode, value: Any) -> Iterator[Obstacle]:
        """Found one at a time, the cheap ones first, since a verdict needs only the first."""
        if node.is_false:
            yield Obstacle("other", "no value is allowed here")
        type_name = _TYPE_NAMES.get(type(value), "string")
        if node.types is not None and type_name not in node.types and not _is_allowed_number(node, value):
            yield Obstacle("type", node)
        if node.options is not None and comparable(value, self.deadline) not in node.options:
            yield Obstacle("options", node)
        if type_name == "object":
            yield from self._in_object(node, value)
        elif type_name == "array":
            yield from self._in_array(node, value)
        else:
            if node.scalar_check and not node.scalar_check.is_valid(value):
                yield Obstacle("scalar", node)
            if node.pattern and type_name == "string" and not node.pattern.is_found_in(value, self.deadline):
                yield Obstacle("other", f'the value does not match "{node.pattern.text}"')
        if node.edges:
            yield from self._in_combination(node, value)

    def _in_object(self, node: SchemaNode, value: JsonObject) -> Iterator[Obstacle]:
        for name in node.required:
            if name not in value:
                yield Obstacle("missing", member=name)
        for present, names in node.required_with:
            self.deadline.check()
            if present in value:
                yield from (Obstacle("missing", member=name) for name in names if name not in value)
        yield from _count_obstacles(node, len(value), "Properties", "properties")
        name_schema, other_schema = node.single.get("propertyNames"), node.single.get("additionalProperties")
        for name, member in value.items():
            self.deadline.check()
            if name_schema and not self.fits(name_schema, name):
                yield Obstacle("unknown", member=name)
            declared = self._declared_for(node, name)
            for schema in declared:
                if not self.fits(schema, member):
                    yield Obstacle("member", schema, name, name in node.properties and name not in node.required)
            if other_schema and not declared:
                yield from self._in_undeclared(other_schema, name, member)

    def _declared_for(self, node: SchemaNode, name: str) -> list[SchemaNode]:
        schemas = [node.properties[name]] if name in node.properties else []
        for pattern, schema in node.pattern_properties:
            if pattern.is_found_in(name, self.deadline):
                schemas.append(schema)
        return schemas

    def _in_undeclared(self, schema: SchemaNode, name: Member, member: Any) -> Iterator[Obstacle]:
        if schema.is_false:
            yield Obstacle("unknown", member=name)
        elif not self.fits(schema, member):
            yield Obstacle("member", schema, name)

    def _in_array(self, node: SchemaNode, value: list[Any]) -> Iterator[Obstacle]:
        yield from _count_obstacles(node, len(value), "Items", "items")
        for index, item in enumerate(value):
            schema = node.first_items[index] if index < len(node.first_items) else node.other_items
            if schema is None:
                break
            if not self.fits(schema, item):
                yield Obstacle("member", schema, index)
        is_set = node.keywords.get("uniqueItems") is True
        if is_set and len({comparable(item, self.deadline) for item in value}) < len(value):
            yield Obstacle("other", "the value has non-unique elements")
        if "contains" in node.single:
            found = sum(self.fits(node.single["contains"], item) for item in value)
            if found == 0 and "minContains" not in node.counts:
                yield Obstacle("other", "the value has no item of the kind that it must contain")
            yield from _count_obstacles(node, found, "Contains", "items of the kind that it must contain")

    def _in_combination(self, node: SchemaNode, value: Any) -> Iterator[Obstacle]:
        for part in self._binding_parts(node, value):
            if not self.fits(part, value):
                yield Obstacle("part", part)
        if node.any_of and not any(self.fits(choice, value) for choice in node.any_of):
            yield Obstacle("alternatives", node.any_of)
        if node.one_of:
            fitting = sum(self.fits(choice, value) for choice in node.one_of)
            if fitting == 0:
                yield Obstacle("alternatives", node.one_of)
            elif fitting > 1:
                yield Obstacle("other", "the value fits more than one of the forms that it may have")
        if "not" in node.single and self.fits(node.single["not"], value):
            yield Obstacle("other", "the value has a form that is not allowed")
        if leftover_schema := _leftover_schema(node, value):
            evaluated = self._evaluated_members(node, value)
            for name in _members(value):
                if name not in evaluated:
                    yield from self._in_undeclared(leftover_schema, name, value[name])

    def _binding_parts(self, node: SchemaNode, value: Any) -> list[SchemaNode]:
        """The other schemas that this same value must fit."""
        parts = list(node.all_of)
        if node.schemas_with and isinstance(value, dict):
            parts += [schema for name, schema in node.schemas_with if name in value]
        if "if" in node.single:
            branch = "then" if self.fits(node.single["if"], value) else "else"
            if branch in node.single:
                parts.append(node.single[branch])
        return parts

    def _evaluated_members(self, start: SchemaNode, value: Any) -> set[Member]:
        """Those that `start` has a schema for, itself or through the other schemas that apply to the value."""
        evaluated: set[Member] = set()
        seen, waiting = {start}, [start]
        while waiting:
            node = waiting.pop()
            if node is not start and _leftover_schema(node, value):
                return set(_members(value))
            evaluated.update(name for name in _members(value) if self._has_schema_for(node, name, value[name]))
            optional = [*node.any_of, *node.one_of, *filter(None, [node.single.get("if")])]
            for part in self._binding_parts(node, value) + [each for each in optional if self.fits(each, value)]:
                self.deadline.check()
                if part not in seen:
                    seen.add(part)
                    waiting.append(part)
        return evaluated

    def _has_schema_for(self, node: SchemaNode, name: Member, member: Any) -> bool:
        self.deadline.check()
        if isinstance(name, str):
            return "additionalProperties" in node.single or bool(self._declared_for(node, name))
        if node.other_items or name < len(node.first_items):
            return True
        return node.draft >= 2020 and "contains" in node.single and self.fits(node.single["contains"], member)


def _is_allowed_number(node: SchemaNode, value: Any) -> bool:
    """An integer is also a number. Since draft 6, `1.0` is also an integer."""
    types = node.types or ()
    if type(value) is int:
        return "number" in types
    return type(value) is float and "integer" in types and node.draft > 4 and value.is_integer()


def _count_obstacles(node: SchemaNode, count: int, keyword_end: str, things: str) -> Iterator[Obstacle]:
    if not node.counts:
        return
    least, most = node.counts.get(f"min{keyword_end}", count), node.counts.get(f"max{keyword_end}", count)
    if count < least:
        yield Obstacle("other", f"the value has fewer than {least} {things}")
    if count > most:
        yield Obstacle("other", f"the value has more than {most} {things}")


def _leftover_schema(node: SchemaNode, value: Any) -> SchemaNode | None:
    if isinstance(value, dict):
        return node.single.get("unevaluatedProperties")
    if isinstance(value, list):
        return node.single.get("unevaluatedItems")
    return None


def _members(value: Any) -> Iterator[Member]:
    return iter(value) if isinstance(value, dict) else iter(range(len(value)))
