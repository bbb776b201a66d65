"""Finds a call's edits, and follows a file's secrets through them."""

from collections.abc import Iterator

from doorward.api.messages import JsonObject
from doorward.sources.upstream.calls.cards import edit_keys
from doorward.sources.upstream.marks.restoring import RestoredText


def edits_in(arguments: JsonObject) -> Iterator[tuple[str, str]]:
    """The old and the new text of each."""
    listed = [item for value in arguments.values() if isinstance(value, list) for item in value]
    for edit in arguments, *listed:
        keys = edit_keys(edit)
        if keys:
            yield edit[keys[0]], edit[keys[1]]


def reaches_a_secret(file: RestoredText, old: RestoredText) -> bool:
    """Whether a server could find `old` at characters of a secret that the client did not give as its mark."""
    if not file.spans:
        return False
    start = file.text.find(old.text)
    if start < 0:
        return False
    second = file.text.find(old.text, start + len(old.text))
    if second >= 0:
        return _overlaps_a_secret(file, old, start) or _overlaps_a_secret(file, old, second)
    # Some servers read CRLF as LF, and so may find it in a place where it is not.
    if "\r" in file.text and file.text.replace("\r\n", "\n").count(old.text.replace("\r\n", "\n")) != 1:
        return True
    return _overlaps_a_secret(file, old, start)


def with_edit(file: RestoredText, old: RestoredText, new: RestoredText) -> RestoredText | None:
    """None unless `old` fits exactly once: servers differ in what they do otherwise."""
    if not old.text or file.text.count(old.text) != 1:
        return None
    start = file.text.index(old.text)
    end = start + len(old.text)
    growth = len(new.text) - len(old.text)
    spans = [(first, min(last, start)) for first, last in file.spans if first < start]
    spans += [(first + start, last + start) for first, last in new.spans]
    spans += [(max(first, end) + growth, last + growth) for first, last in file.spans if last > end]
    return RestoredText(file.text[:start] + new.text + file.text[end:], spans)


def _overlaps_a_secret(file: RestoredText, old: RestoredText, start: int) -> bool:
    end = start + len(old.text)
    touched = {(max(first, start), min(last, end)) for first, last in file.spans if first < end and last > start}
    return not touched <= {(first + start, last + start) for first, last in old.spans}
