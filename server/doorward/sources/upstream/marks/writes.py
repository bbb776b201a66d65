"""What a non-read would leave in its file, and what that does to the values that were masked there."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from doorward.api.messages import JsonObject
from doorward.errors import Refusal
from doorward.redaction import SECRETS_ONLY, WHOLE_BOUNDS, WITH_FRAMES, Redactor
from doorward.redaction.marks import REDACTED, SECRET_MARK
from doorward.sources.upstream.calls.cards import edit_keys
from doorward.sources.upstream.marks.memory import MOST_SECRETS_OF_A_FILE, LastRead
from doorward.sources.upstream.marks.restoring import RestoredText, Restorer
from doorward.words import phrase, plural_phrase

_CONTENT_KEYS = ("content", "contents", "file_text", "file_content", "new_content", "text", "data")
_ADDS_TO_A_FILE = re.compile(r"(?i)append|prepend|insert|comment")
_MOST_EDITS = 100

Span = tuple[int, int]


@dataclass
class WriteReview:
    """What was found out about a non-read."""

    last_read: LastRead | None = None
    content_key: str | None = None  # the argument that replaces the whole file
    text_after: str | None = None  # the file once it has run, if that can be told
    dropped: set[str] = field(default_factory=set)  # masked values that it takes out of the file
    uncovered: set[str] = field(default_factory=set)  # secrets that it leaves where no detector would find them
    warnings: list[str] = field(default_factory=list)
    needs_operator: bool = False

    def warn(self, warning: str, *, needs_operator: bool) -> None:
        self.warnings.append(warning)
        self.needs_operator |= needs_operator


@dataclass
class WriteReviewer:
    """It searches whole files, so it belongs on a thread unless they are small."""

    redactor: Redactor
    restorer: Restorer
    last_read: LastRead | None
    known: tuple[str, ...]  # the secrets that have been masked in the file

    def review(self, tool: str, marked: JsonObject, sent: JsonObject) -> WriteReview:
        """`marked` are the arguments with the secrets' marks still in them. Raises `Refusal`."""
        edits = list(_edits_in(marked))
        review = WriteReview(self.last_read, None if edits else _content_key(tool, marked))
        before = self.last_read.text if self.last_read else None
        after = None
        if review.content_key:
            after = self.restorer.with_secrets(marked[review.content_key])
        elif edits and before is not None:
            after = self._edited(before, edits)
        # A secret that is masked only because it is remembered may stay so.
        nameless = self._nameless_secrets(before or "")

        if self.restorer.secret_marks:
            others = marked
            if after is not None:
                self._check_is_masked_again(after, nameless)
                others = _without_file_text(marked, review.content_key)
            elif len(edits) > 1:  # a later edit could split a secret that an earlier one puts back
                message = "These edits do not each fit the file exactly once. With a secret's mark, make one at a time."
                raise Refusal(message, code="holds_mark")
            self._check_arguments(others, self.redactor.clean(sent, WHOLE_BOUNDS, SECRETS_ONLY).value, nameless)
        if after is not None:
            review.text_after = after.text
            review.uncovered = self._nameless_secrets(after.text) - nameless
            self._warn_of_uncovered(review)
            self._warn_of_dropped(review, before, after.text)
            self._warn_of_unremembered(review, before or "", after.text)
        self._warn_of_unseen(review, is_edit=bool(edits))
        return review

    def _edited(self, before: str, edits: list[tuple[str, str]]) -> RestoredText | None:
        """None unless each edit fits exactly once: servers differ in what they do otherwise."""
        if len(edits) > _MOST_EDITS:
            return None
        text = before  # with marks where secrets are put back
        # An edit must also fit the text as the client saw it, or a right guess at a secret would go unnoticed.
        seen = self.redactor.text(before, replace(SECRETS_ONLY, known=self.known))
        for old, new in edits:
            real_old, seen_old = self.restorer.with_secrets(old).text, SECRET_MARK.sub(REDACTED, old)
            if not old or seen_old not in seen or text.count(real_old) != 1:
                return None
            if self.restorer.secret_marks and self.restorer.with_secrets(text).text.count(real_old) != 1:
                return None
            text = text.replace(real_old, new)
            seen = seen.replace(seen_old, SECRET_MARK.sub(REDACTED, new), 1)
        return self.restorer.with_secrets(text)

    def _check_arguments(self, marked: Any, cleaned: Any, nameless: set[str]) -> None:
        """`cleaned` is the same part of what is sent, masked. A field may be masked whole because of its name."""
        if cleaned == REDACTED:
            return
        if isinstance(marked, str):
            self._check_is_masked_again(self.restorer.with_secrets(marked), nameless)
        elif isinstance(marked, dict):
            self._check_arguments(list(marked), list(cleaned), nameless)
            self._check_arguments(list(marked.values()), list(cleaned.values()), nameless)
        elif isinstance(marked, list):
            for item, cleaned_item in zip(marked, cleaned, strict=True):
                self._check_arguments(item, cleaned_item, nameless)

    def _check_is_masked_again(self, restored: RestoredText, nameless: set[str]) -> None:
        if restored.spans and not self._undetected(restored.text, restored.spans) <= nameless:
            raise Refusal(
                "A secret's mark stands where the secret would not be masked again. Keep it as the value of the name "
                "that it had, with its quotes, and in an edit include that name.",
                code="holds_mark",
            )

    def _nameless_secrets(self, text: str) -> set[str]:
        """The known secrets that stand in it where no detector finds them."""
        if not self.known:
            return set()
        found = self.redactor.find(text, replace(SECRETS_ONLY, known=self.known))
        return self._undetected(text, [(start, end) for start, end, _ in found])

    def _undetected(self, text: str, spans: Iterable[Span]) -> set[str]:
        detected = self.redactor.secret_spans(text)
        missed = set()
        for start, end in spans:
            at = bisect_right(detected, start, key=lambda span: span[0]) - 1
            if at < 0 or detected[at][1] < end:
                missed.add(text[start:end])
        return missed

    def _warn_of_uncovered(self, review: WriteReview) -> None:
        if review.uncovered:
            warning = phrase(
                "It leaves a secret without the name that marks it as one. After a restart, clients could read it."
            )
            review.warn(warning, needs_operator=True)

    def _warn_of_unremembered(self, review: WriteReview, before: str, after: str) -> None:
        """A word-like secret, or one past a file's limit, is masked only while a detector finds it."""
        masked = self.last_read.masked if self.last_read else {}
        unremembered = {value for value, is_secret in masked.items() if is_secret} - {*self.known, *review.dropped}
        if unremembered and not unremembered.isdisjoint(self._detected(before) - self._detected(after)):
            warning = phrase(
                "It may leave a secret without its name. Doorward cannot keep masking it, so clients could read it."
            )
            review.warn(warning, needs_operator=True)

    def _detected(self, text: str) -> Counter[str]:
        return Counter(text[start:end] for start, end in self.redactor.secret_spans(text))

    def _warn_of_dropped(self, review: WriteReview, before: str | None, after: str) -> None:
        masked = dict(self.last_read.masked) if self.last_read else {}
        is_whole = self.last_read is not None and self.last_read.is_whole and before is not None
        if review.content_key and not is_whole:
            masked |= dict.fromkeys(self.known, True)
        if not masked:
            return
        kept = {after[start:end] for start, end, _ in self.redactor.find(after, WITH_FRAMES)}
        missing = [value for value in masked if value not in kept]
        # Those without a name have to be searched for one by one. Of very many, the rest count as dropped.
        dropped = review.dropped = set(missing[MOST_SECRETS_OF_A_FILE:])
        for value in missing[:MOST_SECRETS_OF_A_FILE]:
            times_before = before.count(value) if before and (is_whole or not review.content_key) else 1
            if after.count(value) < times_before:
                dropped.add(value)
        secrets = sum(masked[value] for value in dropped)
        if secrets:
            warning = plural_phrase(
                "It drops {count} secret from this target. The client saw it only masked.",
                "It drops {count} secrets from this target. The client saw them only masked.",
                secrets,
            )
            review.warn(warning, needs_operator=True)
        if len(dropped) > secrets:
            warning = plural_phrase(
                "It drops {count} masked address or folder from this target.",
                "It drops {count} masked addresses or folders from this target.",
                len(dropped) - secrets,
            )
            review.warn(warning, needs_operator=False)

    def _warn_of_unseen(self, review: WriteReview, *, is_edit: bool) -> None:
        """For when it cannot be worked out what the write replaces."""
        last_read = self.last_read
        if is_edit and review.text_after is None and (last_read is None or not last_read.is_whole):
            # It could take a secret's name away, and the next read would show the secret.
            warning = phrase("The client has not read this whole target, so it may not have seen what it edits.")
            review.warn(warning, needs_operator=True)
            return
        if last_read is None:
            return
        if review.content_key:
            is_unseen = not last_read.is_whole or (last_read.text is None and last_read.has_secrets)
            risks_secrets = last_read.has_secrets
        else:
            is_unseen = review.text_after is None and (last_read.has_secrets or bool(last_read.masked))
            risks_secrets = is_edit and (last_read.has_secrets or bool(self.known))
        if is_unseen:
            warning = phrase(
                "The client last read this target masked or cut, so it may not have seen what it replaces."
            )
            review.warn(warning, needs_operator=risks_secrets)


def _content_key(tool: str, arguments: JsonObject) -> str | None:
    switched_on = [key for key, value in arguments.items() if value]
    if _ADDS_TO_A_FILE.search(" ".join([tool, str(arguments.get("mode")), *switched_on])):
        return None
    return next((key for key in _CONTENT_KEYS if isinstance(arguments.get(key), str)), None)


def _without_file_text(arguments: JsonObject, content_key: str | None) -> JsonObject:
    """The arguments in the same shape, with the file's new text or its edits left empty."""
    if content_key is not None:
        return arguments | {content_key: ""}

    def emptied(edit: Any) -> Any:
        keys = edit_keys(edit)
        return edit | dict.fromkeys(keys, "") if keys else edit

    lists = {key: list(map(emptied, value)) for key, value in arguments.items() if isinstance(value, list)}
    others: JsonObject = emptied(arguments) | lists
    return others


def _edits_in(arguments: JsonObject) -> Iterator[tuple[str, str]]:
    """The old and the new text of each."""
    listed = [item for value in arguments.values() if isinstance(value, list) for item in value]
    for edit in arguments, *listed:
        keys = edit_keys(edit)
        if keys:
            yield edit[keys[0]], edit[keys[1]]
