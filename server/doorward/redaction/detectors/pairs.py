"""A sensitive name that leads to its value: `token=x`, `--secret x`, `ENV TOKEN x`, `getenv("TOKEN", "x")`."""

import re
import string
from collections.abc import Sequence
from functools import lru_cache

from doorward.redaction.detectors import extents
from doorward.redaction.detectors.detector import (
    BLANK,
    LINE_BREAK,
    NEW_LINE,
    QUOTE,
    SECRET,
    WORD_START,
    ByteSpan,
    Detector,
    Evidence,
    Locator,
    Scan,
    confirmed_by,
    in_any_spelling,
)
from doorward.redaction.detectors.literals import (
    is_generated,
    is_generated_literal,
    is_long_and_random,
    is_secret_string,
    is_stand_in,
    is_unlike_a_word,
    may_be_chosen,
)
from doorward.redaction.detectors.names import (
    CHINESE_NAMES,
    CHINESE_PASSWORDS,
    NAME_ENDING,
    VAGUE_ENDING,
    is_password,
    is_sensitive,
    may_be_sensitive,
)
from doorward.redaction.detectors.values import OUTCOME, WHOLE_LINE_NAMES, NamedValue

ENDING = f"(?i:{NAME_ENDING}|{in_any_spelling(CHINESE_NAMES)})"
_NAME_CUES = (rf"{ENDING}(?:[^\w.]|$)",)
ANY_QUOTE = r"""\\*["']"""  # for triggers, where a counted repeat would cost states

_NAME_BYTES = (string.ascii_letters + string.digits + "_.-").encode()
_LONGEST_NAME = 64
_GAP = r"[ \t\x{a0}\x{3000}]*"
_WIDE_SPACE = re.compile(rb"\xc2\xa0|\xe3\x80\x80")

_SEPARATOR = r"(?:=>|:=|\?=|[=!]==?|[:=：＝>]|\\+uff1a|%3[ADad])"
_PAIR = rf"{ENDING}(?:{ANY_QUOTE}\]?|\*\*|`|\[\]| string)?{_GAP}{_SEPARATOR}(?:\*\* )?{_GAP}"
_PAIR_PARTS = re.compile(rf"(?s)(.*{ENDING})(?!\w)({QUOTE}|)(?:[\[\]*`]| string)*(.*)".encode())

_TAG = re.compile(rb"[0-9a-f]{1,16}+\]")
_PLAINLY_CODE = re.compile(
    rb"""(?:None|null|str|string|(?:self|this)\.[a-z_]{1,64}+|os\.environ\[["']\w{1,64}+["']\]|([a-z_]{3,64}+))"""
    rb"[,)](?:[\s:;,)]|\Z)"
)
_PLAINLY_AN_OUTCOME = re.compile(rb"""["']?([A-Za-z]{2,12}+)["']?(?:[\r\n]|\\n|\Z)""")
_QUOTED_WORD = re.compile(rb"""(\\?"|')([\w-]{1,64}+)\1(?=[,}\r\n]|\\n| \})""")
_PLAIN_SEPARATORS = (b"=", b" = ", b":", b": ", "：".encode())
_PLAINLY_RANDOM = re.compile(  # digits and letters alternate twice, as they hardly do in a name
    rb"""(\\?"|'|)(?=[A-Z]?[a-z]{0,8}+\d++[a-z]{1,8}+\d)([A-Za-z0-9]{8,200}+)\1(?=[\r\n]|\\n|\Z| [^=]|(?<=["'])[,}])"""
)

_VERB = rf"(?:{_GAP}(?:[为是]|改[为成]|设置?[为成])[:：]?| (?:is|was)(?: now)?:? | (?:set |changed |reset )?to )"
_SAID = f"{ENDING}{_VERB}{_GAP}"
_CHINESE_PASSWORD = in_any_spelling(CHINESE_PASSWORDS)
_IN_CHINESE = rf"(?:{_CHINESE_PASSWORD})[ \t\x{{3000}}]*\w"
_SAID_WORD = re.compile(r"""(?:\\*+["'`]|“|「)?+([!#-&(-+\--\[\]-_a-~]{1,256}+)""".encode())

_HOST_OR_FILE = re.compile(rb"\.[a-z]{2,5}\Z|\.\d++\.\d|/.*/")
# "The password for root is x", "with the password `x`"
_DESCRIBED = r"(?i:password|passphrase)(?: (?:is generated )?(?:for|of) | [`“])"
_DESCRIBED_VALUE = re.compile(
    r"""\w++(?: (?:`|“)|[^\n\xff]{1,80}?(?::| is) ++(?:\\*+["'`])?+)([!#-&*+\--Z^_a-z~]{6,128}+)(?![(\[])""".encode()
)

# After a name and a space comes a secret only if the name is a flag's or a directive's, or if it looks like one.
_SPACED = rf"{ENDING}(?:{ANY_QUOTE})?(?:(?:[ \t]|\\t)+[^\s=:]|,\w)"
_SPACED_PARTS = re.compile(rf"{ENDING}()(?:{QUOTE})?(?:,|(?:[ \t]|\\t)++(?:(?:\||│) ++)?)".encode())
_DIRECTIVE = re.compile(
    rb"""(?:\b|\\[nt])(?:ENV|ARG|[Ss]et[Ee]nv|setx|define|set(?:\ -\w+|(?=\ \$))|config(?:\ --global)?
        |(?:\w*Header|config|configure)\ (?:set|add|append)|header(?:_up|_down)?|\w+[_-](?:header|param)
    )[\ \t]+\\*["']?[$+]?\Z""",
    re.VERBOSE,
)
_AFTER_A_MENTION = re.compile(  # "use --token to log in"
    rb"(?:to|and|or|for|if|in|on|of|as|at|by|is|was|with|without|when|instead|the|an?|it|not|can|must|will|should"
    rb"|flags?|options?|arguments?|parameters?|[-<\[|=].*)[.:]?"
)
_LAST_WORD = re.compile(
    rf"""(?:{QUOTE})?([^\s"'`;,|<>\\\x80-\xff]{{6,512}}+)(?:{QUOTE})?;? *+(?:{LINE_BREAK}|[|#"]|\Z)""".encode()
)
# A call, a pair, a duration, a link or a date
_OTHER_WORD = re.compile(rb"[\w.]++[(\[]|\w++=\w|.*[)\]}:]\Z|\d+[a-z]{1,3}\Z|\w++://|\d++[.:/-][\d.:T/-]++Z?\Z")
_TEST_THAT_PASSED = re.compile(rb"(?:PASS|pass) ++(?:[\w.-]{1,80}+[/:]|[Tt]est|[\w-]{1,80}+\.(?:test|spec)\.)")
_ID_IN_A_SENTENCE = re.compile(rb"[a-z] token [0-9a-f]{6,16}+\b")
_STARTS_A_SETTING = re.compile(rb"(?:\A|\n|\\n|\d[:\t-]|[|>:])[ \t+-]*+\Z")

# A name and its value as neighbours in a list, or as the arguments of a call.
_LISTED = (
    rf"{ENDING}(?:{ANY_QUOTE} *(?:,|\)? *(?:\|\||\?\?|\?:|or |\{{)|\]|\)\.unwrap_or)| *(?:\|\||\?\?)|\({ANY_QUOTE})"
)
_LISTED_PARTS = re.compile(
    rf"{ENDING}()(?:{QUOTE} *+,{BLANK}{{0,80}}+(?:default(?:Value)? ?[=:] ?)?+"
    rf"|(?:{QUOTE}[)\]]?)? *+(\|\||\?\?|\?:|or |(?<=\) )\{{(?= {QUOTE})|\.unwrap_or\w*+\((?:\|_\|)?) *+|(\())".encode()
)
_SETTER_OR_GETTER = re.compile(
    rb"""(?i)(?:define|set\w*|put\w*|\w*header|\w*env\w*(?:\.\w+)?|getproperty|getordefault|config\w*(?:\.get)?)\(\s*\\*["']\Z"""
)
_OPENS_A_PAIR = re.compile(rf"[(\[]{QUOTE}\Z".encode())
_LAST_ARGUMENT = re.compile(rf"{QUOTE}\)".encode())
_NEXT_FLAG = re.compile(rf"(?:{QUOTE})?-(?:-|\w(?![\w-]))".encode())
_IN_YAML_LIST = rf"--[\w-]*{ENDING}(?:{ANY_QUOTE})? *(?:\r?\n|\\+[rn])"
_NEXT_ITEM = re.compile(rf"(--[\w-]*+)(?:{QUOTE})? *+{NEW_LINE} *+- ++".encode())

_SHELL_DEFAULT = rf"\$\{{[\w.-]*{ENDING}:?[-=:]"
_VAGUE_PAIR = (
    rf"(?i:{VAGUE_ENDING})(?:{ANY_QUOTE}\]?)? *(?:=>|:=|[:=]) *(?:\[\]byte\()?(?:b?{ANY_QUOTE})?[\w+/.~-]{{12}}"
)
_VAGUE_PARTS = re.compile(rb"""[A-Za-z]++()[^\w+/.~-]++(?:b(?:yte\()?\\*+["'])?([\w+/.~-]{19,512}+=*+)(?![(\[\w])""")


def name_detector(trigger: str, locate: Locator, cost: int) -> Detector:
    """For a trigger with `ENDING` in it. They share a cue, since that is slow to compile."""
    return Detector(trigger, locate, Evidence.NAME, cost, cues=_NAME_CUES)


def name_start(scan: Scan, position: int) -> int:
    """Where the name starts that goes on at `position`."""
    before = scan.data[max(position - _LONGEST_NAME, 0) : position]
    outside = before.rstrip(_NAME_BYTES)
    start = position - len(before) + len(outside)
    if outside.endswith(b"\\") and start < position and scan.data[start] in b"nrt":
        return start + 1
    return start


def names_a_secret(scan: Scan, name: bytes) -> bool:
    """For a name that matches `ENDING`."""
    scan.pay_once_for(name)
    return name[-6:-4] == b"\\u" or is_sensitive(name.decode(errors="replace"))


@lru_cache(maxsize=1024)
def _pair_parts(head: bytes) -> tuple[bytes, bytes, bytes] | None:
    """The name, its closing quote and the separator."""
    found = _PAIR_PARTS.match(head)
    return found and (found[1], found[2], _WIDE_SPACE.sub(b" ", found[3]).replace(b"** ", b" "))


def _pair(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    data = scan.data
    start = max(name_start(scan, start), end - 3 * _LONGEST_NAME)
    head = data[start:end]
    scan.pay_once_for(head)
    parts = _pair_parts(head)
    if not parts or not names_a_secret(scan, parts[0]) or data.endswith((b"${", b"${{ "), 0, start):
        return ()  # a variable in braces is left to `_shell_default`
    if data.endswith(b"test:", 0, start):
        return ()  # the name of a script or an event, such as "test:cookies"
    if data.endswith(b"[REDACTED:", 0, start) and _TAG.match(data, end):
        return ()  # the kind and tag of a mark
    # A log may have one of these on every line.
    outcome = _PLAINLY_AN_OUTCOME.match(data, end)
    if head.startswith(b"PASS:") or (outcome and OUTCOME.fullmatch(outcome[1])):
        return ()
    scan.spend(1)
    # A program may have several of these on every line.
    code = _PLAINLY_CODE.match(data, end)
    if code and (not code[1] or parts[0].endswith(code[1])):
        return ()
    # Logs and exports may have thousands of plainly random values, and those need no closer look.
    plain = _PLAINLY_RANDOM.match(data, end)
    if plain and parts[2] in _PLAIN_SEPARATORS and not parts[0].lower().endswith(WHOLE_LINE_NAMES):
        return [(*plain.span(2), SECRET, b"")]
    # A parser's output may have `"token": "comma"` on every line.
    word = _QUOTED_WORD.match(data, end)
    if word and head + word[0] in scan.masked_pairs:
        return [(*word.span(2), SECRET, b"")]
    spans = NamedValue(scan, start, end, *parts).spans()
    if word and spans == [(*word.span(2), SECRET, b"")]:
        scan.masked_pairs.add(head + word[0])
    return spans


def _generated_word(scan: Scan, at: int) -> Sequence[ByteSpan]:
    word = _SAID_WORD.match(scan.data, at)
    value = word[1].rstrip(b".;)") if word else b""
    if word and is_generated_literal(value) and b"(" not in value:
        return [(word.start(1), word.start(1) + len(value), SECRET, b"")]
    return ()


def _said(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    """`my password is hunter2`, `密码是abc123`. In Chinese, Latin letters after 是 are no part of the sentence."""
    if scan.data[start:end].isascii():
        return _generated_word(scan, end)
    word = _SAID_WORD.match(scan.data, end)
    if word and len(word[1]) > 3 and is_secret_string(b"", word[1]):
        return [(word.start(1), word.start(1) + len(word[1].rstrip(b".;)")), SECRET, b"")]
    return ()


def _described(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    found = _DESCRIBED_VALUE.match(scan.data, start)
    if not found:
        return ()
    value = found[1].rstrip(b".")
    scan.spend(12 + len(value) // 4)
    if may_be_chosen(value) and not _OTHER_WORD.match(value) and not _HOST_OR_FILE.search(value):
        return [(found.start(1), found.start(1) + len(value), SECRET, b"")]
    return ()


def _after_chinese_name(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    return _generated_word(scan, end - 1)


def _spaced(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    data = scan.data
    if _TEST_THAT_PASSED.match(data, start) and data[start - 1 : start] in b" \n":
        return ()
    scan.spend(6)
    parts = _SPACED_PARTS.match(data, start, end + 80)
    if not parts or _ID_IN_A_SENTENCE.match(data, max(start - 2, 0)):
        return ()
    start, at = name_start(scan, start), parts.end()
    name = data[start : parts.start(1)]
    is_flag = name.startswith(b"--") or (name.startswith(b"-") and data.endswith(b" ", 0, start))
    if is_flag or _DIRECTIVE.search(scan.before(start, 24)):
        scan.spend(4)
        word = extents.head(extents.BARE, data, at)
        # Help texts have a flag's metavariable in capitals, or its description after a wide gap.
        is_help = is_flag and ((word.strip(b"_").isupper() and not is_generated(word)) or data.endswith(b"  ", 0, at))
        is_mention = is_help or not word.isascii() or _AFTER_A_MENTION.fullmatch(word)
        if is_mention or not names_a_secret(scan, name):
            return ()
        is_sure = is_flag or name.isupper() or b"-" in name or b"_" in name or name == b"Authorization"
        if is_sure or is_generated(word):
            return NamedValue(scan, start, at, name, b"", b"=").on_this_line()
        return ()
    second_name = _SPACED_PARTS.match(data, at, at + 100)  # AccessKey Secret x
    if second_name:
        parts, at, name = second_name, second_name.end(), data[at : second_name.start(1)]
    last = _LAST_WORD.match(data, at)
    if not last or _OTHER_WORD.match(last[1]):
        return ()
    scan.spend(8 + (len(last[1]) >> 3))
    is_setting = b"_" in name or b"|" in parts[0]  # and so no word of a sentence
    looks_secret = is_unlike_a_word(last[1]) if is_setting else is_generated(last[1])
    if not looks_secret and is_password(name.decode(errors="replace")):
        looks_secret = _STARTS_A_SETTING.search(scan.before(start, 24)) is not None and may_be_chosen(last[1])
    if looks_secret and names_a_secret(scan, name) and not is_stand_in(last[1]):
        return [(*last.span(1), SECRET, b"")]
    return ()


def _listed(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    data = scan.data
    parts = _LISTED_PARTS.match(data, start, end + 120)
    if not parts or _NEXT_FLAG.match(data, parts.end()):
        return ()
    start = name_start(scan, start)
    name = data[start : parts.start(1)]
    if not names_a_secret(scan, name):
        return ()
    spans = NamedValue(scan, start, parts.end(), name, b"", b",").on_this_line()
    is_sure = parts[2] or name.startswith(b"--") or _SETTER_OR_GETTER.search(scan.before(start, 32))
    if not spans:
        return ()
    if parts[3]:  # setPassword("x"), but not set_password("service", "user", "x")
        if not _LAST_ARGUMENT.match(data, spans[0][1]):
            return ()
        is_sure = name.rpartition(b".")[2].startswith((b"set", b"with")) and is_password(name.decode(errors="replace"))
    elif not is_sure and not _OPENS_A_PAIR.search(scan.before(start, 8)):
        return ()
    return spans if is_sure or is_generated(data[spans[0][0] : spans[0][1]][:256]) else ()


def _next_yaml_item(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    item = _NEXT_ITEM.match(scan.data, start, end + 256)
    if item and names_a_secret(scan, item[1]) and not _NEXT_FLAG.match(scan.data, item.end()):
        return NamedValue(scan, start, item.end(), item[1], b"", b": ").on_this_line()
    return ()


def _shell_default(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    name = scan.data[start + 2 : end].rstrip(b":-=")
    return NamedValue(scan, start, start, name, b"", b"=").on_this_line() if names_a_secret(scan, name) else ()


def _vague_pair(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    parts = _VAGUE_PARTS.match(scan.data, start, end + 600)
    if not parts:
        return ()
    start = name_start(scan, start)
    name = scan.data[start : parts.start(1)]
    if scan.before(start, 8).lower().endswith((b"gpg ", b"pgp ", b"public ", b"host ", b"cache ")):
        return ()
    scan.pay_once_for(name)
    if is_sensitive(name.decode()) and parts[2].isalnum() and is_password(name.decode()):
        return ()  # `_pair` has it
    scan.spend(6 + len(parts[2]) // 4)
    if may_be_sensitive(name.decode()) and is_long_and_random(parts[2]):
        return [(*parts.span(2), SECRET, b"")]
    return ()


PAIR_DETECTORS = (
    name_detector(_PAIR, _pair, cost=4),
    name_detector(_SAID, _said, cost=16),
    Detector(_DESCRIBED, _described, Evidence.NAME, cost=5),
    Detector(_IN_CHINESE, _after_chinese_name, Evidence.NAME, cost=14, cues=(_CHINESE_PASSWORD,)),
    name_detector(_SPACED, _spaced, cost=3),
    name_detector(_LISTED, _listed, cost=5),
    name_detector(_IN_YAML_LIST, _next_yaml_item, cost=16),
    name_detector(_SHELL_DEFAULT, _shell_default, cost=12),
    Detector(_VAGUE_PAIR, _vague_pair, Evidence.CONTEXT, cost=5),
    Detector(
        rf"{WORD_START}(?i:bearer) +[\w.~+/-]{{7}}",
        confirmed_by(r"(?i:bearer) +([\w.~+/-]{7,}[\w=]+)", is_generated_literal),
        Evidence.CONTEXT,
        cost=10,
    ),
    Detector(
        r"(?i)(?:[?&]|&amp;)(?:key|sig|sign|ticket|auth|(?:x-amz-|x-goog-|q-)?signature|code)=[\w%+/.~-]{8}",
        confirmed_by(r"[^=]++=([\w%+/=.~-]{16,}+)", is_generated_literal),
        Evidence.CONTEXT,
        cost=10,
    ),
)
