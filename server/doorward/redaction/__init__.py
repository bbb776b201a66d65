"""Masking secrets in, and bounding the size of, everything that leaves Doorward or is stored by it."""

from doorward.redaction.bounds import TOOL_BOUNDS, Bounds
from doorward.redaction.marks import MARKS, holds_mark
from doorward.redaction.redactor import Cleaned, Redactor
from doorward.redaction.rules import PLAIN, Style
from doorward.redaction.secrets import TOKEN_PREFIX

__all__ = ["MARKS", "PLAIN", "TOKEN_PREFIX", "TOOL_BOUNDS", "Bounds", "Cleaned", "Redactor", "Style", "holds_mark"]
