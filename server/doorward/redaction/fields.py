"""Masking a JSON value: sensitive fields and columns lose their values, and texts take their masked forms."""

import re
from collections.abc import Sequence
from itertools import islice, repeat
from typing import Any

import re2

from doorward.redaction.detectors.literals import is_long_and_random, is_secret_string
from doorward.redaction.detectors.names import (
    DESCRIBING_FIELDS,
    LABEL_FIELDS,
    VALUE_FIELDS,
    is_sensitive,
    may_be_sensitive,
)
from doorward.redaction.detectors.pairs import ENDING
from doorward.redaction.detectors.tables import SecretColumn, secret_columns
from doorward.redaction.limits import CONTAINERS, SEQUENCES
from doorward.redaction.marks import REDACTED, SECRETS_ONLY, DetectionKind, MaskedValue, RedactionStyle
from doorward.redaction.phrases import masked_phrase
from doorward.redaction.scanner import Scanner, well_formed
from doorward.words import Phrase

_ID_KEY = re.compile(r"(?:^|_)(?:ids?|uin|qq|flag|seq|time)$|[a-z]Id$")
_OPAQUE = re.compile(r"[\w.+/-]+=*", re.ASCII)
_CURSOR_KEY = re.compile(r"(?i)(?:next_?)?(?:cursor|page_?token)")
_MAY_HOLD_TEXT = (*CONTAINERS, Phrase)
_LONGEST_KEY = 64  # a key is read again for each item of its list

_HEADER_FIELDS = ("columns", "headers", "header", "fields", "column_names", "columnNames")
_ROW_FIELDS = frozenset({"rows", "data", "values", "records", "results", "result"})
_MOST_COLUMNS = 512
_SECRET_DATA_FIELDS = ("data", "stringData")  # of a Kubernetes Secret
_ENDS_AS_A_NAME = re2.compile(rf"(?m){ENDING}$".encode())

_MOST_ORDINARY_KEYS = 4096
_ordinary_keys: set[str] = set()  # those met lately that say nothing of a secret


def may_hide_fields(keys: set[str], texts: set[str]) -> bool:
    """Whether a value with these keys and texts needs a `FieldMasker` even when no text changes."""
    if not keys <= _ordinary_keys and not _are_ordinary(keys):
        return True
    if "Secret" in texts or any(map(str.startswith, texts, repeat("--"))):  # a flag in a list of arguments
        return True
    return not keys.isdisjoint(_ROW_FIELDS) and bool(_ENDS_AS_A_NAME.search("\n".join(texts).encode(errors="replace")))


def _are_ordinary(keys: set[str]) -> bool:
    if any(map(_may_name_a_secret, keys)) or not keys.isdisjoint(VALUE_FIELDS):
        return False
    if len(_ordinary_keys) > _MOST_ORDINARY_KEYS:
        _ordinary_keys.clear()
    _ordinary_keys.update([key for key in islice(keys, _MOST_ORDINARY_KEYS) if len(key) <= _LONGEST_KEY])
    return True


def depends_on_another_field(key: str, fields: dict[str, Any]) -> bool:
    """Whether something beside `key` shows that it holds secrets."""
    if key in VALUE_FIELDS:
        return bool(_label(fields))
    return _is_secret_data(key, fields) or (key in _ROW_FIELDS and bool(_header_columns(fields)))


class FieldMasker:
    """Makes the masked copy of one value. `changes` has the masked form of each text that needs one."""

    def __init__(self, changes: dict[str, str], keys: set[str], style: RedactionStyle, scanner: Scanner) -> None:
        self.masked = False
        self.changes = changes
        self._style = style
        self._scanner = scanner
        self._goes_by_names = not style.definition
        self._keys_to_judge: set[str] = set()
        if self._goes_by_names:
            self._keys_to_judge = {*filter(_may_name_a_secret, keys), *VALUE_FIELDS, *_ROW_FIELDS, *_SECRET_DATA_FIELDS}

    def rewrite(self, value: Any, parent: str = "") -> Any:
        if isinstance(value, str):
            return self._text(value, parent)
        if isinstance(value, dict):
            return self._object(value)
        if isinstance(value, SEQUENCES):
            return self._list(value, parent)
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
        is_cursor = _CURSOR_KEY.fullmatch(key) and _OPAQUE.fullmatch(text)
        is_id = text.isdigit() and _ID_KEY.search(key)  # a bot's token may be a QQ number, which gives nothing away
        return bool(is_cursor or is_id) and not self._scanner.holds_own_secret([text])

    def _list(self, items: Sequence[Any], parent: str) -> list[Any]:
        rewritten = []
        previous = None
        for item in items:
            if self._goes_by_names and isinstance(previous, str) and _is_secret_flag(previous, item):
                rewritten.append(self._named(previous, item))
            else:
                rewritten.append(self.rewrite(item, parent))
            previous = item
        return rewritten

    def _object(self, fields: dict[str, Any]) -> dict[str, Any]:
        rewritten: dict[str, Any] = {}
        changes = self.changes
        for key, value in fields.items():
            if key in self._keys_to_judge:
                value = self._field(key, fields)
            elif isinstance(value, _MAY_HOLD_TEXT) or (isinstance(value, str) and value in changes):
                value = self.rewrite(value, key[-_LONGEST_KEY:])
            if key in changes:
                key = self.rewrite(key)
                if key in rewritten or key in fields:  # two keys were masked alike
                    key = f"{key} ({len(rewritten) + 1})"
            rewritten[key] = value
        return rewritten

    def _field(self, key: str, fields: dict[str, Any]) -> Any:
        value = fields[key]
        if is_sensitive(key):
            return self._named(key, value)
        if key in VALUE_FIELDS and _label(fields):
            return self._named(_label(fields), value)
        if _is_secret_data(key, fields):
            return {self.rewrite(name): self._named("", item) for name, item in value.items()}
        if key in _ROW_FIELDS and isinstance(value, SEQUENCES) and value:
            header = _header_columns(fields)
            if header:
                return [self._row(row, header) for row in value]
            first_row = _columns_of(value[0])
            if first_row:
                return [self.rewrite(value[0]), *(self._row(row, first_row) for row in value[1:])]
        if isinstance(value, str) and may_be_sensitive(key) and is_long_and_random(_judged_part(value)):
            return self._hide(value)
        return self.rewrite(value, key[-_LONGEST_KEY:])

    def _row(self, row: Any, columns: list[SecretColumn]) -> Any:
        if not isinstance(row, SEQUENCES):
            return self.rewrite(row)
        secret_positions = {
            column.position
            for column in columns[: len(row)]
            if column.position < len(row)
            and isinstance(row[column.position], str | int)
            and column.is_secret(_judged_part(str(row[column.position])))
        }
        return [self._hide(cell) if at in secret_positions else self.rewrite(cell) for at, cell in enumerate(row)]

    def _named(self, name: str, value: Any) -> Any:
        """The value of a sensitive name."""
        if isinstance(value, str):
            is_secret = bool(value) and is_secret_string(_judged_part(name), _judged_part(value))
        elif isinstance(value, dict):
            is_description = not value.keys().isdisjoint(DESCRIBING_FIELDS)
            is_secret = bool(value) and (not is_description or bool(value.get("value") or value.get("default")))
        elif isinstance(value, SEQUENCES):
            is_secret = bool(value)
        else:
            is_count = name.lower() == "pass"  # of passed tests
            is_secret = value is not None and not isinstance(value, bool) and not is_count
        return self._hide(value) if is_secret else self.rewrite(value)

    def _hide(self, value: Any) -> Any:
        if isinstance(value, str) and self._scanner.is_excepted(value.encode(errors="replace")):
            return self.rewrite(value)  # which still masks Doorward's own secrets
        self.masked = True
        if not self._style.mark:
            return REDACTED
        kind = DetectionKind.SECRET
        if isinstance(value, str) and value in self.changes:
            kinds = {found.kind for found in self._scanner.find(value, SECRETS_ONLY)}
            kind = DetectionKind.KEY if DetectionKind.KEY in kinds else kind
        return self._style.mark(MaskedValue(kind, value))


def _judged_part(text: str) -> bytes:
    return text[:256].encode(errors="replace")


def _may_name_a_secret(key: str) -> bool:
    return is_sensitive(key) or may_be_sensitive(key)


def _label(fields: dict[str, Any]) -> str:
    """The sensitive name in an entry such as {"name": "API_KEY", "value": "abc"}, if it has one."""
    names = (fields.get(label) for label in LABEL_FIELDS)
    return next((name for name in names if isinstance(name, str) and is_sensitive(name)), "")


def _is_secret_data(key: str, fields: dict[str, Any]) -> bool:
    return key in _SECRET_DATA_FIELDS and fields.get("kind") == "Secret" and isinstance(fields[key], dict)


def _header_columns(fields: dict[str, Any]) -> list[SecretColumn]:
    return next(filter(None, (_columns_of(fields.get(key)) for key in _HEADER_FIELDS)), [])


def _columns_of(header: Any) -> list[SecretColumn]:
    if not isinstance(header, SEQUENCES):
        return []
    names = [column.get("name") if isinstance(column, dict) else column for column in header[:_MOST_COLUMNS]]
    return secret_columns(names) if all(isinstance(name, str) for name in names) else []  # type: ignore[arg-type]


def _is_secret_flag(flag: str, item: Any) -> bool:
    """As in the argument list ["--token", "abc"]."""
    is_flag = flag.startswith("--") and "=" not in flag and is_sensitive(flag)
    return is_flag and isinstance(item, str) and not item.startswith("--")
