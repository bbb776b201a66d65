"""An upstream call as the operator sees it: every argument whole, and an edit as a diff."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from doorward.api.messages import CardField, JsonObject

_OLD = re.compile(r"old(_?(?:text|str|string|content))\Z", re.IGNORECASE)
_PATCHES = ("diff", "patch")
_MOST_LINE_PAIRS = 250_000  # matching takes quadratic time, so a larger edit shows as all out and all in


def argument_fields(arguments: JsonObject, prefix: str = "") -> Iterator[CardField]:
    edit = _edit_keys(arguments)
    for key, value in arguments.items():
        label = prefix + key
        if edit and key in edit:
            if key == edit[0]:
                yield {"label": f"{label} → {edit[1]}", "text": _diff(value, arguments[edit[1]]), "form": "diff"}
        elif not prefix and isinstance(value, list) and value and all(map(_edit_keys, value)):
            for index, item in enumerate(value):
                yield from argument_fields(item, f"{label}[{index}].")
        elif isinstance(value, str) and value:
            yield {"label": label, "text": value, "form": "diff" if key in _PATCHES else "text"}
        else:
            yield {"label": label, "text": json.dumps(value, indent=2, ensure_ascii=False), "form": "json"}


def _edit_keys(fields: Any) -> tuple[str, str] | None:
    """Such as `oldText` and `newText`."""
    for key in fields if isinstance(fields, dict) else ():
        if (old := _OLD.match(key)) and isinstance(fields[key], str) and isinstance(fields.get(f"new{old[1]}"), str):
            return key, f"new{old[1]}"
    return None


def _diff(old: str, new: str) -> str:
    """With every line of both, since the card must hold all that is sent."""
    before, after = (text.split("\n") if text else [] for text in (old, new))
    is_small = len(before) * len(after) <= _MOST_LINE_PAIRS
    steps = SequenceMatcher(None, before, after).get_opcodes() if is_small else [("", 0, len(before), 0, len(after))]
    lines = []
    for step, start, end, new_start, new_end in steps:
        if step == "equal":
            lines += [f" {line}" for line in before[start:end]]
        else:
            lines += [*(f"-{line}" for line in before[start:end]), *(f"+{line}" for line in after[new_start:new_end])]
    return "\n".join(lines)
