"""Tells whether a file is still as its client read it, by repeating that read before a delayed write.

The facts are stored with the queued call. So they hold the read and two digests, from which no secret can be guessed:
one under a key that is never stored, and one of the text without its secrets, which still serves after a restart.
The second cannot show that a secret's value changed, so a write that would replace one is then warned of.
"""

import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from doorward.api.messages import JsonObject
from doorward.redaction import SECRETS_ONLY
from doorward.redaction.limits import is_within
from doorward.sources.upstream.marks.call import MarkedCall, text_of
from doorward.sources.upstream.marks.masking import keyed_digest
from doorward.sources.upstream.marks.memory import MOST_SECRETS_OF_A_FILE
from doorward.words import phrase

_LARGEST_ARGUMENTS = 64, 4096  # in values and characters
_THIS_START = keyed_digest("")

# Sends a read for the gate itself, and gives it with its unmasked result.
Reader = Callable[[str, JsonObject], Awaitable[tuple[MarkedCall, JsonObject]]]


@dataclass
class Rereader:
    write: MarkedCall
    read: Reader

    async def note_facts(self) -> JsonObject | None:
        last_read = self.write.review.last_read if self.write.review else None
        if last_read is None or not last_read.arguments or not is_within(last_read.arguments, *_LARGEST_ARGUMENTS):
            return None
        redactor = self.write.redactor
        if redactor.clean(last_read.arguments, style=SECRETS_ONLY).masked:
            return None
        text = last_read.text
        if text is None and last_read.is_own_write:
            _, result = await self.read(last_read.tool, last_read.arguments)
            text = text_unless_failed(result)
        if text is None:
            return None
        digests = await redactor.run(self.write.client, text, partial(self._digests, text))
        return {"tool": last_read.tool, "arguments": last_read.arguments, "start": _THIS_START, **digests}

    async def changes_since(self, facts: JsonObject) -> list[str]:
        read, result = await self.read(facts["tool"], facts["arguments"])
        run, client = self.write.redactor.run, self.write.client
        if not await run(client, result, partial(self._is_unchanged, facts, read, result)):
            return [phrase("The file is no longer as the client read it.")]
        if facts["start"] != _THIS_START and await run(client, result, partial(self._replaces_secrets, facts, result)):
            return [phrase("Doorward could not check whether anything has changed since it was asked for.")]
        return []

    def _replaces_secrets(self, facts: JsonObject, result: JsonObject) -> bool:
        """Whether it writes the whole of a file from whose stored digest something was left out."""
        if self.write.review is None or self.write.review.content_key is None:
            return False
        return bool(_plain_digest(text_of(result) or "") != facts["without_secrets"])

    def _is_unchanged(self, facts: JsonObject, read: MarkedCall, result: JsonObject) -> bool:
        text = text_unless_failed(result)
        if text is None:
            return False
        if facts["start"] == _THIS_START:
            return keyed_digest(text) == facts["keyed"] or self._has_only_own_changes(text)
        # The restart took the memory of the read. This brings back what the card needs of it.
        masker = read.masker()
        is_cut = masker.clean(result).cut
        is_same = self._digests(text)["without_secrets"] == facts["without_secrets"]
        if is_same and self.write.last_read() is None:
            read.note_read(result, masker, is_cut=is_cut)
        return is_same or self._has_only_own_changes(text)

    def _has_only_own_changes(self, text: str) -> bool:
        """An edit builds on the client's earlier writes. A write of the whole file would undo them."""
        last_read, review = self.write.last_read(), self.write.review
        if last_read is None or review is None or review.content_key is not None:
            return False
        return last_read.is_own_write and last_read.text == text

    def _digests(self, text: str) -> JsonObject:
        redactor = self.write.redactor
        named = dict.fromkeys(text[start:end] for start, end in redactor.secret_spans(text))
        known = (*self.write.secrets, *list(named)[:MOST_SECRETS_OF_A_FILE])
        masked = redactor.text(text, SECRETS_ONLY._replace(known=known))
        return {"keyed": keyed_digest(text), "without_secrets": _plain_digest(masked)}


def _plain_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def text_unless_failed(result: JsonObject) -> str | None:
    return None if result.get("isError") else text_of(result)
