"""One schema, ready to judge calls."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

import jsonschema_rs
from pydantic_core import to_json

from doorward.api.messages import JsonObject
from doorward.errors import InvalidArguments
from doorward.gate.arguments.deadline import CpuDeadline, OutOfTime
from doorward.gate.arguments.evaluation import Evaluation
from doorward.gate.arguments.faults import faults
from doorward.gate.arguments.nodes import SchemaNode, read_schema, refuse_to_fetch
from doorward.gate.arguments.slips import SlipReader
from doorward.redaction.limits import survey

_MOST_FAULTS = 20
_READ_SECONDS = 1.0
_CHECK_SECONDS = 0.025
_SLIP_SECONDS = 0.01

# What `jsonschema_rs` may be given. Its work is at most the schema's unrolled size times the arguments' size.
_MOST_NATIVE_WORK = 200_000
_MOST_NATIVE_SCHEMA_VALUES = 300
_MOST_NATIVE_NODES = 300
# For these that bound does not hold.
_COSTLY_KEYWORDS = frozenset(
    {"pattern", "patternProperties", "uniqueItems", "multipleOf"}
    | {"unevaluatedProperties", "unevaluatedItems", "$dynamicRef", "$recursiveRef"}
)


class ArgumentCheck:
    """Build once for each schema. Raises `ValueError` for a schema that cannot be used."""

    def __init__(self, schema: JsonObject) -> None:
        self._schema = schema
        self._graph: SchemaNode | None = None
        self._native: jsonschema_rs.Validator | None = None
        self._most_native_bytes = 0
        size = _unrolled_size(self._root())
        if size and survey(schema, _MOST_NATIVE_SCHEMA_VALUES)[2]:
            with suppress(ValueError):  # it also objects to faults in parts that no call can reach
                self._native = jsonschema_rs.validator_for(schema, retriever=refuse_to_fetch, validate_formats=False)
                self._most_native_bytes = _MOST_NATIVE_WORK // size
                # The graph is seldom needed now, and quick to read again. Thousands would slow garbage collection.
                self._graph = None

    def _root(self) -> SchemaNode:
        if self._graph is not None:
            return self._graph
        try:
            self._graph = read_schema(self._schema, CpuDeadline(_READ_SECONDS))
        except OutOfTime:
            raise ValueError("it takes too long to read") from None
        return self._graph

    def __call__(
        self, arguments: JsonObject, other_faults: Sequence[str] = (), deadline: CpuDeadline | None = None
    ) -> None:
        """Raises `InvalidArguments`, of which `OutOfTime` is one.

        `other_faults` are those that no schema can find, so that one message names them all.
        """
        if not other_faults and self.passes_at_once(arguments):
            return
        evaluation = Evaluation(deadline or CpuDeadline(_CHECK_SECONDS))
        try:
            if not other_faults and evaluation.fits(self._root(), arguments):
                return
            found = [*islice(faults(evaluation, self._root(), arguments), _MOST_FAULTS), *other_faults]
        except RecursionError:
            raise OutOfTime from None
        named = "; ".join(dict.fromkeys(found)) or "they do not fit the tool's schema"
        raise InvalidArguments(f"Invalid arguments: {named}. Correct them and retry.")

    def as_meant(self, arguments: JsonObject) -> JsonObject:
        """With their slips read as meant, as far as that is quick. They have still to be checked."""
        if self.passes_at_once(arguments):
            return arguments
        try:
            root = self._root()
            meant: JsonObject = SlipReader(Evaluation(CpuDeadline(_SLIP_SECONDS))).as_meant(root, arguments)
        except RecursionError:
            return arguments
        return meant

    def passes_at_once(self, arguments: JsonObject) -> bool:
        """True for the usual call, which is small and valid under a simple schema. False decides nothing."""
        if self._native is None or len(to_json(arguments)) > self._most_native_bytes:
            return False
        return self._native.is_valid(arguments)


def _unrolled_size(root: SchemaNode) -> int | None:
    """Its size with every reference written out. None if it is recursive or large, or has a costly keyword."""
    size, waiting = 0, [root]
    for _ in range(_MOST_NATIVE_NODES):
        node = waiting.pop()
        if not _COSTLY_KEYWORDS.isdisjoint(node.keywords):
            return None
        size += 1 + len(node.options or ()) + len(node.required)
        waiting += node.edges
        if not waiting:
            return size
    return None
