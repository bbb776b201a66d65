"""Says in words where and why a value does not fit its schema."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from doorward.gate.arguments.evaluation import Evaluation, Obstacle
from doorward.gate.arguments.nodes import SchemaNode

_LONGEST_FAULT = 300
_LONGEST_NAME = 200
_MOST_COMPARED = 50  # obstacles of one alternative


def faults(evaluation: Evaluation, node: SchemaNode, value: Any, path: str = "") -> Iterator[str]:
    """`path` is empty, or ends in a dot. Of several alternatives only the nearest is followed, so none multiply."""
    for obstacle in own_obstacles(evaluation, node, value, set()):
        if obstacle.kind == "member":
            yield from faults(evaluation, obstacle.detail, value[obstacle.member], f"{path}{_shown(obstacle.member)}.")
        else:
            yield from _in_words(obstacle, value, path)


def own_obstacles(evaluation: Evaluation, node: SchemaNode, value: Any, seen: set[SchemaNode]) -> Iterator[Obstacle]:
    """With each failing part, and the nearest of each set of alternatives, replaced by its own obstacles."""
    if node in seen:
        return
    seen.add(node)
    for obstacle in evaluation.obstacles(node, value):
        evaluation.deadline.check()
        if obstacle.kind == "part":
            yield from own_obstacles(evaluation, obstacle.detail, value, seen)
        elif obstacle.kind == "alternatives":
            yield from _nearest_alternative(evaluation, obstacle.detail, value, seen)
        else:
            yield obstacle


def _nearest_alternative(
    evaluation: Evaluation, choices: Sequence[SchemaNode], value: Any, seen: set[SchemaNode]
) -> list[Obstacle]:
    found = [list(islice(own_obstacles(evaluation, choice, value, seen), _MOST_COMPARED)) for choice in choices]
    found = [obstacles for obstacles in found if obstacles]
    if not found:
        return []
    nearest = min(found, key=_distance)
    if nearest[0].kind == "type":  # it is of the wrong type for all of them, so name every type that would do
        types = dict.fromkeys(name for obstacles in found for name in obstacles[0].detail.types)
        return [Obstacle("type", SchemaNode(types=tuple(types)))]
    return nearest


def _distance(obstacles: list[Obstacle]) -> tuple[int, ...]:
    """How unlikely it is that this alternative was meant. A member with one allowed value is usually its tag."""
    kinds = [obstacle.kind for obstacle in obstacles]
    wrong_tags = sum(each.kind == "member" and len(each.detail.options or ()) == 1 for each in obstacles)
    return kinds[0] == "type", wrong_tags, kinds.count("missing") + kinds.count("unknown"), len(kinds)


def _in_words(obstacle: Obstacle, value: Any, path: str) -> Iterator[str]:
    place = path.removesuffix(".") or "arguments"
    match obstacle.kind:
        case "missing":
            yield f"{path}{_shown(obstacle.member)} is missing"
        case "unknown":
            yield f"{path}{_shown(obstacle.member)} is not a known argument"
        case "options":
            options = islice(obstacle.detail.options.values(), _LONGEST_FAULT)
            yield f"{place} must be one of {', '.join(map(str, options))[:_LONGEST_FAULT]}"
        case "type":
            types = " or ".join(f'"{name}"' for name in obstacle.detail.types)
            yield f"{place}: the value is not of type {types}"
        case "scalar":
            for error in obstacle.detail.scalar_check.iter_errors(value):
                yield f"{place}: {error.message[:_LONGEST_FAULT]}"
        case _:
            yield f"{place}: {obstacle.detail[:_LONGEST_FAULT]}"


def _shown(name: object) -> str:
    """None of a long name is kept: a cut could leave half of a secret unrecognised."""
    text = str(name)
    return text if len(text) <= _LONGEST_NAME else "(a very long name)"
