"""A form's fields made from a tool's schema, and the arguments read back from them."""

import json
from contextlib import suppress
from typing import Any

from doorward.api.messages import JsonObject
from doorward_tui.console.toolkit.fields import ChoiceField, FormField, TextField
from doorward_tui.text.wording import as_json

_UNSET = "unset"
_MOST_CHOICES = 12


class ArgumentField:
    def __init__(self, name: str, schema: Any, is_required: bool, given: JsonObject) -> None:
        schema = schema if isinstance(schema, dict) else {}
        self.name = name
        self._types = _types_of(schema)
        self._choices = schema.get("enum") or ([True, False] if self._types == {"boolean"} else [])
        self._given = given
        label, hint = f"{name}{' *' * is_required}", str(schema.get("description", ""))
        self._start = _as_text(given[name]) if name in given else ""
        texts = [_as_text(choice) for choice in self._choices]
        self.field: TextField | ChoiceField
        if 0 < len(texts) <= _MOST_CHOICES and self._start in ["", *texts]:
            # No choice is made for the operator, not even a required one.
            self.field = ChoiceField(label, [_UNSET, *texts], self._start or _UNSET, hint=hint)
        else:
            example = " or ".join(sorted(self._types)) + (
                f"; default {_as_text(schema['default'])}" if "default" in schema else ""
            )
            self.field = TextField(
                label, self._start, hint=hint, example=example, required=is_required and name not in given
            )

    def read(self) -> JsonObject:
        """Empty if it was left out."""
        if isinstance(self.field, ChoiceField):
            return {self.name: self._choices[self.field.at - 1]} if self.field.at else {}
        text = self.field.editor.text
        if text == self._start:
            return {self.name: self._given[self.name]} if self.name in self._given else {}
        if not text:
            return {}
        if self._types and "string" not in self._types:
            return {self.name: self.field.json()}
        with suppress(ValueError, RecursionError):
            value = json.loads(text, parse_constant=str)
            shape = "array" if isinstance(value, list) else "object" if isinstance(value, dict) else None
            if not self._types or shape in self._types:
                return {self.name: value}
        return {self.name: text}


class ArgumentFields:
    def __init__(self, schema: JsonObject, given: JsonObject) -> None:
        # The workbench sees a challenge through by itself.
        known = {key: value for key, value in schema.get("properties", {}).items() if key != "confirm_token"}
        required = schema.get("required", ())
        names = sorted({**known, **given}, key=lambda name: name not in required)
        self._arguments = [ArgumentField(name, known.get(name), name in required, given) for name in names]
        self.fields: list[FormField] = [argument.field for argument in self._arguments]

    def read(self) -> JsonObject:
        return {name: value for argument in self._arguments for name, value in argument.read().items()}


def _types_of(schema: Any) -> set[str]:
    if not isinstance(schema, dict):
        return set()
    own = schema.get("type", [])
    others = [_types_of(each) for key in ("anyOf", "oneOf") for each in schema.get(key, ())]
    return set([own] if isinstance(own, str) else own).union(*others) - {"null"}


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else as_json(value)
