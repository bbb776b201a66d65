"""A sensitive name and its value, in running text: `token=x`, `"password": "x"`, `密码：x`, `--secret x`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from doorward.redaction.literals import is_bare_literal, is_placeholder, is_unlike_a_word
from doorward.redaction.names import CHINESE_NAMES, NAME_ENDING, is_sensitive
from doorward.redaction.rules import BORDER, MASK, Kind, Rule, Span, Style

# JSON may spell Chinese as \uXXXX.
_ESCAPED_NAMES = "|".join("".join(rf"\\+u{ord(letter):x}" for letter in name) for name in CHINESE_NAMES)
_ENDING = f"(?:{NAME_ENDING}|{_ESCAPED_NAMES})"
_SEPARATOR = r"(?:=>|:=|[:=：＝>]|\\+uff1a|%3[AD]|[为是][:：]?| is:? )"
_GAP = r"[ \t\x{a0}\x{3000}]*"
_CLOSER = r"""(?:\\*["']\]?|\*\*|`)?"""
_PAIR = rf"(?i)--[\w-]*{_ENDING} +|\\?[\w.-]*{_ENDING}{_CLOSER}{_GAP}{_SEPARATOR}(?:\*\* )?{_GAP}"

_HEAD = re.compile(rf"""(?i)(?:\\[nrt])?(.*{_ENDING})(\\*["']|)[\]*`]*(.*)""".encode())
_LONGEST_HEAD = 160
_OPENING_QUOTE = re.compile(rb"""(?:[rbuf]{1,2}(?=["']))?(\\*+)("{3}|'{3}|["'`])""")
_QUOTE_OR_BREAK = re.compile(rb"""(?<!\\)(\\*+)(["'`\n\xff])""")
# Strangers write into chat logs. A bracket or quote that one of them opens must not hide the lines below.
_BRACKET_OR_QUOTE = re.compile(rb"""[\[\]{}]|\n(?![\s"'{}\]])|(?<!\\)(\\*+)(["'])""")
_TIMESTAMP = re.compile(rb"\[?\d\d+[-:/]\d\d")
_AFTER_CLOSING_QUOTE = re.compile(rb"""[\r\n]|\Z|, |[,:] ?\\*+"|:[\d\[{tfn]|[)\]}]++(?:[\s,;:.]|\\*+"|\Z)""")
_SPACE = re.compile(rb"\s*+")
_WIDE_SPACE = re.compile(rb"\xc2\xa0|\xe3\x80\x80")
_NUMBER = re.compile(rb"-?\d[\d.]*+(?=\s*+[,}\]])")

# A bare value ends at a space, a quote, Chinese punctuation, an escaped line break or the next `name=`.
_STOP = rb"""\\++["nr]|\\++u(?:300[0-2]|ff0c)|\xe3\x80[\x80-\x91]|\xef\xbc[\x81\x88\x89\x8c\x9b\x9f]|'(?![\w])"""
_BARE = re.compile(rb"""(?:\w++|(?!%s|(?:[,;&]|&amp;)[\w-]{1,40}=|</)(?:\\++|[^\s"`\xff]))++""" % _STOP)
_IN_QUERY = re.compile(rb"""(?:\w++|(?!%s|,[\w-]{1,40}=)[^\s"`&#<>\]\\\xff])++""" % _STOP)
_TO_LINE_END = re.compile(rb"""(?:\w++|(?!%s)(?:="[^"\s\xff]*+"|\\++|[^\r\n"`\xff]))++""" % _STOP)
_IN_ELEMENT = re.compile(rb"[^<\n\xff]++(?=</)")
_SCHEME = re.compile(rb"(?i)(?:bearer|basic|token|bot|apikey|negotiate|ntlm) +")
_BLOCK_START = re.compile(rb"[|>][+-]?\r?\n( ++)")

_NO_VALUE = re.compile(rb"(?i)null|none|nil|true|false|undefined|expired|invalid|missing|required|\*+|[\W_]{0,3}")
_SENTENCE = re.compile(rb"(?<=: )(?:the|an?|it|no|not|check) [a-z]")  # "Wrong token: check the settings"
_CODE_WORD = re.compile(rb"""[^\s"'`,;)\]}&\\\xff]{1,512}+""")
_LINE_END = re.compile(rb"[\r\n]|\Z| +#")
_VARIABLE_START = re.compile(rb"(?:^|\n|export |-e |ENV )\Z")


@lru_cache(maxsize=1024)
def _parse_head(head: bytes) -> tuple[bytes, ...] | None:
    """The name, its closing quote and the separator, if the name is sensitive."""
    found = _HEAD.match(head)
    if found and (found[1][-6:-4] == b"\\u" or is_sensitive(found[1].decode(errors="replace"))):
        return found.groups()
    return None


def _locate(data: bytes, matches: Iterator[Any], style: Style) -> Iterator[Span]:
    done = 0
    for match in matches:
        start, end = match.span()
        if end <= done:
            continue
        head = _parse_head(data[max(start, end - _LONGEST_HEAD) : end])
        if head and (span := _Pair(data, start, end, *head).value(style)):
            done = span[1]
            yield span


class _Pair:
    __slots__ = ("at", "before", "data", "name", "quote", "separator")

    def __init__(self, data: bytes, start: int, at: int, name: bytes, quote: bytes, separator: bytes) -> None:
        self.data = data
        self.before = data[max(start - 8, 0) : start]
        self.name = name
        self.quote = quote  # the one that closes the name
        self.separator = separator if separator.isascii() else _WIDE_SPACE.sub(b" ", separator)
        self.at = at  # where the value starts

    def value(self, style: Style) -> Span | None:
        data, separator = self.data, self.separator.strip()
        if separator == b">":
            return self._mask(_IN_ELEMENT.match(data, self.at), style) if self.before.endswith(b"<") else None
        if self.separator == b":" and data.startswith(b":", self.at):
            return None  # token::Kind
        if self.quote and separator == b":" and not style.code:
            self.at = _end(_SPACE.match(data, self.at), self.at)
            if span := self._json_value():
                return span
        if opening := _OPENING_QUOTE.match(data, self.at):
            return self._quoted(opening, style)
        if style.code or not separator.startswith((b":", b"=", b"%", b"\\", b"\xef")):
            # After "is" or a flag comes a secret only if it looks like one.
            return self._literal(style)
        return self._bare(style)

    def _json_value(self) -> Span | None:
        """A number or a container, replaced by a string so that the JSON stays valid."""
        data, at = self.data, self.at
        if data[at : at + 1] in (b"[", b"{") and not data.startswith((b"[]", b"{}", MASK), at):
            end = at + len(data[at : _container_end(data, at)].rstrip())
        elif self.name == b"pass" or (end := _end(_NUMBER.match(data, at), at)) == at:
            return None
        return at, end, self.quote + MASK + self.quote

    def _quoted(self, opening: re.Match[bytes], style: Style) -> Span | None:
        data, start = self.data, opening.end()
        if not self.quote and len(opening[2]) == 1 and _AFTER_CLOSING_QUOTE.match(data, start):
            return None  # the quote ends a prompt: input("Password: ")
        end, closed = _string_end(data, start, len(opening[1]), opening[2])
        value = data[start:end]
        if not value.strip():
            return None
        if style.code and self.name == b"pass" and b" " in value:
            return None
        if style.code and (not closed or len(value) < 4 or value[0] in b" ,)" or is_placeholder(value)):
            return None
        return start, end, MASK

    def _bare(self, style: Style) -> Span | None:
        data, at, name = self.data, self.at, self.name.lower()
        if block := _BLOCK_START.match(data, at):
            lines = re.compile(rb"[^\r\n\xff]*+(?:\r?\n%s[^\r\n\xff]*+)*+" % block[1])
            return self._mask(lines.match(data, block.end()), style)
        if self.before.endswith((b"?", b"&", b"&amp;")):
            return self._mask(_IN_QUERY.match(data, at), style)
        if scheme := _SCHEME.match(data, at):
            return self._mask(_BARE.match(data, scheme.end()), style)
        whole_line = name.endswith((b"cookie", b"cookies", b"authorization", b"passphrase", b"mnemonic"))
        return self._mask((_TO_LINE_END if whole_line and not self.quote else _BARE).match(data, at), style)

    def _literal(self, style: Style) -> Span | None:
        """A bare value that cannot be a variable, a type or a word of a sentence."""
        data = self.data
        word = _CODE_WORD.match(data, _end(_SCHEME.match(data, self.at), self.at))
        if word is None or word[0].startswith((b"-", b"$", b"%", b"<")):
            return None
        if not style.code:
            is_word = self.separator.strip().startswith(b"is") and not is_unlike_a_word(word[0])
            return None if is_word or word[0][0] > 0x7F else self._mask(_BARE.match(data, word.start()), style)
        is_variable = self.separator == b"=" and self.name.isupper() and _VARIABLE_START.search(self.before)
        as_in_yaml = self.separator == b": " and bool(_LINE_END.match(data, word.end()))
        if (is_variable and not re.search(rb"[(\[]", word[0])) or is_bare_literal(word[0], as_in_yaml=as_in_yaml):
            return self._mask(_BARE.match(data, word.start()), style)
        return None

    def _mask(self, found: re.Match[bytes] | None, style: Style) -> Span | None:
        if found is None:
            return None
        start, value = found.start(), found[0]
        if self.data.startswith(MASK, start):
            return start, start + len(MASK), MASK
        value = value.rstrip(b" ,;.)]}")
        if (_NO_VALUE.fullmatch(value) and value.isascii()) or _SENTENCE.match(self.data, start):
            return None
        if (self.name == b"pass" and value.isdigit()) or (style.code and is_placeholder(value)):
            return None
        return start, start + len(value), MASK


def _end(match: re.Match[bytes] | None, default: int) -> int:
    return match.end() if match else default


def _string_end(data: bytes, start: int, escapes: int, quote: bytes) -> tuple[int, bool]:
    """Where a string ends, and whether it is closed. In JSON within JSON, `escapes` backslashes precede a quote."""
    for found in _QUOTE_OR_BREAK.finditer(data, start):
        if found[2] == BORDER:
            return max(found.start(2) - 1, start), False
        if found[2] == b"\n" and (len(quote) == 1 or _TIMESTAMP.match(data, found.end())):
            return found.start(2), False
        if data.startswith(quote, found.start(2)) and len(found[1]) % (2 * escapes + 2) <= escapes:
            return found.start(2) - min(escapes, len(found[1])), True
    return len(data), False


def _container_end(data: bytes, at: int) -> int:
    depth = 0
    while found := _BRACKET_OR_QUOTE.search(data, at):
        at = found.end()
        if found[0] == b"\n":
            return found.start()
        if found[2]:
            at, closed = _string_end(data, at, len(found[1]), found[2])
            at += len(found[0]) if closed else 0
        else:
            depth += 1 if found[0] in b"[{" else -1
            if depth == 0:
                return at
    return len(data)


PAIR_RULE = Rule(_PAIR, _locate, Kind.CONTEXT)
