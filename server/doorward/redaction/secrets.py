"""Secrets known by their form, and those that Doorward holds."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, quote_plus

import re2

from doorward.redaction.literals import is_placeholder
from doorward.redaction.pairs import PAIR_RULE
from doorward.redaction.rules import BORDER, MASK, WORD_START, Kind, Rule, Span, Style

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
    r"eyJ[\w-]{8,}\.[\w-]{2,}\.[\w.-]*[\w-]|eyJ[\w-]{8,}\.eyJ[\w-]+",  # JWT
)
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


def _is_key_body(body: bytes, style: Style) -> bool:
    """Each line may have a log's prefix or a string's quotes around it. Two markers alone must not hide a log."""
    if len(body) > _LONGEST_KEY or BORDER in body:
        return False
    has_data = [bool(_KEY_DATA.search(line)) for line in body.split(b"\n")]
    return has_data.count(False) <= _LINES_WITHOUT_DATA and (any(has_data) or not style.has_placeholders)


def _private_keys(data: bytes, matches: Iterator[Any], style: Style) -> Iterator[Span]:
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
                yield start, end, MASK
            elif (rest := _KEY_BODY.match(body)) and _KEY_DATA.search(rest[0]):
                end += rest.end()
                yield start, end, MASK
        else:
            above, size = data[done:start][::-1], 0
            while line := _KEY_LINE_REVERSED.match(above, size):
                size = line.end()
            if _KEY_DATA.search(above, 0, size):
                yield start - len(above[:size].rstrip()), end, MASK
        done = end


def _connections(data: bytes, matches: Iterator[Any], style: Style) -> Iterator[Span]:
    for match in matches:
        addresses = list(_ADDRESS.finditer(data, *match.span()))
        for address, end in zip(addresses, [*(other.start() for other in addresses[1:]), match.end()], strict=True):
            start, is_database = address.end(), address[1]
            # People do not escape a database's password. In other URLs a slash ends the host.
            if not is_database and (authority := _AUTHORITY.match(data, start, end)):
                end = authority.end()
            credentials = data[start:end].rpartition(b"@")[0]
            user, _, password = credentials.partition(b":")
            if style.has_placeholders and is_placeholder(password):
                continue
            if password:
                yield start + len(user) + 1, start + len(credentials), MASK
            if style.definition:
                continue
            host_start = start + len(credentials) + 1 if credentials and b"/" not in user else start
            if (password or is_database) and (hosts := _HOSTS.match(data, host_start, end)):
                yield *hosts.span(), MASK


def _passwords(data: bytes, matches: Iterator[Any], style: Style) -> Iterator[Span]:
    """Masks every group, of which the first is a password."""
    for match in matches:
        if not (style.has_placeholders and is_placeholder(match[1])):
            for group in (1,) if style.definition else range(1, match.re.groups + 1):
                yield match.start(group), match.end(group), MASK


def _bearers(data: bytes, matches: Iterator[Any], style: Style) -> Iterator[Span]:
    for match in matches:
        if re.search(rb"\d|[a-z][A-Z].*[a-z][A-Z].*[a-z][A-Z]", match[1][:64]):  # not "bearer authentication"
            yield match.start(1), match.end(1), MASK


SECRET_RULES = (
    Rule(rf"{TOKEN_PREFIX}[\w-]{{43,}}", kind=Kind.OWN),
    Rule(r"dw[tc]_[\w-]{30,}"),  # confirm tokens, and client tokens that have lost their end
    PAIR_RULE,
    Rule(rf"{WORD_START}({'|'.join(_VENDOR_KEYS)})"),
    Rule(r"\d{8}:(AA[\w-]{30,})"),  # Telegram
    Rule(rf"(?:{_WEBHOOKS})([\w/-]{{16,}})"),
    Rule(
        r"(?i)(?:[?&]|&amp;)(?:key|sig|sign|ticket|auth|(?:x-amz-|x-goog-)?signature)=([\w%+/=.~-]{16,})",
        kind=Kind.CONTEXT,
    ),
    Rule(rf"(?i){WORD_START}bearer +([\w.~+/-]{{7,}}[\w=]+)", _bearers, Kind.CONTEXT),
    Rule(r"""二维码解码URL[:：] *([^\s"\\]+)"""),  # whoever opens this link logs the bot in
    Rule(KEY_MARKER, _private_keys),
    Rule(_CONNECTION, _connections),
    Rule(r"""\w:([^\s:"']+)@tcp\(([\w.-]+)""", _passwords),  # Go's form of a connection string
    Rule(r"""\bcurl [^\n]*?(?:-u|--user)[ =]["']?[\w.@-]+:([^\s"'\\]+)""", _passwords, Kind.CONTEXT),
)

_ALWAYS_DISTINCT = 12  # longer than any QQ number
_SHORTEST_DISTINCT = 8
_SHORTEST_WORD = 6
_NAMED = r"(?i:token|password|secret|key|bearer|密码|令牌)[^\d\n]{1,12}?"


def held_rules(secret: str) -> Iterator[Rule]:
    """The shorter a secret, the likelier that the same characters turn up by chance, and the more context it needs."""
    if header := re.fullmatch(r"(?i)(?:bearer|basic|token) +(\S+)", secret):
        secret = header[1]
    lines = secret.splitlines()
    if len(lines) > 1:  # logs are written a line at a time
        for line in lines:
            if len(line.strip()) >= 2 * _ALWAYS_DISTINCT and not line.startswith("-----"):
                yield from held_rules(line.strip())
    forms = "|".join(re2.escape(form) for form in sorted(_forms(secret), key=lambda form: (-len(form), form)))
    is_plain = secret.isascii() and (secret.isalpha() or secret.isdigit())
    if len(secret) >= (_ALWAYS_DISTINCT if is_plain else _SHORTEST_DISTINCT):
        yield Rule(forms, kind=Kind.OWN)
        return
    start = WORD_START if re.match(r"\w", secret, re.ASCII) else ""
    end = r"\b" if re.match(r"\w", secret[-1], re.ASCII) else ""
    if len(secret) >= _SHORTEST_WORD:
        yield Rule(f"{start}({forms}){end}", kind=Kind.FORM if secret.isdigit() else Kind.OWN)
    else:
        yield Rule(f"{_NAMED}{start}({forms}){end}")


def _forms(secret: str) -> set[str]:
    in_urls = {quote(secret), quote(secret, safe=""), quote(secret, safe="!*'()"), quote_plus(secret)}
    in_urls |= {re.sub("%..", lambda escape: escape[0].lower(), form) for form in in_urls}
    in_json = {json.dumps(secret, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
    in_json |= {form.replace("/", "\\/") for form in in_json}
    return {secret, *in_urls, *in_json, *(json.dumps(form, ensure_ascii=False)[1:-1] for form in in_json)}
