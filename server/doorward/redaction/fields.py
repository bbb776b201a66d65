"""Rewriting a JSON value: sensitive fields lose their values, and texts take their masked forms."""

import re
from collections.abc import Callable
from typing import Any

from doorward.redaction.detectors.literals import UNSET, is_placeholder
from doorward.redaction.detectors.names import LABEL_FIELDS, VALUE_FIELDS, is_sensitive
from doorward.redaction.limits import CONTAINERS, SEQUENCES
from doorward.redaction.marks import REDACTED, DetectionKind, MaskedValue, RedactionStyle
from doorward.redaction.phrases import masked_phrase
from doorward.redaction.scanner import well_formed
from doorward.words import Phrase

_ID_KEY = re.compile(r"(?:^|_)(?:ids?|uin|qq|flag|seq|time)$|[a-z]Id$")
_OPAQUE = re.compile(r"[\w.+/-]+=*", re.ASCII)
_CURSOR_KEY = re.compile(r"(?i)(?:next_?)?(?:cursor|page_?token)")
_MAY_HOLD_TEXT = (*CONTAINERS, Phrase)
_LONGEST_KEY = 64  # a key is read again for each item of its list


class FieldMasker:
    """Makes the masked copy of one value. `changes` has the masked form of each text that needs one."""

    def __init__(
        self,
        changes: dict[str, str],
        sensitive_keys: set[str],
        style: RedactionStyle,
        is_own_secret: Callable[[str], bool],
    ) -> None:
        self.masked = False
        self.changes = changes
        self._sensitive_keys = sensitive_keys
        self._style = style
        self._by_name = not style.definition
        self._is_own_secret = is_own_secret

    def rewrite(self, value: Any, parent: str = "") -> Any:
        if isinstance(value, str):
            return self._text(value, parent)
        if isinstance(value, dict):
            return self._object(value, parent)
        if isinstance(value, SEQUENCES):
            return [
                self._hide(item) if self._by_name and _is_secret_flag(flag, item) else self.rewrite(item, parent)
                for flag, item in zip((None, *value), value, strict=False)
            ]
        return value

    def _text(self, text: str, key: str) -> str:
        if isinstance(text, Phrase):
            changed = masked_phrase(text, self.changes)
        elif text in self.changes and not self._must_survive(key, text):
            changed = self.changes[text]
        else:
            return text
        self.masked = self.masked or changed != well_formed(text)
        return changed

    def _must_survive(self, key: str, text: str) -> bool:
        """Ids and cursors have to be handed back, even when they look like a secret."""
        if text.isdigit():  # a bot's token may be a QQ number; as an id, those digits give nothing away
            return bool(_ID_KEY.search(key) or _CURSOR_KEY.fullmatch(key)) and not self._is_own_secret(text)
        return bool(_CURSOR_KEY.fullmatch(key) and _OPAQUE.fullmatch(text)) and not self._is_own_secret(text)

    def _object(self, fields: dict[str, Any], parent: str) -> dict[str, Any]:
        rewritten: dict[str, Any] = {}
        changes = self.changes
        for key, value in fields.items():
            if self._by_name and (
                (key in self._sensitive_keys and not _describes(key, value, parent))
                or (key in VALUE_FIELDS and labels_a_secret(fields))
            ):
                value = self._hide(value)
            elif isinstance(value, _MAY_HOLD_TEXT) or (isinstance(value, str) and value in changes):
                value = self.rewrite(value, key[-_LONGEST_KEY:])
            if key in changes:
                key = self.rewrite(key)
                if key in rewritten or key in fields:  # two keys were masked alike
                    key = f"{key} ({len(rewritten) + 1})"
            rewritten[key] = value
        return rewritten

    def _hide(self, value: Any) -> Any:
        if value is None or isinstance(value, bool) or value in ("", UNSET, REDACTED, [], {}):
            return value
        if self._style.code and isinstance(value, str) and is_placeholder(value.encode(errors="replace")):
            return self.rewrite(value)
        self.masked = True
        if self._style.mark:
            return self._style.mark(MaskedValue(DetectionKind.SECRET, value))
        return REDACTED


def labels_a_secret(fields: dict[str, Any]) -> bool:
    """As in a list of headers or variables: {"name": "API_KEY", "value": "abc"}."""
    return any(isinstance(name := fields.get(label), str) and is_sensitive(name) for label in LABEL_FIELDS)


def _describes(key: str, value: Any, parent: str) -> bool:
    """The schema of a secret, or a count of passed tests."""
    return (parent == "properties" and isinstance(value, dict) and "type" in value) or (
        key.lower() == "pass" and isinstance(value, int)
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
