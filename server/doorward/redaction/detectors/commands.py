"""Passwords known by where they stand in a command, a statement, a call or a file of logins."""

import re
from collections.abc import Sequence

from doorward.redaction.detectors.detector import (
    BLANK,
    QUOTE,
    SECRET,
    WORD_START,
    ByteSpan,
    Detector,
    Evidence,
    Scan,
    confirmed_by,
)
from doorward.redaction.detectors.literals import is_stand_in

_SAME_COMMAND = r"(?:[^\n|;&\\\xff]|\\\r?\n|\\[^n\xff]){0,300}?"
ARGUMENT = rf"""(?:{QUOTE}([^\n"'\\\xff]{{1,256}}+){QUOTE}|([^\s"'`\\\xff-][^\s"'`\\\xff]{{0,256}}+))"""
_WORD = r"""([^\s"'`\\\xff]{1,256}+)"""
_IN_SQL = r"""'((?:[^\s,)'\xff]|'')(?:[^\n'\xff]|''){0,256}+)'"""
STRING = rf"""{QUOTE}([^\n"'\\\xff]{{1,256}}+){QUOTE}"""
_BY_PASSWORD = (
    rf"(?i:(?:with \w++ )?by ++)(?:{_IN_SQL}|{STRING}|(?!(?i:password|random|values)\b)([\w#$!.-]{{6,128}}+))"
)
_FIRST_ARGUMENT = r"[^\n,()\xff]{1,120}+, *+"
_EXAMPLE = re.compile(rb"(?i)(?:my|the)?[_-]?(?:pass(?:word|wd)?|secret|token)")


def is_password_itself(value: bytes) -> bool:
    """Manuals write `-u user:password`."""
    return not _EXAMPLE.fullmatch(value) and not is_stand_in(value)


def _command(start: str, rest: str, cost: int = 25, then: str = "") -> Detector:
    """`start` and `then` are the trigger. `rest` follows `start`, and has the password as its last group."""
    return Detector(WORD_START + start + then, confirmed_by(start + rest, is_password_itself), Evidence.CONTEXT, cost)


def _option(command: str, option: str) -> Detector:
    return _command(f"(?:{command}) ", rf"(?:{_SAME_COMMAND} )??{option}{ARGUMENT}")


_PGPASS_LINE = re.compile(
    rb"""(?:(?<![^\s"])|(?<=\\[nt]))(?:[\w./+-]{1,160}+:){0,2}[+-]?[\w.*/-]{1,253}+:(?:\d{4,5}|\*):[A-Za-z_*][\w*-]{0,63}+
         :[A-Za-z_*][\w.@*-]{0,63}+:((?:[^\s"\\\xff]|\\[:\\]){1,256}+)(?=[\r\n"]|\\[rn]|\Z)""",
    re.VERBOSE,
)


def _pgpass(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    before = scan.before(start, 200)
    word_start = start - len(re.split(rb'[\s"]|\\[nt]', before)[-1])
    line = _PGPASS_LINE.match(scan.data, word_start)
    is_ipv6 = line and re.fullmatch(rb"[0-9a-fA-F:/]+", line[0])
    return [(*line.span(1), SECRET, b"")] if line and not is_ipv6 and is_password_itself(line[1]) else ()


COMMAND_DETECTORS = (
    _command("curl ", rf"""{_SAME_COMMAND}(?:-u|-U|--user|--proxy-user)[ =]?(?:{QUOTE})?[\w.@-]*+:{_WORD}"""),
    _option("(?:mysql|mariadb)(?:-?(?:dump|admin|import|check))?|7za?", "-p"),
    _option("sshpass|mongo(?:sh|dump|restore|export|import)?|(?:docker|podman|helm registry|az|oc|cf) login", "-p *+"),
    _option("cqlsh|twine upload|useradd|usermod", "-p ++"),
    _option("openssl (?:enc|aes-\\w+-\\w+)", "-k ++"),
    _option("ssh-keygen", "-N ++"),
    _option("snmp(?:walk|get|set)", "-A ++"),
    _option("rar|unrar", "-h?p"),
    _option("xfreerdp", "/p:"),
    _option("gh secret set", "(?:--body|-b) ++"),
    _option("redis-cli|valkey-cli", "-a ++"),
    _option("sqlcmd|bcp|zip|unzip|mosquitto_[ps]ub|ipmitool", "-P *+"),
    _option("ldap(?:search|add|modify|delete|whoami)", "-w *+"),
    _command("(?:requirepass|masterauth|auth_pass|rootpw|bindpw) ", f" *+{ARGUMENT}", cost=10),
    _command("htpasswd -", rf"\w*b\w* (?:-\w++ )*+\S++ \S++ {ARGUMENT}"),
    _command("rabbitmqctl (?:add_user|change_password) ", rf"\S++ {ARGUMENT}"),
    _command("smbclient ", rf"{_SAME_COMMAND}-U ?[\w.\\/@-]++%{_WORD}"),
    _command("(?:sqlplus |expdp |impdp |jdbc:oracle:thin:)", r"""\w++/([^\s"'@\xff]{1,128}+)@"""),
    _command("pass(?:in|out)? pass:", _WORD, cost=10),
    _command("ConvertTo-SecureString ", rf"(?:-String )?{STRING}"),
    _command(
        "echo ",
        rf"(?:-n )?(?:{QUOTE})?(?:[\w.-]++:(?=[^|\n]{{0,256}}+\| *+(?:sudo )?chpasswd))?"
        rf"""([^\s"'|\\\xff]{{1,256}}+)(?:{QUOTE})?"""
        r" *+\| *+(?:(?:sudo )?chpasswd|sudo -S|passwd --stdin|[^\n|\xff]{0,160}?--password-stdin)",
        cost=10,
        then=r"(?:-n )?[^\s|]+ *\|",
    ),
    _command(
        "machine ", rf"[\w.-]++{BLANK}++[^\xff]{{0,80}}?login [^\s\\\xff]++{BLANK}[^\xff]{{0,80}}?password {_WORD}"
    ),
    _command("(?:insecure-password|(?:enable|privilege \\d+) (?:secret|password)(?: \\d)?) ", _WORD, cost=10),
    _command("(?i:user) \\w+ on ", rf"(?:[^\s>\xff]++ ){{0,8}}?>{_WORD}"),  # Redis's ACL
    _command("NEO4J_AUTH[=:] ?", rf"(?:{QUOTE})?\w++/{_WORD}", cost=10),
    _command("""type=["']password["']""", rf"[^<>\xff]{{0,200}}? value={STRING}"),
    _command("(?:stats auth |snmp-server community )", rf"(?:[\w.-]++:)?{_WORD}", cost=10),
    _command("(?i:password(?: +|\\( *))'", _IN_SQL[1:], cost=10),
    _command("IDENTIFIED ", _BY_PASSWORD),
    _command("(?i:(?:create|alter) user|grant) ", rf"[^\n;\xff]{{0,200}}?(?i:identified) {_BY_PASSWORD}"),
    _command(r"(?:(?:HTTP)?(?:Basic|Digest)Auth|NetworkCredential|PlainTextAuthProvider)\(", _FIRST_ARGUMENT + STRING),
    _command(r"(?:(?:basic_|http_)?auth ?= ?|login)\(", _FIRST_ARGUMENT + STRING),
    _command(r"(?:getConnection|mysqli_connect|mysqli|PDO)\(", _FIRST_ARGUMENT * 2 + STRING),
    _command("auth-pass ", rf"\S++ {ARGUMENT}", cost=10),
    _command("lftp ", rf"{_SAME_COMMAND}-u ?[\w.@-]++,{_WORD}"),
    _command("net user ", rf"[\w.-]++ (?![/*]){ARGUMENT}"),
    _command("net use ", rf"[^\n\xff]{{0,200}}?/user:\S++ (?![/*]){ARGUMENT}"),
    _command("(?i:set password for) ", rf"\S++ = {_IN_SQL}"),
    Detector(r":(?:\d\d\d\d+|\*):[A-Za-z_*][\w*-]*:[A-Za-z_*]", _pgpass, Evidence.CONTEXT, cost=20),
    # Whoever opens this link logs the bot in.
    Detector("二维码解码URL", confirmed_by(r"""二维码解码URL(?::|：) *+([^\s"\\\xff]++)""")),
)
