"""One call's dealings with marks, from its arguments to its result."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from posixpath import basename
from typing import Any
from urllib.parse import unquote

from doorward.api.messages import JsonObject, Tier
from doorward.errors import CallFailed, DoorwardError, Refusal
from doorward.redaction import SECRETS_ONLY, WHOLE_BOUNDS, Cleaned, DetectionKind, RedactionStyle, Redactor
from doorward.redaction.limits import all_texts
from doorward.redaction.marks import TAGGED_MARK, TRUNCATED_KEY
from doorward.sources.upstream.calls.targets import NO_TARGETS, CallTargets, find_targets, may_be_same_file, words_of
from doorward.sources.upstream.marks.lines import SecretLines
from doorward.sources.upstream.marks.masking import ResultMasker, with_escaped_forms
from doorward.sources.upstream.marks.memory import LastRead, MarkMemory
from doorward.sources.upstream.marks.restoring import Restorer, check_other_marks
from doorward.sources.upstream.marks.writes import WriteReview, WriteReviewer
from doorward.words import phrase

# A tool with such a word in its name tells something about a file, and does not give its text.
_ABOUT_A_FILE = re.compile(
    r"\b(?:info|stat|stats|status|metadata|exists|size|list|ls|tree|search|find|grep|glob|diff|log|blame|query)\b"
)
_MOVES_A_FILE = re.compile(r"\b(?:move|mv|rename|copy|cp)\b")
_PART_OF_A_FILE = re.compile(r"(?i)head|tail|offset|limit|length|line|range|start|page")
_MOST_FILES_NOTED = 256
_QUICK_TO_SEARCH = 4096


@dataclass(slots=True)
class MarkedCall:
    redactor: Redactor
    memory: MarkMemory
    client: str
    style: RedactionStyle
    tool: str
    tier: Tier
    marked: JsonObject  # the arguments with addresses and folders put back, and secrets still as marks
    sent: JsonObject  # with the secrets too
    targets: CallTargets = NO_TARGETS
    restorer: Restorer | None = None  # only if the arguments held marks
    review: WriteReview | None = None
    max_result_chars: int | None = None  # past this, the client's app cuts a result
    secret_lines: SecretLines | None = None  # of its file, if its result may show them without their context
    # Of a read. A server may repeat its arguments, and how they are masked must confirm no guess at a secret.
    typed_text: str = ""
    has_typed_a_secret: bool = False
    _moves_before: int = 0
    _is_typed: dict[str, bool] = field(default_factory=dict)

    @property
    def written_file(self) -> str | None:
        """A command has none: it could do anything with a secret."""
        if self.tier in ("write", "dangerous"):
            return self.targets.only_file
        return None

    @property
    def secrets(self) -> tuple[str, ...]:
        """Those that were masked in its targets before, or that it puts back."""
        known = self.memory.secrets_of(self.targets.files)
        if known and self.typed_text:
            known = tuple(secret for secret in known if not self.is_typed(secret))
        if self.restorer is not None:
            known += with_escaped_forms(tuple(value for value, is_secret in self.restorer.values.items() if is_secret))
        return known

    def is_typed(self, secret: str) -> bool:
        """Remembered, so that long arguments are searched once, and off the event loop."""
        if secret not in self._is_typed:
            self._is_typed[secret] = secret in self.typed_text
        return self._is_typed[secret]

    def check_read(self, text: str) -> bool:
        """Takes all the texts of its arguments. Says whether they hold a key, which a read can carry anywhere."""
        if "%" in text:
            text += "\n" + unquote(text)
        self.typed_text = text
        if len(text) > _QUICK_TO_SEARCH:
            for secret in self.memory.secrets_of(self.targets.files):
                self.is_typed(secret)
        found = self.redactor.find(text, SECRETS_ONLY)
        self.has_typed_a_secret = bool(found)
        return any(each.kind is DetectionKind.KEY for each in found)

    def put_back(self, chosen_key: str | None) -> None:
        """Also finds the targets. Raises `Refusal`."""
        self._moves_before = self.memory.moves
        if not TAGGED_MARK.search("\n".join(all_texts(self.marked))):
            self.targets = find_targets(self.marked, chosen_key)
            return
        self.restorer = Restorer(self.memory, self.client)
        self.marked = self.restorer.restore_places(self.marked)
        self.targets = find_targets(self.marked, chosen_key)
        last_read = self.last_read()
        in_file = set(TAGGED_MARK.findall(last_read.text)) if last_read and last_read.text else set()
        self.sent = self.restorer.restore_secrets(self.marked, self.written_file, in_file)

    def last_read(self) -> LastRead | None:
        """Of the file that it writes."""
        if self.written_file is None:
            return None
        read = self.memory.last_read(self.client, self.written_file)
        if read and read.is_own_write and not read.arguments and self.memory.secrets_of([self.written_file]):
            return None  # there is no read to repeat, and others may have put those secrets there since
        return read

    async def review_write(self) -> WriteReview:
        """Raises `Refusal`."""
        last_read = self.last_read()
        searched = [self.sent, last_read.text if last_read else None]
        self.review = await self.redactor.run(self.client, searched, lambda: self._review(last_read))
        self.secret_lines = self.review.secret_lines
        return self.review

    async def send_write(self, send: Callable[[], Awaitable[JsonObject]]) -> JsonObject:
        """Sends a non-read that has been reviewed, and remembers what it made of its files."""
        assert self.review is not None
        if not self.review.is_edit and not moves_files(self.tool):
            return await self._send_and_note(send)
        async with self.memory.turns[self.client]:
            if self.last_read() != self.review.last_read:  # as when an earlier row of its batch has changed the file
                was_asked = self.review.needs_operator
                if (await self.review_write()).needs_operator and not was_asked:
                    message = phrase("Not sent: its file has changed since it was checked. Read the file again.")
                    raise Refusal(message, code="needs_operator")
            return await self._send_and_note(send)

    async def _send_and_note(self, send: Callable[[], Awaitable[JsonObject]]) -> JsonObject:
        if self.review and self.review.may_be_a_guess:
            self.memory.guessers.discard(self.client)  # the operator has seen the warning
        try:
            result = await send()
        except (Refusal, CallFailed):
            raise
        except BaseException:  # it may have run
            self._outdate_reads()
            raise
        if not result.get("isError") and not _is_dry_run(self.sent):
            self._note_written()
        return result

    def clean(self, result: JsonObject) -> Cleaned:
        masker = self.masker()
        cleaned = masker.clean(result)
        if self.tier == "read" and self.targets.files and not result.get("isError"):
            self.note_read(result, masker, is_cut=cleaned.cut or TRUNCATED_KEY in result.get("_meta", ()))
        return cleaned

    def masker(self) -> ResultMasker:
        # Without a file, no two secrets share a tag.
        file = None if self.has_typed_a_secret else self.targets.only_file
        return ResultMasker(
            self.redactor, self.memory, self.client, self.style, file, self.secrets, self.secret_lines, self.is_typed
        )

    async def mask_error(self, error: DoorwardError) -> None:
        """In place. The gate masks it again, but only by what the detectors find."""
        known = self.secrets
        if known:
            style = SECRETS_ONLY._replace(known=known)
            cleaned = await self.redactor.clean_async(self.client, [error.message, error.details], WHOLE_BOUNDS, style)
            error.message, error.details = cleaned.value

    def note_read(self, result: JsonObject, masker: ResultMasker, *, is_cut: bool) -> None:
        if not gives_text(self.tool):
            return
        is_cut |= self.memory.moves != self._moves_before  # another file may have taken its place meanwhile
        file = self.targets.only_file
        if file is not None:
            text = None if is_cut else text_of(result)
            is_part = any(value and _PART_OF_A_FILE.search(key) for key, value in self.sent.items())
            masked = masker.masked_texts() if masker.meanings else {}
            is_whole = not is_cut and not is_part
            read = LastRead(
                self.tool, self.sent, text, masked, masker.has_secrets, is_whole, False, self.max_result_chars
            )
            self.memory.note_read(self.client, file, read)
            return
        # Nothing tells which part of the result came from which file.
        for file in self.targets.files[:_MOST_FILES_NOTED]:
            self.memory.note_read(self.client, file, LastRead(self.tool, {}, None, {}, masker.has_secrets, not is_cut))

    def note_result_cut(self) -> None:
        for file in self.targets.files[:_MOST_FILES_NOTED] if self.tier == "read" and gives_text(self.tool) else ():
            read = self.memory.last_read(self.client, file)
            if read is not None:
                self.memory.replace_read(self.client, file, read._replace(is_whole=False))

    def _review(self, last_read: LastRead | None) -> WriteReview:
        review = WriteReview()
        file = self.written_file
        if file is not None:
            restorer = self.restorer or Restorer(self.memory, self.client)
            has_guessed = self.client in self.memory.guessers and self._has_masked_secrets()
            reviewer = WriteReviewer(self.redactor, restorer, last_read, self.memory.secrets_of([file]), has_guessed)
            try:
                review = reviewer.review(self.tool, self.marked, self.sent)
            finally:  # a refusal tells the client as much as a card does
                if reviewer.has_guessed:
                    self.memory.guessers.add(self.client)
        if moves_files(self.tool) and self._has_masked_secrets():
            warning = phrase("It moves, copies or replaces a target in which secrets were masked.")
            review.warn(warning, needs_operator=True)
        file_text = (last_read and last_read.text) or ""
        if check_other_marks("\n".join(all_texts(self.sent)), file_text, partial(self.memory.has_tag, self.client)):
            warning = phrase("It holds a text such as [REDACTED], which stands for nothing and is sent as it is.")
            review.warn(warning, needs_operator=True)
        if self.restorer is not None and self.restorer.secret_marks:
            warning = phrase("It puts secrets back where the client read them. The client has seen only their marks.")
            review.warn(warning, needs_operator=True)
        return review

    def _has_masked_secrets(self) -> bool:
        files = self.targets.files[:_MOST_FILES_NOTED]
        reads = (self.memory.last_read(self.client, file) for file in files)
        return bool(self.memory.secrets_of(files)) or any(read.has_secrets for read in reads if read)

    def _outdate_reads(self) -> None:
        """An edit that is judged by an outdated text could reach a secret unnoticed."""
        file = self.written_file
        if moves_files(self.tool):
            self.memory.moves += 1
            names = {basename(each) for each in self.targets.files}  # of files or of folders
            self.memory.outdate_reads(lambda read: not names.isdisjoint(read.split("/")))
        elif file is not None and self._has_masked_secrets():
            name = basename(file)
            self.memory.outdate_reads(lambda read: read.endswith(name) and may_be_same_file(file, read))

    def _note_written(self) -> None:
        self._outdate_reads()
        review, file = self.review, self.written_file
        if review is None or file is None or moves_files(self.tool):
            return
        earlier = review.last_read
        if earlier is None:
            if review.content_key is None or "file" not in words_of(self.tool.rpartition("__")[2]):
                return
            # The client knows a file that it has written whole, so it may edit it without a read.
            earlier = LastRead(self.tool, {}, None, {}, has_secrets=False, is_whole=True)
        masked = {value: is_secret for value, is_secret in earlier.masked.items() if value not in review.dropped}
        written = earlier._replace(text=review.text_after, masked=masked, is_own_write=True)
        if review.content_key is not None:
            written = written._replace(is_whole=True, max_result_chars=None)
        self.memory.replace_read(self.client, file, written)


def text_of(result: JsonObject) -> str | None:
    """The text of the one file in a result."""
    blocks: list[Any] = result.get("content") or result.get("contents") or []
    if len(blocks) > 1:  # such as a remark, and then the file as a resource
        blocks = [block for block in blocks if "resource" in block]
    if len(blocks) != 1:
        return None
    text = blocks[0].get("resource", blocks[0]).get("text")
    return text if isinstance(text, str) else None


@lru_cache(maxsize=1024)
def gives_text(tool: str) -> bool:
    return not _ABOUT_A_FILE.search(" ".join(words_of(tool.rpartition("__")[2])))


@lru_cache(maxsize=1024)
def moves_files(tool: str) -> bool:
    return bool(_MOVES_A_FILE.search(" ".join(words_of(tool.rpartition("__")[2]))))


def _is_dry_run(arguments: JsonObject) -> bool:
    return bool(arguments.get("dryRun") or arguments.get("dry_run"))
