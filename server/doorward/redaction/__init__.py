"""Masks secrets in, and limits the size of, everything that leaves Doorward or is stored by it.

`redactor.py` is the way in. It hands texts to `scanner.py`, which runs those of the `detectors/` that
`prefilter.py` names; `fields.py` masks JSON by its field names; `limits.py` and `results.py` cut what is too large,
always after masking. This package does not decide who may see what, and it remembers nothing of what it has masked.
"""

from doorward.redaction.detectors.held import TOKEN_PREFIX
from doorward.redaction.detectors.names import is_sensitive
from doorward.redaction.limits import TOOL_BOUNDS, WHOLE_BOUNDS, Bounds, holds_mark
from doorward.redaction.marks import (
    MARKS,
    PLAIN,
    SECRETS_ONLY,
    WITH_FRAMES,
    Detection,
    DetectionKind,
    MaskedValue,
    RedactionStyle,
)
from doorward.redaction.redactor import Cleaned, Redactor

__all__ = [
    "MARKS",
    "PLAIN",
    "SECRETS_ONLY",
    "TOKEN_PREFIX",
    "TOOL_BOUNDS",
    "WHOLE_BOUNDS",
    "WITH_FRAMES",
    "Bounds",
    "Cleaned",
    "Detection",
    "DetectionKind",
    "MaskedValue",
    "RedactionStyle",
    "Redactor",
    "holds_mark",
    "is_sensitive",
]
