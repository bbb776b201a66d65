"""How definitions differ from those that were trusted, with a change that many tools share shown once."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from difflib import unified_diff
from typing import Any, NamedTuple

from doorward.api.messages import JsonObject, SharedChange
from doorward.words import phrase

_FEWEST_SHARING = 3


class _FieldChange(NamedTuple):
    place: str
    removed: str
    added: str


def text_difference(pinned: str, now: str) -> str:
    lines = unified_diff(pinned.split("\n"), now.split("\n"), "trusted", "now", lineterm="")
    return "\n".join(lines) or phrase("The difference is in a masked secret.")


def shared_changes(changed: Mapping[str, tuple[JsonObject, JsonObject]]) -> tuple[list[SharedChange], set[str]]:
    """Takes each tool's old and new definition. It also gives the tools that have no change but the shared ones."""
    tools_by_change: dict[_FieldChange, list[str]] = defaultdict(list)
    for tool, (old, new) in changed.items():
        for change in _field_changes(old, new):
            tools_by_change[change].append(tool)
    lines_by_tools: dict[tuple[str, ...], list[str]] = defaultdict(list)
    with_own_change: set[str] = set()
    for change, tools in tools_by_change.items():
        if len(tools) < _FEWEST_SHARING:
            with_own_change.update(tools)
            continue
        for sign, text in ("-", change.removed), ("+", change.added):
            if text:
                lines_by_tools[tuple(tools)].append(f"{sign}{change.place}: {text}")
    shared = [SharedChange(tools=list(tools), difference="\n".join(lines)) for tools, lines in lines_by_tools.items()]
    return shared, {tool for tools in lines_by_tools for tool in tools} - with_own_change


def _field_changes(old: JsonObject, new: JsonObject) -> Iterator[_FieldChange]:
    before, after = dict(_leaves(old, ())), dict(_leaves(new, ()))
    for path in before | after:
        removed, added = before.get(path, ""), after.get(path, "")
        if removed == added:
            continue
        # The same sentence at the end of many different descriptions is one change.
        if removed.startswith('"') and added.startswith(removed[:-1]):
            removed, added = "", '"…' + added[len(removed) - 1 :]
        yield _FieldChange(json.dumps("/".join(path), ensure_ascii=False)[1:-1], removed, added)


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict) and value:
        for key, member in value.items():
            yield from _leaves(member, (*path, key.replace("~", "~0").replace("/", "~1")))
    else:
        yield path, json.dumps(value, ensure_ascii=False, sort_keys=True)
