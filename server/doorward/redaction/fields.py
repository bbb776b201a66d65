"""Rewriting a JSON value: sensitive fields lose their values, and texts take their masked forms."""

import re
from typing import Any

from doorward.redaction.marks import REDACTED
from doorward.redaction.names import is_sensitive
from doorward.redaction.pairs import is_placeholder
from doorward.redaction.rules import Style
from doorward.redaction.scanner import well_formed
from doorward.redaction.survey import SEQUENCES

_ID_KEY = re.compile(r"(?:^|_)(?:ids?|uin|qq|flag|cursor|seq|time)$|[a-z]Id$")


class Rewriter:
    def __init__(self, changes: dict[str, str], sensitive_keys: set[str], style: Style) -> None:
        self.masked = False
        self._changes = changes
        self._sensitive_keys = sensitive_keys
        self._style = style

    def rewrite(self, value: Any, parent: str = "") -> Any:
        if isinstance(value, str):
            # A bot's token may be a QQ number. As an id, those digits give nothing away.
            if value not in self._changes or (value.isdigit() and len(value) < 12 and _ID_KEY.search(parent)):
                return value
            changed = self._changes[value]
            self.masked = self.masked or changed != well_formed(value)
            return changed
        if isinstance(value, dict):
            return self._object(value, parent)
        if isinstance(value, SEQUENCES):
            return [
                self._hide(item) if _is_secret_flag(flag, item) else self.rewrite(item, parent)
                for flag, item in zip((None, *value), value, strict=False)
            ]
        return value

    def _object(self, fields: dict[str, Any], parent: str) -> dict[str, Any]:
        rewritten: dict[str, Any] = {}
        for key, value in fields.items():
            if key in self._sensitive_keys and not _describes(key, value, parent):
                value = self._hide(value)
            elif (
                key == "value" and isinstance(name := fields.get("name", fields.get("key")), str) and is_sensitive(name)
            ):
                value = self._hide(value)  # headers and environments, as lists of names and values
            else:
                value = self.rewrite(value, key)
            if key in self._changes:
                key = self.rewrite(key)
                if key in rewritten or key in fields:
                    key = f"{key} ({len(rewritten) + 1})"
            rewritten[key] = value
        return rewritten

    def _hide(self, value: Any) -> Any:
        if value is None or isinstance(value, bool) or value in ("", REDACTED, [], {}):
            return value
        if self._style.code and isinstance(value, str) and is_placeholder(value.encode(errors="replace")):
            return self.rewrite(value)
        self.masked = True
        return REDACTED


def _describes(key: str, value: Any, parent: str) -> bool:
    """The schema of a secret, or a count of passed tests."""
    return (parent == "properties" and isinstance(value, dict) and "type" in value) or (
        key == "pass" and isinstance(value, int)
    )


def _is_secret_flag(flag: Any, item: Any) -> bool:
    """As in the argument list ["--token", "abc"]."""
    return (
        isinstance(flag, str)
        and flag.startswith("--")
        and "=" not in flag
        and is_sensitive(flag)
        and isinstance(item, str)
        and not item.startswith("--")
    )
