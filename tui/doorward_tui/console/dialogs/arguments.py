"""A form's fields made from a tool's schema, and the arguments read back from them."""

import json
from contextlib import suppress
from typing import Any

from doorward.api.messages import JsonObject
from doorward.words import _
from doorward_tui.console.toolkit.fields import ChoiceField, FormField, TextField
from doorward_tui.text.wording import as_json

_MOST_CHOICES = 12


class ArgumentField:
    def __init__(self, name: str, schema: Any, is_required: bool, given: JsonObject) -> None:
        schema = schema if isinstance(schema, dict) else {}
        self.name = name
        self._types = _types_of(schema)
        self._choices = schema.get("enum") or ([True, False] if self._types == {"boolean"} else [])
        self._given = given
        label = f"{name}{' *' * is_required}"
        hint = str(schema.get("description", ""))
        self._start = _as_text(given[name]) if name in given else ""
        texts = [_as_text(choice) for choice in self._choices]
        self.field: TextField | ChoiceField
        if 0 < len(texts) <= _MOST_CHOICES and self._start in ["", *texts]:
            # No choice is made for the operator, not even a required one.
            self.field = ChoiceField(label, [_("unset"), *texts], hint=hint)
            if self._start:
                self.field.pick(texts.index(self._start) + 1)
        else:
            example = _(" or ").join(sorted(self._types))
            if "default" in schema:
                example = _("{types}; default {value}").format(types=example, value=_as_text(schema["default"]))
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
        # Text would do, so it is read as JSON only if that gives a list or an object that the schema also takes.
        with suppress(ValueError, RecursionError):
            value = json.loads(text, parse_constant=str)
            is_array = isinstance(value, list) and "array" in self._types
            is_object = isinstance(value, dict) and "object" in self._types
            if is_array or is_object or not self._types:
                return {self.name: value}
        return {self.name: text}


class ArgumentFields:
    def __init__(self, schema: JsonObject, given: JsonObject) -> None:
        # The workbench shows the card and approves it, so the operator needs no confirm_token.
        known = {key: value for key, value in schema.get("properties", {}).items() if key != "confirm_token"}
        required = set(schema.get("required", ()))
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
