"""What gets masked, and what stands in for something masked or cut."""

import re
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any, NamedTuple

REDACTED = "[REDACTED]"
TRUNCATED = "[truncated]"
TRUNCATED_KEY = "_mcp_truncated"
MARKS = (REDACTED, TRUNCATED, TRUNCATED_KEY)

# In an upstream's results, a mark also names its kind and has a tag that tells it from the others.
TAG_BYTES = 6
TAGGED_MARK = re.compile(r"\[REDACTED:(?:folder|address|secret|key):[0-9a-f]{12}\]")
SECRET_MARK = re.compile(r"\[REDACTED:(?:secret|key):[0-9a-f]{12}\]")

# A URI cannot hold square brackets, and its host cannot hold them even when they are escaped.
REDACTED_IN_URI = "%5BREDACTED%5D"
REDACTED_HOST = "redacted.invalid"


class DetectionKind(StrEnum):
    """From the least sensitive to the most. Detections that overlap become one, of the most sensitive kind."""

    FOLDER = "folder"
    ADDRESS = "address"
    SECRET = "secret"
    KEY = "key"  # a vendor's key or a private key: a secret that anyone would recognise

    @property
    def is_secret(self) -> bool:
        return self in (DetectionKind.SECRET, DetectionKind.KEY)


def tagged_mark(kind: DetectionKind, tag: str) -> str:
    return f"[REDACTED:{kind}:{tag}]"


class Detection(NamedTuple):
    """`text[start:end]` is masked."""

    start: int
    end: int
    kind: DetectionKind


class MaskedValue(NamedTuple):
    """What one mark stands for."""

    kind: DetectionKind
    value: Any  # the exact characters of a text, or the whole JSON value of a sensitive field
    quote: str = ""  # put on each side of the mark, where a number or container in JSON text has become a string
    is_utf16: bool = False  # it was read as UTF-8, so `value` is not what its file holds


class RedactionStyle(NamedTuple):
    secrets_only: bool = False  # addresses, paths and stack frames stay
    keep_frames: bool = False  # stack frames stay, with their folders masked
    show_paths: tuple[str, ...] = ()  # folders whose paths stay whole
    definition: bool = False  # a tool's definition, which speaks of secrets: mask only what proves to be one
    known: tuple[str, ...] = ()  # secrets to mask wherever they stand
    find_more: Callable[[bytes], Iterable[tuple[int, int]]] | None = None  # where UTF-8 text has secrets besides
    mark: Callable[[MaskedValue], str] | None = None  # gives each mark in place of REDACTED, on any thread


PLAIN = RedactionStyle()
SECRETS_ONLY = RedactionStyle(secrets_only=True)
WITH_FRAMES = RedactionStyle(keep_frames=True)
