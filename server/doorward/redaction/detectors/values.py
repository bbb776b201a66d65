"""Where the value of a sensitive name starts and ends in running text, and whether it is a secret at all.

A value that is read to its end must be masked, or the names inside it would each have it read again.
"""

import re

from doorward.redaction.detectors.detector import (
    BLANK,
    BORDER,
    LINE_BREAK,
    MASK,
    SECRET,
    ByteSpan,
)
from doorward.redaction.detectors.literals import UNSET, is_bare_literal, is_placeholder, is_unlike_a_word
from doorward.redaction.detectors.names import ends_as_a_secret
from doorward.redaction.marks import RedactionStyle

_OPENING_QUOTE = re.compile(rb"""(?:[rbuf]{1,2}(?=["']))?(\\{0,15}+)("{3}|'{3}|["'`])""")
_QUOTE_OR_BREAK = re.compile(rb"""(?<!\\)(\\*+)(["'`\n\xff])""")
# Strangers write into chat logs. A bracket or quote that one of them opens must not hide the lines below.
_BRACKET_OR_QUOTE = re.compile(rb"""[\[\]{}]|\n(?![\s"'{}\]])|(?<!\\)(\\*+)(["'])""")
_TIMESTAMP = re.compile(rb"\[?\d\d+[-:/]\d\d")
_AFTER_CLOSING_QUOTE = re.compile(rb"""[\r\n]|\Z|, |[,:] ?\\*+"|:[\d\[{tfn]|[)\]}]++(?:[\s,;:.]|\\*+"|\Z)""")
_SPACE = re.compile(rf"{BLANK}*+".encode())
_WIDE_SPACE = re.compile(rb"\xc2\xa0|\xe3\x80\x80")
_NUMBER = re.compile(rb"-?\d[\d.]*+(?=\s*+[,}\]])")

# A bare value ends at a space, a quote, Chinese punctuation, an escaped line break or the next `name=`.
_STOP = rb"""\\++["nr]|\\++u(?:300[0-2]|ff0c)|\xe3\x80[\x80-\x91]|\xef\xbc[\x81\x88\x89\x8c\x9b\x9f]|'(?![\w])"""
_BARE = re.compile(rb"""(?:\w++|(?!%s|(?:[,;&]|&amp;)[\w-]{1,40}=|</)(?:\\++|[^\s"`\xff]))++""" % _STOP)
_IN_QUERY = re.compile(rb"""(?:\w++|(?!%s|,[\w-]{1,40}=)[^\s"`&#<>\]\\\xff])++""" % _STOP)
_TO_LINE_END = re.compile(rb"""(?:\w++|(?!%s)(?:="[^"\s\xff]*+"|\\++|[^\r\n"`\xff]))++""" % _STOP)
_IN_ELEMENT = re.compile(rb"[^<\n\xff]++")
_TEXT_OF_ELEMENT = re.compile(rb"[^<\n\xff]++</")
_SCHEME = re.compile(rb"(?i)(?:bearer|basic|token|bot|apikey|negotiate|ntlm) +")
_TRAILING = b" ,;.)]}"

# YAML may put a value on the lines below its name: a block of text, a list of plain items, or one plain value.
_BLOCK_START = re.compile(rf"[|>][+-]?({LINE_BREAK})( {{1,80}}+)".encode())
_NO_FIELD = r"""(?![#\s\xff]|["']?[\w./-]{1,80}+["']?:(?:\s|\\+[rn]|\Z))"""
_LIST_START = re.compile(rf"({LINE_BREAK})( {{0,80}}+- ){_NO_FIELD}".encode())
_NEXT_LINE = re.compile(rf"{LINE_BREAK} ++(?!- ){_NO_FIELD}".encode())
_LINE_START = re.compile(rb'(?:\A|\n|\\n|")[ -]*+\Z')

_NO_VALUE = re.compile(rb"(?i)null|none|nil|true|false|undefined|expired|invalid|missing|required|\*+|[\W_]{0,3}")
# "Wrong token: check the settings", or a description indented below a parameter's name
_SENTENCE = re.compile(rb"(?:(?<=: )(?:the|an?|it|no|not|check)|(?<=  )(?:The|An?)) [a-z]")
_AFTER_A_MENTION = re.compile(  # "use --token to log in"
    rb"(?:to|and|or|for|if|in|on|of|as|at|by|is|was|with|without|when|instead|the|an?|it|not|can|must|will|should"
    rb"|flags?|options?|arguments?|parameters?)[.:]?"
)
_CODE_WORD = re.compile(rb"""[^\s"'`,;)\]}&\\\xff]{1,512}+""")
_LINE_END = re.compile(rb"[\r\n]|\Z| +#")
_ARGUMENT_END = re.compile(rb",\s|\)")
_ENOUGH_TO_JUDGE = 256


class NamedValue:
    __slots__ = ("at", "before", "data", "name", "quote", "separator", "start")

    def __init__(self, data: bytes, start: int, at: int, name: bytes, quote: bytes, separator: bytes) -> None:
        self.data = data
        self.before = data[max(start - 8, 0) : start]
        self.name = name
        self.quote = quote  # the one that closes the name
        self.separator = separator if separator.isascii() else _WIDE_SPACE.sub(b" ", separator)
        self.start = start  # of the name
        self.at = at  # where the value starts

    def span(self, style: RedactionStyle) -> ByteSpan | None:
        data, separator = self.data, self.separator.strip()
        if separator == b">":
            is_element = self.before.endswith(b"<") and _TEXT_OF_ELEMENT.match(data, self.at)
            return self._mask(_IN_ELEMENT, self.at, style) if is_element else None
        if self.separator == b":" and data.startswith(b":", self.at):
            return None  # token::Kind
        if separator == b":" and not self.quote:
            if self.name == b"PASS":
                return None  # a test's verdict
            if data[self.at : self.at + 1] in b"\r\n\\" and self._starts_a_line():
                if not style.code and (items := _LIST_START.match(data, self.at)):
                    return self._mask(_indented_lines(items[1], items[2]), items.end(), style)
                if below := _NEXT_LINE.match(data, self.at):
                    self.at, self.separator = below.end(), b": "
        if self.quote and separator == b":" and not style.code:
            self.at = _end(_SPACE.match(data, self.at), self.at)
            if span := self._json_value():
                return span
        if opening := _OPENING_QUOTE.match(data, self.at):
            return self._quoted(opening, style)
        if separator == b",":
            return None
        if style.code or not separator.startswith((b":", b"=", b"%", b"\\", b"\xef")):
            # After "is" or a flag comes a secret only if it looks like one.
            return self._literal(style)
        return self._bare(style)

    def _starts_a_line(self) -> bool:
        return self.data.startswith(b"\\n", self.start) or bool(_LINE_START.search(self.before))

    def _json_value(self) -> ByteSpan | None:
        """A number or a container, replaced by a string so that the JSON stays valid."""
        data, at = self.data, self.at
        if data[at : at + 1] in (b"[", b"{") and not data.startswith((b"[]", b"{}", MASK), at):
            end = at + len(data[at : _container_end(data, at)].rstrip())
        elif self.name.lower() == b"pass" or (end := _end(_NUMBER.match(data, at), at)) == at:
            return None
        return at, end, SECRET, self.quote

    def _quoted(self, opening: re.Match[bytes], style: RedactionStyle) -> ByteSpan | None:
        data, start = self.data, opening.end()
        if not self.quote and len(opening[2]) == 1 and _AFTER_CLOSING_QUOTE.match(data, start):
            return None  # the quote ends a prompt: input("Password: ")
        end, closed = _string_end(data, start, len(opening[1]), opening[2])
        value = data[start:end]
        if not value.strip() or value == UNSET.encode():
            return None
        if style.code and not (closed and self._is_quoted_literal(value)):
            return None
        return start, end, SECRET, b""

    def _is_quoted_literal(self, value: bytes) -> bool:
        if len(value) < 4 or value[0] in b" ,)" or is_placeholder(value) or (self.name == b"pass" and b" " in value):
            return False
        # Programs are full of constants such as STORAGE_KEY = "settings".
        return ends_as_a_secret(self.name.decode(errors="replace")) or is_unlike_a_word(value[:_ENOUGH_TO_JUDGE])

    def _bare(self, style: RedactionStyle) -> ByteSpan | None:
        data, at, name = self.data, self.at, self.name.lower()
        if block := _BLOCK_START.match(data, at):
            return self._mask(_indented_lines(block[1], block[2]), block.end(), style)
        if self.before.endswith((b"?", b"&", b"&amp;")):
            return self._mask(_IN_QUERY, at, style)
        if scheme := _SCHEME.match(data, at):
            return self._mask(_BARE, scheme.end(), style)
        whole_line = name.endswith((b"cookie", b"cookies", b"authorization", b"passphrase", b"mnemonic"))
        return self._mask(_TO_LINE_END if whole_line and not self.quote else _BARE, at, style)

    def _literal(self, style: RedactionStyle) -> ByteSpan | None:
        """A bare value that cannot be a variable, a type or a word of a sentence."""
        data = self.data
        word = _CODE_WORD.match(data, _end(_SCHEME.match(data, self.at), self.at))
        if word is None or word[0].startswith((b"-", b"$", b"%", b"<", b"=")):
            return None
        if style.code:
            as_in_yaml = self.separator == b": " and bool(_LINE_END.match(data, word.end()))
            is_secret = self._sets_a_variable(word) or is_bare_literal(word[0], as_in_yaml=as_in_yaml)
        elif self.separator.strip().startswith(b"is"):
            is_secret = is_unlike_a_word(word[0])
        else:
            is_secret = word[0][0] <= 0x7F and not _AFTER_A_MENTION.fullmatch(word[0])
        return self._mask(_BARE, word.start(), style) if is_secret else None

    def _sets_a_variable(self, word: re.Match[bytes]) -> bool:
        """As in a shell or a .env file, and not as in the call `f(TOKEN=token)`."""
        is_argument = self.before.endswith((b"(", b", ")) or _ARGUMENT_END.match(self.data, word.end())
        return self.separator == b"=" and self.name.isupper() and not is_argument and not re.search(rb"[(\[]", word[0])

    def _mask(self, extent: re.Pattern[bytes], start: int, style: RedactionStyle) -> ByteSpan | None:
        data = self.data
        if data.startswith(MASK, start):
            return start, start + len(MASK), SECRET, b""
        if _SENTENCE.match(data, start) or not (found := extent.match(data, start, start + _ENOUGH_TO_JUDGE)):
            return None
        value = found[0].rstrip(_TRAILING)
        is_count = len(value) < 5 and value.isdigit() and self.name.lower() == b"pass"
        if is_count or (_NO_VALUE.fullmatch(value) and value.isascii()) or (style.code and is_placeholder(value)):
            return None
        return start, start + len((extent.match(data, start) or found)[0].rstrip(_TRAILING)), SECRET, b""


def _indented_lines(line_break: bytes, indent: bytes) -> re.Pattern[bytes]:
    """The rest of a line, and the lines below that start with `indent`."""
    rest = rb"[^\r\n\xff]*+" if line_break.endswith(b"\n") else rb"""(?:[^\r\n"\\\xff]|\\++[^rn\r\n\xff])*+"""
    return re.compile(rb"%s(?:%s%s%s)*+" % (rest, LINE_BREAK.encode(), indent, rest))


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
