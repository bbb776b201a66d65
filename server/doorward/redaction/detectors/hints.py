"""Places that only hint at a secret, since they hold other things too. Here the value must also look like one."""

import re
from collections.abc import Callable, Sequence

from doorward.redaction.detectors.commands import ARGUMENT, STRING
from doorward.redaction.detectors.detector import (
    BLANK,
    QUOTE,
    SECRET,
    ByteSpan,
    Detector,
    Evidence,
    Scan,
)
from doorward.redaction.detectors.literals import is_generated_literal, is_long_and_random, may_be_chosen
from doorward.redaction.detectors.names import is_about_a_secret

_ANY_ARGUMENT = r"(?:\{[^\n{}\xff]{0,120}+\}|[^\n,(){}\xff]{1,120}+)"
_USER = r"""[\\"]*+[a-z][\w.-]{0,40}+[\\"]*+"""
_ENDS_THE_LINE = r"""(?= *+(?:[\r\n"]|\\[rn"]|\Z| #))"""
_BARE_WORD = r"([\w!@#$%^*+=-]{6,128}+)"
_VALUE = rf""" *+(?:{STRING}|{_BARE_WORD}{_ENDS_THE_LINE})"""
_QUALIFIED_NAME = (
    r"(?:[Pp]ass(?:word|wd)|[Ss]ecret|token|[Kk]ey|密码)"
    r"(?:_v\d| \d\d?|\[\d+\]| \([\w -]+\)|（[^\s）]+）| As String)|[Pp]assword(?:_[a-z]+|[A-Z][a-z]+)"
)
_QUALIFIED = rf"""(?:{_QUALIFIED_NAME})(?:\\*["'])? *(?:[:=]|：)"""
_QUALIFIED_CUE = _QUALIFIED.replace(r"[^\s）]", r"\S")
_AFTER_A_QUALIFIED_NAME = re.compile(_VALUE.encode())
_QUALIFIER = re.compile(rb"[Pp]assword_?([A-Za-z]++)")
_LOGS_IN = (
    r"[:.]auth|Auth|[Aa]uthenticat(?:e|ion)|Credentials?|Sequelize|Connection|FTP|WiFi\.begin|_bind_s|create_\w*user"
    r"|jwt\.(?:sign|verify|encode|decode)|bcrypt\.\w+|password_hash"
)
# A link, a host or a file, a pair, words, or the name of an algorithm
_OTHER_STRING = re.compile(rb".*(?:://| |\.[a-z]{2,5}(?::\d++)?\Z)|\w++=\w|[HREP]S\d{3}\Z|[\d.]*\.")

Judge = Callable[[bytes], bool]


def _is_password(value: bytes) -> bool:
    return may_be_chosen(value) and not _OTHER_STRING.match(value)


def _hint(trigger: str, rest: str, judge: Judge = _is_password) -> Detector:
    """`rest` follows the trigger. Its last group is masked if `judge` agrees."""
    pattern = re.compile(f"(?:{trigger})".encode() + rest.encode())

    def locate(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
        found = pattern.match(scan.data, start, start + 1024)
        if not found or not found.lastindex:
            return ()
        scan.spend(8 + len(found[0]) // 3)
        return [(*found.span(found.lastindex), SECRET, b"")] if judge(found[found.lastindex]) else ()

    return Detector(trigger, locate, Evidence.CONTEXT, cost=5)


def _qualified(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    """`password_old: x`, `API key (read-only): x`, `char password[32] = "x"`"""
    found = _AFTER_A_QUALIFIED_NAME.match(scan.data, end)
    if not found or not found.lastindex:
        return ()
    scan.spend(10 + len(found[0]) // 2)
    qualifier = _QUALIFIER.match(scan.data, start, end)
    if qualifier and is_about_a_secret(qualifier[1].decode()):
        return ()
    value = found[found.lastindex]
    if scan.data[start : start + 3].lower() in (b"key", b"tok"):
        is_secret = is_long_and_random(value)
    else:
        is_secret = _is_password(value)
    return [(*found.span(found.lastindex), SECRET, b"")] if is_secret else ()


HINT_DETECTORS = (
    Detector(_QUALIFIED, _qualified, Evidence.CONTEXT, cost=5, cues=(_QUALIFIED_CUE,)),
    # Short forms of the word, which a compiler's pass and a test's have too
    _hint(r"""(?:[a-z_]Pass|[a-x_.]pass|(?i:psw|\bpw|\.pw|mima|secretcode))(?:\\*["'])? *[:=]""", _VALUE),
    _hint(r"(?:[Pp]assword|pwd|secret|token|_key) (?:<-|->) ", _VALUE),
    _hint(r"\{(?:\w+_)?password, ", rf"(?:<<)?{STRING}"),  # Erlang
    # Redis, as typed and as MONITOR prints it
    _hint(r"""\bAUTH(?:\\*")? |> auth """, rf"(?!PLAIN |LOGIN )(?:{_USER} )?{ARGUMENT}{_ENDS_THE_LINE}"),
    # The last of the strings among the first arguments of a call that logs in, signs or hashes
    _hint(rf"(?:{_LOGS_IN})\(", rf"(?:{_ANY_ARGUMENT}, *+){{0,2}}{STRING}(?=[,)])"),
    _hint(r"\b(?:MD5|md5|SHA[12]?|crypt)\('", r"([^\n'\xff]{6,128}+)'(?:, ?(?:\d|gen_salt)|\) (?i:where))"),
    # A browser's test fills in a form
    _hint(r"""[Pp]assword[\]"']*\)\.(?:type|fill|send_keys|sendKeys)\(""", STRING),
    _hint(r"<[Pp]assword ", r"[^<>\n\xff]{1,200}+>([^<\s\xff]{6,256}+)</"),
    # A user and a password as one word
    _hint(r"(?:--user|[Ll]ogin:|[Aa]ccount:|http -a) ", rf"[\w.@-]{{1,64}}+(?::| ?/ ?){_BARE_WORD}"),
    _hint(r"@[a-z0-9-]+\.[a-z.]+:", rf"(?!\d{{1,5}}\b|[\w-]++/){_BARE_WORD}{_ENDS_THE_LINE}", is_generated_literal),
    # A secret that follows the id of its key
    _hint(
        r"\b(?:LTAI|AKID|AKIA|AKLT|AC[0-9a-f]{8})",
        rf"""\w{{12,60}}+(?:{BLANK}|[\\"',:|]){{1,24}}+([\w+/=-]{{28,64}}+)""",
        is_long_and_random,
    ),
    _hint(r"\b(?:acme_)?dns ", r"[a-z]{3,20}+ ([\w-]{20,128}+)", is_long_and_random),  # Caddy
    _hint(r" (?:-b|--cookie) ", rf"{QUOTE}[\w.-]++=([\w%+/=.-]{{16,256}}+)", is_generated_literal),
)
