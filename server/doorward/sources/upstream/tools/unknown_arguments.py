"""Finds unknown arguments inside nested objects.

A nested schema cannot simply be closed: it may be shared, or be one of several that describe the same object.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from doorward.api.messages import JsonObject
from doorward.gate.arguments import CpuDeadline

_CONTAINERS = frozenset({dict, list})
_COMBINERS = ("allOf", "anyOf", "oneOf")
_NOT_FOLLOWED = ("$dynamicRef", "$recursiveRef", "$id")
_OTHER_NAMES = ("unevaluatedProperties", "patternProperties", "propertyNames")


def referenced(root: JsonObject, reference: str) -> JsonObject:
    """Empty for anything but a JSON pointer to an object in `root`."""
    node: Any = root if reference == "#" or reference.startswith("#/") else {}
    for step in unquote(reference).split("/")[1:]:
        if isinstance(node, list):
            node = node[int(step)] if step.isdecimal() and int(step) < len(node) else None
        else:
            node = node.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}


def is_flat(arguments: JsonObject) -> bool:
    return _CONTAINERS.isdisjoint(map(type, arguments.values()))


def unknown_arguments(schema: JsonObject, arguments: JsonObject, deadline: CpuDeadline) -> Iterator[str]:
    """The path of each. Raises `OutOfTime`."""
    if not is_flat(arguments):
        yield from _SchemasAtPlace(schema, [schema], deadline).unknown(arguments, "")


class _SchemasAtPlace:
    """All the schemas that may describe one place in the arguments."""

    def __init__(self, root: JsonObject, nodes: list[Any], deadline: CpuDeadline) -> None:
        self._deadline = deadline
        self._root = root
        self._nodes: list[JsonObject] = []
        self._children: dict[str, _SchemasAtPlace] = {}
        seen = set()
        while nodes:
            deadline.check()
            node = nodes.pop()
            if node is False or id(node) in seen:
                continue
            seen.add(id(node))
            if not isinstance(node, dict) or (node is not root and any(key in node for key in _NOT_FOLLOWED)):
                node = {}
            self._nodes.append(node)
            nodes += [part for key in _COMBINERS for part in _keyword(node, key, list)]
            nodes += [node[key] for key in ("if", "then", "else") if key in node]
            dependents = {**_keyword(node, "dependencies", dict), **_keyword(node, "dependentSchemas", dict)}
            nodes += [{"required": each} if isinstance(each, list) else each for each in dependents.values()]
            nodes += [{"required": each} for each in _keyword(node, "dependentRequired", dict).values()]
            if "$ref" in node:
                nodes.append(referenced(root, str(node["$ref"])))

    def unknown(self, value: Any, path: str) -> Iterator[str]:
        if isinstance(value, dict) and self._objects:
            for name, item in value.items():
                self._deadline.check()
                if path and self._names and name not in self._names:
                    yield f"{path}{name}"
                elif isinstance(item, dict | list):
                    yield from self._child(name).unknown(item, f"{path}{name}.")
        elif isinstance(value, list) and self._items:
            for index, item in enumerate(value):
                self._deadline.check()
                if isinstance(item, dict | list):
                    yield from self._items.unknown(item, f"{path}{index}.")

    @cached_property
    def _objects(self) -> list[JsonObject]:
        """The schemas that apply if an object is here. Empty if one of them takes any object."""
        nodes = [node for node in self._nodes if _admits(node, "object")]
        describing_keywords = ("properties", "additionalProperties", "$ref", *_COMBINERS)
        return [] if any(_takes_anything(node, describing_keywords) for node in nodes) else nodes

    @cached_property
    def _names(self) -> set[str]:
        """The names that are known here. Empty if other names are welcome, or the schema itself refuses them."""
        is_left_open = any(node.get("properties") and "additionalProperties" not in node for node in self._objects)
        if not is_left_open or any(_schema_for_other_names(node) is not False for node in self._objects):
            return set()
        lists = [[*_keyword(node, "properties", dict), *_keyword(node, "required", list)] for node in self._objects]
        return {str(name) for names in lists for name in names}

    @cached_property
    def _items(self) -> "_SchemasAtPlace | None":
        nodes = [node for node in self._nodes if _admits(node, "array")]
        describing_keywords = ("items", "$ref", *_COMBINERS)
        if not nodes or any(
            _takes_anything(node, describing_keywords) or "prefixItems" in node or "contains" in node for node in nodes
        ):
            return None
        return _SchemasAtPlace(self._root, [node["items"] for node in nodes if "items" in node], self._deadline)

    def _child(self, name: str) -> "_SchemasAtPlace":
        if name not in self._children:
            forms = [
                _keyword(node, "properties", dict).get(name, _schema_for_other_names(node)) for node in self._objects
            ]
            forms += [True for node in self._objects if "patternProperties" in node]
            self._children[name] = _SchemasAtPlace(self._root, forms, self._deadline)
        return self._children[name]


def _keyword(node: JsonObject, key: str, kind: type) -> Any:
    """A keyword that the schema's own draft ignores may hold anything."""
    return node[key] if isinstance(node.get(key), kind) else kind()


def _admits(node: JsonObject, kind: str) -> bool:
    kinds = node.get("type", kind)
    return kind == kinds or (isinstance(kinds, list) and kind in kinds)


def _takes_anything(node: JsonObject, describing_keywords: tuple[str, ...]) -> bool:
    """Whether it takes any content. One with only `required` does not count: it just adds to the other schemas."""
    return not any(node.get(key) for key in describing_keywords) and node.keys() != {"required"}


def _schema_for_other_names(node: JsonObject) -> Any:
    """The schema for names that it does not declare. False where it is silent on them."""
    return any(node.get(key, False) is not False for key in _OTHER_NAMES) or node.get("additionalProperties", False)
