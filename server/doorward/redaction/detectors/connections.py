"""Connection strings and links with a login: the password is a secret, and the host beside it an address."""

import re
from collections.abc import Sequence

from doorward.redaction.detectors.detector import ADDRESS, GREPPED, SECRET, ByteSpan, Detector, Scan
from doorward.redaction.detectors.literals import is_generated, is_generated_literal, is_stand_in

_DATABASES = (
    "mysql|mariadb|postgres|postgresql|mongodb|rediss?|valkey|amqps?|mssql|sqlserver|oracle|clickhouse|cassandra"
    "|neo4j|bolt|kafka|nats|mqtts?|ldaps?|memcached"
)
_TRIGGER = rf"""(?i:{_DATABASES})(?:\+\w+)?://|://[^\s/"<>]*@"""
_REST = re.compile(rb"""(?:[^\s"\\:\xff]++|:(?!//)|\\[^nr"\xff])*+""")
_HOST = r"(?:\[[\w:.%]++\]|(?:[\w.%-]|[\xc3-\xdf][\x80-\xbf])++)"
_HOSTS = re.compile(rf"{_HOST}(?:(?::\d++)?,{_HOST}(?=[:/]))*+".encode())
_QUERY_WITHOUT_LOGIN = re.compile(rf"{_HOST}(?::\d{{1,5}})?(?:/[^?#@]*+)?[?#][\w.%\[\]-]++=".encode())  # a:80?to=b@c
_BEFORE_GO_LOGIN = re.compile(rf"\A(?:{GREPPED})?(?:\w++=)?".encode())
_LONGEST = 8192

# Manuals and tests are full of these.
_EXAMPLE_USER = re.compile(rb"(?i)(?:my|db|the)?[_-]?(?:user(?:[_-]?name)?|login|name)|foo|a|u")
_EXAMPLE_PASSWORD = re.compile(rb"(?i)(?:my|db|the)?[_-]?(?:pass(?:word|wd)?|pwd|secret|token)|bar")
_ANY_HOST = re.compile(
    rb"(?i)localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]|(?:my|your)?[_-]?(?:host(?:name)?|server)|\.+|%s"
)


def _connection(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    data = scan.data
    is_database = not data.startswith(b"://", start)
    start = data.index(b"://", start) + 3
    # People do not escape a database's password. In other links a slash ends the host.
    if is_database:
        end = min(scan.end_of(_REST, start), start + _LONGEST)
        login = b"" if _QUERY_WITHOUT_LOGIN.match(data, start, end) else data[start:end].rpartition(b"@")[0]
    elif _QUERY_WITHOUT_LOGIN.match(data, start, end):
        return ()
    else:
        login = data[start : end - 1]
    user, _, password = login.partition(b":")
    spans: list[ByteSpan] = []
    if not is_database and len(user) >= 16 and not is_generated(password) and _is_token(user):
        spans.append((start, start + len(user), SECRET, b""))
    if password and _is_real_password(user, password):
        spans.append((start + len(user) + 1, start + len(login), SECRET, b""))
    elif not is_database:
        return spans
    host_start = start + len(login) + 1 if login and b"/" not in user else start
    return [*spans, *_hosts(scan, host_start)]


def _is_token(user: bytes) -> bool:
    return bool(re.fullmatch(rb"[\w-]+", user)) and is_generated_literal(user)


def _is_real_password(user: bytes, password: bytes) -> bool:
    if _EXAMPLE_PASSWORD.fullmatch(password) and (user.startswith(b"[") or _EXAMPLE_USER.fullmatch(user)):
        return False
    return not is_stand_in(password)


def _hosts(scan: Scan, start: int) -> list[ByteSpan]:
    hosts = _HOSTS.match(scan.data, start, start + _LONGEST)
    if not hosts or _ANY_HOST.fullmatch(hosts[0]):
        return []
    scan.spend(len(hosts[0]) >> 4)
    return [(*hosts.span(), ADDRESS, b"")]


def _go_connection(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    """user:password@tcp(host:3306)/name"""
    word = re.split(rb"""[\s"'`]""", scan.before(start, 256))[-1]
    login = _BEFORE_GO_LOGIN.sub(b"", word)
    user, _, password = (login if b":" in login else word).partition(b":")
    if not password or not _is_real_password(user, password):
        return ()
    return [(start - len(password), start, SECRET, b""), *_hosts(scan, end)]


CONNECTION_DETECTORS = (Detector(_TRIGGER, _connection, cost=9), Detector(r"@tcp\(", _go_connection, cost=20))
