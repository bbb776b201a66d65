"""Secrets known by their form, or by the command that they stand in."""

import re
from collections.abc import Iterator
from typing import Any

from doorward.redaction.detectors.detector import (
    BLANK,
    BORDER,
    KEY,
    QUOTE,
    SECRET,
    WORD_START,
    ByteSpan,
    Detector,
    Evidence,
    as_key,
    as_secret,
    in_any_spelling,
)
from doorward.redaction.detectors.entries import ENTRY_DETECTOR
from doorward.redaction.detectors.literals import is_placeholder, is_unlike_a_word
from doorward.redaction.detectors.names import CHINESE_PASSWORDS
from doorward.redaction.detectors.pairs import PAIR_DETECTORS
from doorward.redaction.marks import RedactionStyle

TOKEN_PREFIX = "dwt_"

_VENDOR_KEYS = (
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}",  # Anthropic, OpenAI, OpenRouter
    r"sk-[A-Za-z0-9]{20,}[\w-]*",
    r"[sr]k_(?:live|test)_\w{16,}|whsec_\w{24,}",  # Stripe
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}",
    r"gl(?:pat|rt|dt|ptt)-[\w-]{20,}",
    r"(?:xox[abeprs]|xapp)-\d[\w-]{9,}",  # Slack
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",  # AWS
    r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",  # Google
    r"LTAI[A-Za-z0-9]{12,}|AKID[A-Za-z0-9]{28,}",  # Alibaba Cloud, Tencent Cloud
    r"(?:npm|hf|gsk|r8|dop_v1|shpat|lin_api|ntn)_[A-Za-z0-9]{30,}|(?:xai|pplx)-[A-Za-z0-9]{40,}",
    r"pypi-AgE[\w-]{30,}|dckr_pat_[\w-]{20,}|hvs\.[\w-]{24,}|AGE-SECRET-KEY-1\w{40,}",
    r"SG\.[\w-]{20,}\.[\w-]{20,}",  # SendGrid
)
# Apart from the keys, or the search for each of them would first follow an unfinished JWT to its end.
_JWT = r"eyJ[\w-]{8,}\.[\w-]{2,}\.[\w.-]*[\w-]|eyJ[\w-]{8,}\.eyJ[\w-]+"
_WEBHOOKS = (
    r"hooks\.slack\.com/(?:services|workflows)/|discord(?:app)?\.com/api/webhooks/"
    r"|open\.(?:feishu\.cn|larksuite\.com)/open-apis/bot/v2/hook/"
)

KEY_MARKER = r"-----(BEGIN|END) [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_KEY_DATA = re.compile(rb"[A-Za-z0-9+/]{16}")
_KEY_BODY = re.compile(
    rb"(?:(?:\s|\\++[rn])*+(?:[A-Z][\w-]++: [^\n\\\xff]*+|[A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/=]++(?=[\r\n]|\Z)))*+"
)
_KEY_LINE_REVERSED = re.compile(rb"\s*+[A-Za-z0-9+/=]++(?=[\r\n]|\Z)")
_LONGEST_KEY = 16 * 1024
_LINES_WITHOUT_DATA = 8  # headers, a blank, the short last line and a checksum

_DATABASES = (
    "mysql|mariadb|postgres|postgresql|mongodb|rediss?|valkey|amqps?|mssql|sqlserver|oracle|clickhouse|cassandra"
    "|neo4j|bolt|kafka|nats|mqtts?|ldaps?|memcached"
)
_HOST = r"(?:\[[\w:.%]+\]|[\w.%-]+)"
_CONNECTION = rf"""(?i)(?:{WORD_START}(?:{_DATABASES})(?:\+\w+)?://|\w://[^\s:/"'<>]*:[^\s/"<>]+@)[^\s"]*"""
_ADDRESS = re.compile(rf"(?i)(?:({_DATABASES})(?:\+\w{{1,20}})?)?://".encode())
_HOSTS = re.compile(rf"{_HOST}(?:(?::\d+)?,{_HOST}(?=[:/]))*+".encode())
_AUTHORITY = re.compile(rb"[^/<>]*+")
_QUERY_WITHOUT_LOGIN = re.compile(rf"{_HOST}(?::\d{{1,5}})?(?:/[^?#@]*+)?[?#][\w.%\[\]-]++=".encode())  # a:80?to=b@c

# Commands and statements that take a password without naming it in a pair.
_SAME_COMMAND = r"(?:[^\n|;&\\]|\\[^n])*?"
_ARGUMENT = rf"""(?:{QUOTE}([^\n"'\\]+){QUOTE}|([^\s"'`\\]+))"""
_IN_SQL = r"""'((?:[^\s,)']|'')(?:[^\n']|'')*)'"""
_IDENTIFIED = r"(?:IDENTIFIED|(?i:(?:create user|alter user|grant) [^\n;]*?identified))"
_COMMANDS = (
    rf"""curl [^\n]*?(?:-u|--user)[ =](?:{QUOTE})?[\w.@-]+:([^\s"'\\]+)""",
    rf"(?:mysql|mariadb)(?:-?(?:dump|admin|import|check))?(?: {_SAME_COMMAND})? -p{_ARGUMENT}",
    rf"(?:requirepass|masterauth) {_ARGUMENT}",
    rf"sshpass -p *{_ARGUMENT}",
    rf"redis-cli(?: {_SAME_COMMAND})? -a +{_ARGUMENT}",
    rf"""login [^\s\\]+{BLANK}+password ([^\s"\\]*\d[^\s"\\]*)""",  # .netrc
    rf"(?i:password(?: +|\( *)){_IN_SQL}",
    rf"""{_IDENTIFIED}(?i: (?:with \w+ )?by +)(?:{_IN_SQL}|\\*"([^\n"\\]+)\\*")""",
)


def _is_key_body(body: bytes, style: RedactionStyle) -> bool:
    """Each line may have a log's prefix or a string's quotes around it. Two markers alone must not hide a log."""
    if len(body) > _LONGEST_KEY or BORDER in body:
        return False
    has_data = [bool(_KEY_DATA.search(line)) for line in body.split(b"\n")]
    return has_data.count(False) <= _LINES_WITHOUT_DATA and (any(has_data) or not style.has_placeholders)


def _private_keys(data: bytes, matches: Iterator[Any], style: RedactionStyle) -> Iterator[ByteSpan]:
    """A whole key, or the half of one that a cut has left."""
    markers = [(match[1] == b"BEGIN", *match.span()) for match in matches]
    done = 0
    for (begins, start, end), (next_begins, next_start, next_end) in zip(
        markers, [*markers[1:], (True, len(data), 0)], strict=True
    ):
        if start < done:
            continue
        if begins:
            body = data[end:next_start]
            if not next_begins and _is_key_body(body, style):
                end = next_end
                yield start, end, KEY, b""
            elif (rest := _KEY_BODY.match(body)) and _KEY_DATA.search(rest[0]):
                end += rest.end()
                yield start, end, KEY, b""
        else:
            above, size = data[done:start][::-1], 0
            while line := _KEY_LINE_REVERSED.match(above, size):
                size = line.end()
            if _KEY_DATA.search(above, 0, size):
                yield start - len(above[:size].rstrip()), end, KEY, b""
        done = end


def _connections(data: bytes, matches: Iterator[Any], style: RedactionStyle) -> Iterator[ByteSpan]:
    for match in matches:
        # Not `list()`, which would keep the interpreter lock until the last of them is found.
        addresses = [address for address in _ADDRESS.finditer(data, *match.span())]  # noqa: C416
        for address, end in zip(addresses, [*(other.start() for other in addresses[1:]), match.end()], strict=True):
            start, is_database = address.end(), address[1]
            # People do not escape a database's password. In other URLs a slash ends the host.
            if not is_database and (authority := _AUTHORITY.match(data, start, end)):
                end = authority.end()
            credentials = b"" if _QUERY_WITHOUT_LOGIN.match(data, start, end) else data[start:end].rpartition(b"@")[0]
            user, _, password = credentials.partition(b":")
            if style.has_placeholders and is_placeholder(password):
                continue
            if password:
                yield start + len(user) + 1, start + len(credentials), SECRET, b""
            if style.definition:
                continue
            host_start = start + len(credentials) + 1 if credentials and b"/" not in user else start
            if (password or is_database) and (hosts := _HOSTS.match(data, host_start, end)):
                yield *hosts.span(), SECRET, b""


def _go_connections(data: bytes, matches: Iterator[Any], style: RedactionStyle) -> Iterator[ByteSpan]:
    """The password, and then the host."""
    for match in matches:
        if not (style.has_placeholders and is_placeholder(match[1])):
            for group in (1,) if style.definition else (1, 2):
                yield match.start(group), match.end(group), SECRET, b""


def _arguments(data: bytes, matches: Iterator[Any], style: RedactionStyle) -> Iterator[ByteSpan]:
    """Masks the one group that took part in the match."""
    for match in matches:
        if not (style.code and is_placeholder(match[match.lastindex])):
            yield match.start(match.lastindex), match.end(match.lastindex), SECRET, b""


def _unlike_words(data: bytes, matches: Iterator[Any], style: RedactionStyle) -> Iterator[ByteSpan]:
    yield from as_secret(data, (match for match in matches if is_unlike_a_word(match[1])), style)


def _bearers(data: bytes, matches: Iterator[Any], style: RedactionStyle) -> Iterator[ByteSpan]:
    for match in matches:
        if re.search(rb"\d|[a-z][A-Z].*[a-z][A-Z].*[a-z][A-Z]", match[1][:64]):  # not "bearer authentication"
            yield match.start(1), match.end(1), SECRET, b""


SECRET_DETECTORS = (
    Detector(rf"{TOKEN_PREFIX}[\w-]{{43,}}", evidence=Evidence.OWN),
    Detector(r"dw[tc]_[\w-]{30,}"),  # confirm tokens, and client tokens that have lost their end
    *PAIR_DETECTORS,
    ENTRY_DETECTOR,
    Detector(rf"{WORD_START}({'|'.join(_VENDOR_KEYS)})", as_key),
    Detector(rf"{WORD_START}({_JWT})"),
    Detector(r"\d{8}:(AA[\w-]{30,})", as_key),  # Telegram
    Detector(rf"(?:{_WEBHOOKS})([\w/-]{{16,}})"),
    Detector(
        r"(?i)(?:[?&]|&amp;)(?:key|sig|sign|ticket|auth|(?:x-amz-|x-goog-)?signature)=([\w%+/=.~-]{16,})",
        evidence=Evidence.CONTEXT,
    ),
    Detector(rf"(?i){WORD_START}bearer +([\w.~+/-]{{7,}}[\w=]+)", _bearers, Evidence.CONTEXT),
    Detector(r"""二维码解码URL[:：] *([^\s"\\]+)"""),  # whoever opens this link logs the bot in
    Detector(KEY_MARKER, _private_keys),
    Detector(_CONNECTION, _connections),
    Detector(r"""\w:([^\s:"']+)@tcp\(([\w.-]+)""", _go_connections),
    Detector(r"https?://([\w-]{16,})(?::(?:x-oauth-basic)?)?@", _bearers),  # a token in place of the user
    Detector(
        rf"(?:{in_any_spelling(CHINESE_PASSWORDS)})[ \t\x{{3000}}]*([\w+/@#!$%^*~-][\w+/=@#!$%^*~.-]*[\w=@#!$%^~])",
        _unlike_words,
        Evidence.CONTEXT,
    ),
    *(Detector(WORD_START + command, _arguments, Evidence.CONTEXT) for command in _COMMANDS),
)
