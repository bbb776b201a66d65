"""Gives one call's result its marks."""

import hashlib
import json
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from doorward.api.messages import JsonObject
from doorward.redaction import Cleaned, MaskedValue, RedactionStyle, Redactor
from doorward.redaction.limits import all_texts
from doorward.redaction.marks import TAG_BYTES, TAGGED_MARK, tagged_mark
from doorward.sources.upstream.marks.lines import SecretLines
from doorward.sources.upstream.marks.memory import MOST_SECRETS_OF_A_FILE, MarkMemory, Meaning

# With a key, a tag confirms no guess. Each start has a new one, so a tag from before means nothing.
_KEYED = hashlib.blake2s(key=secrets.token_bytes(32))
_SHORTEST_UNUSUAL = 8
_LINE_OF_DATA = re.compile(r"(?m)^[ \t]*+([\w+/=-]{16,}+)\r?$")


def keyed_digest(text: str) -> str:
    digest = _KEYED.copy()
    digest.update(text.encode(errors="surrogatepass"))
    return digest.hexdigest()


@dataclass(slots=True)
class ResultMasker:
    redactor: Redactor
    memory: MarkMemory
    client: str
    style: RedactionStyle
    file: str | None  # the call's single target
    known: tuple[str, ...]  # masked wherever they stand, whatever their names
    lines: SecretLines | None
    is_typed: Callable[[str], bool]  # whether the client has itself put a text in this call
    meanings: dict[str, Meaning] = field(default_factory=dict)  # of the marks that may be handed back
    has_secrets: bool = False

    def clean(self, result: JsonObject) -> Cleaned:
        cleaned = self._clean_once(result)
        if self.has_secrets and self.file is not None and self._learn_secrets(self.file, cleaned):
            cleaned = self._clean_once(result)
        if self.meanings:
            self.memory.add_marks(self.client, self.meanings)
        return cleaned

    def masked_texts(self) -> dict[str, bool]:
        """Each, and whether it is a secret."""
        values = (meaning.masked for meaning in self.meanings.values())
        return {masked.value: masked.kind.is_secret for masked in values if isinstance(masked.value, str)}

    def _clean_once(self, result: JsonObject) -> Cleaned:
        known = self.known + _lines_of(self.known) if self.known else ()
        find_more = self.lines.find if self.lines else None
        style = self.style._replace(mark=self._mark, known=known, find_more=find_more)
        return self.redactor.clean_result(result, style)

    def _mark(self, masked: MaskedValue) -> str:
        file = None
        if masked.kind.is_secret:
            self.has_secrets = True
            file = self.file
            if file is None:
                # A guess may stand beside the real value, so no two of these tags are alike.
                return tagged_mark(masked.kind, secrets.token_hex(TAG_BYTES))
        digest = keyed_digest(f"{self.client!r} {file!r} {masked.value!r} {masked.quote}")
        mark = tagged_mark(masked.kind, digest[: 2 * TAG_BYTES])
        self.meanings[mark] = Meaning(masked, file)
        return mark

    def _learn_secrets(self, file: str, cleaned: Cleaned) -> bool:
        """Says whether one of them also stands in the result without a name, and so has yet to be masked there."""
        known = set(self.known)
        room = max(MOST_SECRETS_OF_A_FILE - len(known), 0)
        found = [value for value, is_secret in self.masked_texts().items() if is_secret]
        new = list(islice((value for value in found if value not in known), room))
        if new:
            shown = TAGGED_MARK.sub("\0", "\0".join(set(all_texts(cleaned.value))))
            unmasked = {value for value in new if value in shown}
            # Masking the "postgres" of `image: postgres` would give away that it is the password.
            words = {value for value in unmasked if _may_be_a_word(value) or self.is_typed(value)}
            new = [value for value in new if value not in words]
            self.known += tuple(new)
            self.memory.add_secrets(file, new)
            return unmasked != words
        self.memory.add_secrets(file, ())  # so that a file in use is the last to be forgotten
        return False


def with_escaped_forms(values: tuple[str, ...]) -> tuple[str, ...]:
    """A server may repeat an argument inside JSON text."""
    escaped = (json.dumps(value, ensure_ascii=False)[1:-1] for value in values)
    return tuple(dict.fromkeys((*values, *escaped)))


def _lines_of(values: tuple[str, ...]) -> tuple[str, ...]:
    """A read of a part, or the context of a diff, may give some lines of a key without its name or its first line."""
    blocks = (value.replace("\0", "") for value in values if "\n" in value)  # the zeros of UTF-16
    lines = (line[1] for block in blocks for line in _LINE_OF_DATA.finditer(block))
    return tuple(islice(lines, MOST_SECRETS_OF_A_FILE))


def _may_be_a_word(value: str) -> bool:
    return len(value) < _SHORTEST_UNUSUAL or (value.isalpha() and len(value) < 2 * _SHORTEST_UNUSUAL)
