"""Telling a real secret from the variables, types and templates that source code puts in its place."""

import re

from doorward.redaction.detectors.names import is_sensitive

UNSET = "none"  # as in `secrets = "none"`

_PLACEHOLDER = re.compile(
    rb"""\{\w*+[^{}]*+\} | \A\$[A-Z_(] | \A\$[a-z_]++\Z | %[sr(] | <[\w ]++>   # a template
      | \A\#[0-9a-fA-F]{6}\Z | \A[~^>=<]*+\d++\.\d++\.[\dx]++\Z                # a colour, a version
      | \\[wdsb] | \[[^\]]*?(?:a-z|A-Z|0-9)                                    # a regular expression
      | \A(?:Basic|Bearer|Bot)\ \Z | \A[^\w\xe4-\xe9]*+\Z                      # a scheme alone, punctuation alone
    """,
    re.VERBOSE,
)
_WITH_DIGIT = re.compile(rb"(?=.*\d)[\w+/=@#!$%^*~-]{6,}")
_IDENTIFIER = re.compile(
    rb"""[A-Za-z_]+(?:\d|16|32|64|128|256|512)(?:[A-Z_][A-Za-z_]+)?   # token2, uint32, Base64Str
      | .*[a-z]{3}_[a-z]{3}.* | .*(?:Key|Token) | 0x\w{1,8}""",
    re.VERBOSE,
)
_WORD_AND_DIGIT = re.compile(rb"[a-z]+[0-79]")  # 8 would be a type, as in uint8


def is_placeholder(value: bytes) -> bool:
    """Whether a literal is no secret, whatever it is assigned to."""
    name = value.decode(errors="replace")
    return bool(_PLACEHOLDER.search(value[:256])) or (is_sensitive(name) and not any(map(str.isdigit, name)))


def is_unlike_a_word(word: bytes) -> bool:
    return bool(_WITH_DIGIT.match(word))


def is_bare_literal(word: bytes, *, as_in_yaml: bool) -> bool:
    """Whether a value without quotes cannot be a variable or a type."""
    if not _WITH_DIGIT.fullmatch(word):
        return False
    return not _IDENTIFIER.fullmatch(word) or (as_in_yaml and bool(_WORD_AND_DIGIT.fullmatch(word)))
