"""The value that follows a sensitive name in running text: where it starts and ends, and whether it is a literal.

Nothing says what sort of file a text is. `password: hunter` is a secret in YAML and a variable in JavaScript, so a
plain word is judged by its punctuation and by whether the lines around it are a program.
"""

import re

from doorward.redaction.detectors import extents
from doorward.redaction.detectors.code import is_expression, is_in_a_program
from doorward.redaction.detectors.detector import BLANK, LINE_BREAK, NEW_LINE, QUOTE, SECRET, ByteSpan, Scan
from doorward.redaction.detectors.literals import (
    ENOUGH_TO_JUDGE,
    SECRET_WORD,
    is_generated,
    is_generated_literal,
    is_secret_string,
    is_sentence,
    is_stand_in,
    is_unlike_a_word,
    repeats_name,
)
from doorward.redaction.detectors.names import DESCRIBING_FIELDS, is_password

_OPENING_QUOTE = re.compile(rb"""(?:[rbufL@]{1,2}(?=["']))?(\\{0,15}+)("{3}|'{3}|["'`])""")
_AFTER_A_PROMPT = re.compile(  # the quote closes a string that ends in the name: input("Password: ")
    rb"""[\r\n]|\Z|,\ |[,:]\ ?\\*+"|:[\d\[{tfn]|[)\]}]++(?:[\s,;:.{]|\\*+"|\Z)|\ ?[+%.][ ]
      |\.(?:format|concat)\(|[;,][\r\n]|\+[\w.]++[+,;)]""",
    re.VERBOSE,
)
_SPACE = re.compile(rf"{BLANK}{{0,200}}+".encode())
_NUMBER = re.compile(rb"-?\d[\d.]{3,99}+(?=\s{0,99}+[,}\]]|\\+n)")
_JSON_CONTAINER = re.compile(rf"(?:[\[{{]{BLANK}{{0,99}}+){{1,9}}+(?:{QUOTE}|\d{{4}})".encode())
_DESCRIBING_FIELD = re.compile(rf"{QUOTE}(?:{'|'.join(map(re.escape, DESCRIBING_FIELDS))}){QUOTE} ?:".encode())
_HOLDING_FIELD = re.compile(rf"{QUOTE}(?:value|default){QUOTE} ?: ?{QUOTE}\w".encode())
_VALUE_FIELD_BELOW = re.compile(rf"\{{{NEW_LINE} *+{QUOTE}(?:value|default){QUOTE}: ?".encode())
_TEXT_OF_ELEMENT = re.compile(rb"(?:<!\[CDATA\[([^\n\xff]{1,512}?)\]\]>|([^<\n\xff]{1,8192}+))</")
_SCHEME = re.compile(rb"(?i)(?:bearer|basic|token|bot|apikey|negotiate|ntlm) +(?=[^\s=])")
_TYPE_AND_EQUALS = re.compile(rb"[A-Za-z&][\w.\[\]<>|?&' ]{1,40}? = ")
_MARKS = re.compile(rb"(?:\[REDACTED[\w:]{0,40}+\]){1,64}+")
_JOINED_TO_A_MARK = re.compile(rb"[!@$%^*_+=~-]{0,8}+[A-Za-z0-9]")
_SHELL_DEFAULT = re.compile(rb"""\$\{[\w.-]{1,80}+:?[-=:]([^{}\s\xff]{1,256}+)\}""")
_FALLBACK = re.compile(
    r"[^\n;\xff]{0,120}?(?:\|\||\?\?|\?:| or|default ?[=(]?|(?i:env|environ\.get|env\.fetch)\([^,()\n\xff]{1,60},)"
    rf" ?(?={QUOTE})".encode()
)
_WRAPPER = re.compile(rf"(?:new )?[\w.:\[\]]{{1,40}}+\((?=b?{QUOTE})|\(?\s{{0,40}}+(?=b?{QUOTE})".encode())
_ONE_STRING_CALL = re.compile(rb"(?i)secret|byte|from|string|encode|hash")

# YAML may put a value on the lines below its name: a block of text, a list of plain items, or one plain value.
_BLOCK_START = re.compile(rf"[|>][+-]?({NEW_LINE})( {{1,80}}+)".encode())
_NO_FIELD = r"""(?![#\s\xff]|["']?[\w./-]{1,80}+["']?:(?:\s|\\+[rn]|\Z))"""
_ONE_WORD = rf"""(?=[^\s(\xff]{{1,512}}?(?:{LINE_BREAK}|"|\Z))"""
_LIST_START = re.compile(rf"({NEW_LINE})( {{0,80}}+- ){_NO_FIELD}{_ONE_WORD}".encode())
_NEXT_LINE = re.compile(rf"{NEW_LINE} {{1,80}}+(?!- ){_NO_FIELD}{_ONE_WORD}".encode())
_FIELD_BELOW = re.compile(
    rf"(?:{NEW_LINE} {{1,80}}+(?i:type|description|noecho|sensitive):[^\n\\\xff]{{0,200}}+){{0,4}}+"
    rf"{NEW_LINE} {{1,80}}+(?i:value|default): ".encode()
)
_LINE_START = re.compile(rb'(?:\A|\n|\\n|"|\d[:\t-]|\\t|\xe2\x86\x92)[ +-]*+\Z')
WHOLE_LINE_NAMES = (b"cookie", b"cookies", b"authorization", b"passphrase", b"mnemonic")
OUTCOME = re.compile(
    rb"""(?i)expired|invalid|missing|required|optional|revoked|unknown|empty|unset|set|valid|ok|failed|error|denied
      |incorrect|wrong|changed|updated|enabled|disabled|present|absent|mismatch|malformed|unauthorized|include|omit
      |same-origin|inherit|read|write|auto|default|always|never|bearer|basic|value|string|object|function|\.\.\.""",
    re.VERBOSE,
)
_EXAMPLE = re.compile(rb"(?:my|test|example|dummy|fake|sample|some)[_-](?:[a-z]++[_-])?(?:secret|password|key|token)")
_NAME_OF_A_SECRET = re.compile(rb"(?:[a-z]++[_-])++(?:credentials?|creds|tls|certs?|auth|config)")  # kept elsewhere
_COMPLAINT = re.compile(rb"(?i)(?:unexpected|invalid|unknown|bad|illegal|expected|unrecognized|next|current|param) \Z")
_MORE_WORDS = re.compile(rb"[,.:;]? {1,2}[A-Za-z(`'\"\[-]")


class NamedValue:
    """`name` starts at `start`, and its value at `at`. Between them are the name's closing `quote` and `separator`."""

    __slots__ = ("at", "data", "name", "quote", "scan", "separator", "start")

    def __init__(self, scan: Scan, start: int, at: int, name: bytes, quote: bytes, separator: bytes) -> None:
        scan.spend(14)
        self.scan = scan
        self.data = scan.data
        self.start = start
        self.at = at
        self.name = name
        self.quote = quote
        self.separator = separator

    def spans(self) -> list[ByteSpan]:
        data, separator = self.data, self.separator.strip()
        if separator == b">":
            return self._element()
        if separator == b":" and self.quote:
            self.at = self.scan.end_of(_SPACE, self.at)
            if data[self.at : self.at + 1] in b"[{-0123456789":
                return self._json_value()
        elif separator == b":":
            if self.name == b"PASS" or (self.separator == b":" and data.startswith(b":", self.at)):
                return []  # a test's verdict, or token::Kind
            if data[self.at : self.at + 1] in b"\r\n\\" and not _OPENING_QUOTE.match(data, self.at):
                return self._below()
            typed = _TYPE_AND_EQUALS.match(data, self.at)
            if typed:
                self.at, self.separator = typed.end(), b" = "
        return self.on_this_line()

    def on_this_line(self) -> list[ByteSpan]:
        opening = _OPENING_QUOTE.match(self.data, self.at)
        if opening:
            return self._quoted(opening)
        if self.separator.strip() in (b",", b"==", b"===", b"!=", b"!=="):
            return []
        return self._bare()

    def _element(self) -> list[ByteSpan]:
        opens = self.scan.before(self.start, 24).rstrip(b"abcdefghijklmnopqrstuvwxyz:").endswith(b"<")
        return self.text_of_element() if opens else []

    def text_of_element(self) -> list[ByteSpan]:
        self.scan.spend(10)
        text = _TEXT_OF_ELEMENT.match(self.data, self.at)
        if text and text.lastindex and is_secret_string(self.name, text[text.lastindex]):
            return [(*text.span(text.lastindex), SECRET, b"")]
        return []

    def _json_value(self) -> list[ByteSpan]:
        """A number or a container. Its mark is put in quotes, so that the JSON stays valid."""
        data, at = self.data, self.at
        number = _NUMBER.match(data, at)
        if number and self.name.lower() != b"pass":
            return [(at, number.end(), SECRET, self.quote)]
        if not _JSON_CONTAINER.match(data, at):
            # With a diff's sign or a number before each line, only a field can be masked, and not the whole object.
            field = _VALUE_FIELD_BELOW.match(data, at)
            return self._string_at(field.end()) if field else []
        self.scan.spend(10)
        head = self.scan.after(at, 2 * ENOUGH_TO_JUDGE).partition(b"}")[0]
        if data.startswith(b"{", at) and _DESCRIBING_FIELD.search(head) and not _HOLDING_FIELD.search(head):
            return []
        if self.scan.before(self.start, 1) in (b"/", b"+") or b'"./' in head or is_in_a_program(self.scan, at):
            return []  # a module, a media type or a program's own structure
        return [(at, extents.container_end(self.scan, at), SECRET, self.quote)]

    def _below(self) -> list[ByteSpan]:
        data, scan = self.data, self.scan
        scan.spend(8)
        if not self._starts_a_line():
            return []
        items = _LIST_START.match(data, self.at)
        if items:
            first = extents.head(extents.BARE, data, items.end()).strip(b"\"'")
            # A list under `secrets:` names secrets that are kept elsewhere.
            is_name = self.name.lower() == b"secrets" or SECRET_WORD.search(first) or is_in_a_program(scan, self.at)
            if is_stand_in(first) or (is_name and not is_generated(first)):
                return []
            return [(items.end(), extents.block_end(scan, items), SECRET, b"")]
        below = _FIELD_BELOW.match(data, self.at) or _NEXT_LINE.match(data, self.at)
        if not below:
            return []
        self.at, self.separator = below.end(), b": "
        return self.on_this_line()

    def _starts_a_line(self) -> bool:
        return bool(_LINE_START.search(self.scan.before(self.start, 48)))

    def _quoted(self, opening: re.Match[bytes]) -> list[ByteSpan]:
        data, start = self.data, opening.end()
        if not self.quote and len(opening[2]) == 1 and _AFTER_A_PROMPT.match(data, start):
            return []
        if opening[2] == b"`" and self.separator == b"=" and self.name.isupper():
            return []  # a shell runs it
        end = extents.string_end(self.scan, start, len(opening[1]), opening[2])
        scheme = _SCHEME.match(data, start, end)
        value = data[scheme.end() if scheme else start : min(end, start + ENOUGH_TO_JUDGE)]
        self.scan.spend(len(value) // 3)
        if not is_secret_string(self.name, value):
            return self._shell_default(start)
        if not is_unlike_a_word(value) and not self._is_secret_word_in_quotes(value):
            return []
        spans = [(scheme.end() if scheme else start, end, SECRET, b"")]
        if data.startswith(b'" -> "', end) and self.separator != b",":  # Terraform's plan has the old and the new
            return spans + self._string_at(end + len(b'" -> '))
        return spans

    def _is_secret_word_in_quotes(self, value: bytes) -> bool:
        if OUTCOME.fullmatch(value):
            return False
        name = self.name.decode(errors="replace")
        if is_password(name) and name != "pass":
            is_doubtful = len(value) < 4 or _EXAMPLE.fullmatch(value)
            return not is_doubtful or not is_in_a_program(self.scan, self.start)
        # Programs are full of constants such as THEME_KEY = "app-theme" and token = "comma".
        is_constant = self.separator.strip() != b"=" and b"=" in self.separator and self.separator != b"=>"
        if is_constant or (self.separator == b" = " and "_KEY" in name):
            return False
        return not is_in_a_program(self.scan, self.start)

    def _shell_default(self, start: int) -> list[ByteSpan]:
        default = _SHELL_DEFAULT.match(self.data, start)
        if default and is_secret_string(self.name, default[1]):
            return [(*default.span(1), SECRET, b"")]
        return []

    def _bare(self) -> list[ByteSpan]:
        data, scan, at = self.data, self.scan, self.at
        marks = _MARKS.match(data, at)
        if marks:  # what an edit has joined to a mark is still part of the value
            rest = marks.end()
            if _JOINED_TO_A_MARK.match(data, rest):
                return [(rest, extents.value_end(scan, extents.BARE, rest, keeps_punctuation=False), SECRET, b"")]
            return []
        if data.startswith(b"${", at):
            return self._shell_default(at)
        block = _BLOCK_START.match(data, at)
        if block:
            first_line = extents.head(extents.TO_LINE_END, data, block.end())
            if is_stand_in(first_line) or is_sentence(first_line):
                return []
            return [(block.end(), extents.block_end(scan, block), SECRET, b"")]

        before = scan.before(self.start, 8)
        scheme = _SCHEME.match(data, at)
        extent = extents.BARE
        if before.endswith((b"?", b"&", b"&amp;")):
            extent = extents.IN_QUERY
        elif scheme:
            at = scheme.end()
        value = extents.head(extent, data, at)
        scan.spend(len(value) // 3)
        if not value or is_stand_in(value) or extents.TEMPLATE.match(data, at):
            return self._within_expression() if value.startswith((b"(", b"{{")) else []
        if self._is_wording(value, at + len(value)):
            return []
        if is_expression(scan, self.name, self.separator, before, at, value):
            return self._within_expression()
        if extent is extents.BARE and not scheme and not self.quote and self._takes_whole_line(value, at):
            extent = extents.TO_LINE_END
        return [(at, extents.value_end(scan, extent, at, keeps_punctuation=self._is_setting()), SECRET, b"")]

    def _is_setting(self) -> bool:
        """In a file of settings, a full stop or a bracket at the end of the line is part of the value."""
        return self.data[self.start - 1 : self.start] in b"\n" and self.separator == b"="

    def _takes_whole_line(self, value: bytes, at: int) -> bool:
        if self.name.lower().endswith(WHOLE_LINE_NAMES):
            return True
        has_more_words = value.isalpha() and self.separator == b": " and _MORE_WORDS.match(self.data, at + len(value))
        return bool(has_more_words) and self._starts_a_line()

    def _is_wording(self, value: bytes, end: int) -> bool:
        """A count, a label or the start of a sentence: `PASS=3`, `invalid token: expired`, `token: the one to use`."""
        if value.isdigit():
            is_count = self.name.lower() == b"pass" and len(value) < 5
            return is_count or (len(value) < 4 and self.separator != b"=")
        if not value.isascii():
            return not is_secret_string(self.name, value)
        if is_generated(value):
            return False
        if OUTCOME.fullmatch(value) or repeats_name(self.name, value):
            return True
        if self.name.lower() == b"secret" and _NAME_OF_A_SECRET.fullmatch(value):
            return True
        if b":" not in self.separator or not self.name.isascii():
            return False
        before = self.scan.before(self.start, 16)
        is_scope = self.separator == b":" and not self.quote and before.endswith((b'"', b"'"))  # "secrets:list"
        if is_scope or _COMPLAINT.search(before):
            return True
        if not _MORE_WORDS.match(self.data, end) or b"=" in value:
            return False
        self.scan.spend(10)
        rest = extents.head(extents.TO_LINE_END, self.data, self.at)
        return is_sentence(rest) or (value[:1].isupper() and b"=" not in rest)

    def _within_expression(self) -> list[ByteSpan]:
        """The literal in `SecretStr("x")`, `os.getenv("DB", "x")` and `given || "x"`."""
        data = self.data
        self.scan.spend(8)
        wrapper = _WRAPPER.match(data, self.at)
        if wrapper and (len(wrapper[0].strip()) < 2 or _ONE_STRING_CALL.search(wrapper[0])):
            spans = self._string_at(wrapper.end())
            if spans and is_generated_literal(data[spans[0][0] : spans[0][1]]):
                return spans
        fallback = _FALLBACK.match(data, self.at)
        return self._string_at(fallback.end()) if fallback else []

    def _string_at(self, at: int) -> list[ByteSpan]:
        return NamedValue(self.scan, self.start, at, self.name, b"", b",").on_this_line()
