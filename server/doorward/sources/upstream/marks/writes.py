"""What a non-read would leave in its file, and what that does to the values that were masked there."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from doorward.api.messages import JsonObject
from doorward.errors import Refusal
from doorward.gate.page_size import shown_size
from doorward.redaction import SECRETS_ONLY, WHOLE_BOUNDS, WITH_FRAMES, Redactor
from doorward.redaction.marks import REDACTED
from doorward.sources.upstream.calls.cards import edit_keys
from doorward.sources.upstream.marks.edits import edits_in, reaches_a_secret, with_edit
from doorward.sources.upstream.marks.lines import SecretLines, Span
from doorward.sources.upstream.marks.memory import MOST_SECRETS_OF_A_FILE, LastRead
from doorward.sources.upstream.marks.restoring import RestoredText, Restorer
from doorward.words import phrase, plural_phrase

_CONTENT_KEYS = ("content", "contents", "file_text", "file_content", "new_content", "text", "data")
_ADDS_TO_A_FILE = re.compile(r"(?i)append|prepend|insert|comment")
_CHANGES_A_PART = re.compile(r"(?i)edit|replace|patch|diff|modify|insert|lines")
_NAMES_A_LINE = re.compile(r"(?i)(?:start|end|from|to)_?line|line_?(?:start|end|number)|line")
# What Codex and Cline put in place of the middle of a long result.
_CUT_BY_AN_APP = re.compile(r"\b(?:tokens|chars) truncated…|\[truncated \d+ chars")
_MOST_EDITS = 100


@dataclass
class WriteReview:
    """What was found out about a non-read."""

    last_read: LastRead | None = None
    content_key: str | None = None  # the argument that replaces the whole file
    text_after: str | None = None  # the file once it has run, if that can be told
    dropped: set[str] = field(default_factory=set)  # masked values that it takes out of the file
    is_edit: bool = False
    secret_lines: SecretLines | None = None  # of an edit's file, since its result may show a diff
    may_be_a_guess: bool = False  # it, or an earlier write of its client, has matched a masked secret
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
    has_guessed: bool  # see `MarkMemory.guessers`; it becomes true if this write matches a secret

    def review(self, tool: str, marked: JsonObject, sent: JsonObject) -> WriteReview:
        """`marked` are the arguments with the secrets' marks still in them. Raises `Refusal`."""
        edits = list(edits_in(marked))
        content_key = None if edits else _content_key(tool, marked)
        review = WriteReview(self.last_read, content_key, is_edit=bool(edits))
        before = self.last_read.text if self.last_read else None
        after = None  # its spans are the secrets that were in the file before
        if content_key:
            after = self.restorer.with_secrets(marked[content_key])
            _check_is_not_cut(before, after.text)
        elif edits and before is not None and not self.has_guessed:
            after = self._edited(review, before, edits)
        # A secret that is masked only because it is remembered may stay so.
        nameless = self._nameless_secrets(before or "")

        if after is not None:
            self._check_is_masked_again(after, nameless)
        if self.restorer.secret_marks:
            others = marked
            if after is not None:
                others = _without_file_text(marked, content_key)
            elif len(edits) > 1:  # a later edit could split a secret that an earlier one puts back
                message = "These edits do not each fit the file exactly once. With a secret's mark, make one at a time."
                raise Refusal(message, code="holds_mark")
            self._check_arguments(others, self.redactor.clean(sent, WHOLE_BOUNDS, SECRETS_ONLY).value, nameless)
        if after is not None:
            review.text_after = after.text
            self._warn_of_dropped(review, before, after.text)
            self._warn_of_added(review, after)
        if self.has_guessed:
            review.may_be_a_guess = True
            warning = phrase("The client has sent text that matches a masked secret. It may be testing a guess.")
            review.warn(warning, needs_operator=True)
        self._warn_of_unseen(review, tool)
        return review

    def _edited(self, review: WriteReview, before: str, edits: list[tuple[str, str]]) -> RestoredText | None:
        """None if the file's new text cannot be told."""
        if len(edits) > _MOST_EDITS:
            return None
        file = RestoredText(before, self._masked_spans(before))
        review.secret_lines = SecretLines()
        review.secret_lines.add(*file)
        for marked_old, marked_new in edits:
            old = self.restorer.with_secrets(marked_old)
            if reaches_a_secret(file, old):
                self.has_guessed = True
                return None
            edited = with_edit(file, old, self.restorer.with_secrets(marked_new))
            if edited is None:
                return None
            file = edited
        review.secret_lines.add(*file)
        return file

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
                "This leaves a secret where it would not be masked again. Keep it as the value of a name that marks "
                "it as one, with its quotes, and in an edit include that name. Or ask the operator to make the change.",
                code="holds_mark",
            )

    def _nameless_secrets(self, text: str) -> set[str]:
        """The known secrets that stand in it where no detector finds them."""
        if not self.known:
            return set()
        return self._undetected(text, self._masked_spans(text))

    def _masked_spans(self, text: str) -> list[Span]:
        return [(start, end) for start, end, _ in self.redactor.find(text, SECRETS_ONLY._replace(known=self.known))]

    def _undetected(self, text: str, spans: Iterable[Span]) -> set[str]:
        detected = self.redactor.secret_spans(text)
        missed = set()
        for start, end in spans:
            at = bisect_right(detected, start, key=lambda span: span[0]) - 1
            if at < 0 or detected[at][1] < end:
                missed.add(text[start:end])
        return missed

    def _warn_of_added(self, review: WriteReview, after: RestoredText) -> None:
        """Read back, the client's own text would be masked, or get the tag of a secret, and so confirm a guess."""
        if not self.known and not (self.last_read and self.last_read.has_secrets):
            return
        added = set(self._masked_spans(after.text)).difference(after.spans)
        if not added:
            return
        if self._undetected(after.text, added):
            self.has_guessed = True
        else:
            review.warn(phrase("It adds a secret beside those that were masked here."), needs_operator=True)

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

    def _warn_of_unseen(self, review: WriteReview, tool: str) -> None:
        """For when it cannot be worked out what the write replaces."""
        last_read = self.last_read
        if review.is_edit and review.text_after is None and (last_read is None or not last_read.is_whole):
            # It could take a secret's name away, and the next read would show the secret.
            warning = phrase("The client has not read this whole target, so it may not have seen what it edits.")
            review.warn(warning, needs_operator=True)
            return
        if last_read is None:
            return
        if review.content_key:
            is_unknown = last_read.text is None and last_read.has_secrets
            is_unseen = not last_read.is_whole or is_unknown or _drops_the_middle(last_read, review.text_after or "")
            is_risky = True
        else:
            is_unseen = review.text_after is None and (last_read.has_secrets or bool(last_read.masked))
            is_edit = review.is_edit or bool(_CHANGES_A_PART.search(tool.rpartition("__")[2]))
            is_risky = is_edit and (last_read.has_secrets or bool(self.known))
        if is_unseen:
            warning = phrase(
                "The client last read this target masked or cut, so it may not have seen what it replaces."
            )
            review.warn(warning, needs_operator=is_risky)


def _check_is_not_cut(before: str | None, after: str) -> None:
    if before is None or "truncated" not in after:
        return
    if _CUT_BY_AN_APP.search(after) and not _CUT_BY_AN_APP.search(before):
        raise Refusal(
            "The text holds the note with which your app cut a long result, and would write it over the real "
            "text. Use an edit to change only the parts that you saw.",
            code="holds_mark",
        )


def _drops_the_middle(last_read: LastRead, after: str) -> bool:
    """Whether lines are gone that the client's app may not have shown. Apps keep a long result's start and end."""
    limit, before = last_read.max_result_chars, last_read.text
    if limit is None or before is None or shown_size(before) <= limit:
        return False
    data = before.encode(errors="replace")
    kept = limit // 4  # at each end, and less than any app keeps
    first, last = data.count(b"\n", 0, kept), data.count(b"\n", 0, len(data) - kept)
    middle = before.split("\n")[first : last + 1]
    return bool(Counter(map(str.strip, middle)) - Counter(map(str.strip, after.split("\n"))))


def _content_key(tool: str, arguments: JsonObject) -> str | None:
    switched_on = [key for key, value in arguments.items() if value]
    if _ADDS_TO_A_FILE.search(" ".join([tool, str(arguments.get("mode")), *switched_on])):
        return None
    if any(map(_NAMES_A_LINE.fullmatch, switched_on)):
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
