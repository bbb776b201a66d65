"""Checks arguments against a JSON Schema and names each fault in words that a model can act on."""

from collections.abc import Sequence
from itertools import islice
from typing import NoReturn

import jsonschema_rs

from doorward.api.messages import JsonObject
from doorward.errors import InvalidArguments

_MOST_FAULTS = 20
_LONGEST_FAULT = 300


def _refuse_to_fetch(uri: str) -> NoReturn:
    raise ValueError(f"the schema refers to {uri}, and remote references are never fetched")


class ArgumentCheck:
    """Build once for each schema. Raises `ValueError` for a schema that cannot be used."""

    def __init__(self, schema: JsonObject) -> None:
        # Masked, because a fault is cut to length, and a cut could leave half of a secret unrecognised.
        self._validator = jsonschema_rs.validator_for(schema, retriever=_refuse_to_fetch, mask="the value")

    def __call__(self, arguments: JsonObject, other_faults: Sequence[str] = ()) -> None:
        """`other_faults` are those that no schema can find, so that one message names them all."""
        if other_faults or not self._validator.is_valid(arguments):
            faults = [*map(_name_fault, islice(self._validator.iter_errors(arguments), _MOST_FAULTS)), *other_faults]
            raise InvalidArguments(f"Invalid arguments: {'; '.join(dict.fromkeys(faults))}. Correct them and retry.")


def _name_fault(error: jsonschema_rs.ValidationError) -> str:
    path = "".join(f"{part}." for part in error.instance_path)
    kinds = jsonschema_rs.ValidationErrorKind
    if isinstance(error.kind, kinds.Required):
        return f"{path}{error.kind.property} is missing"
    if isinstance(error.kind, kinds.AdditionalProperties | kinds.UnevaluatedProperties):
        names = islice(error.kind.unexpected, _MOST_FAULTS)
        return "; ".join(f"{path}{name} is not a known argument" for name in names)
    if isinstance(error.kind, kinds.Enum):
        return f"{path[:-1]} must be one of {', '.join(map(str, error.kind.options))[:_LONGEST_FAULT]}"
    return f"{path[:-1] or 'arguments'}: {error.message[:_LONGEST_FAULT]}"
