"""Doorward's own tokens, and the secrets that it holds in every spelling. No exception unmasks one."""

import json
import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote, quote_plus

import re2

from doorward.redaction.detectors.detector import SECRET, WORD_START, ByteSpan, Detector, Evidence, Scan

TOKEN_PREFIX = "dwt_"

_ALWAYS_DISTINCT = 12  # longer than any QQ number
_SHORTEST_DISTINCT = 8
_SHORTEST_WORD = 6
_LONGEST_CUE = 16
_NAMED = r"(?i:token|password|secret|key|bearer|密码|令牌)[^\d\n]{1,12}?"

# Everybody knows these, and they are everyday words: "how do I tune postgres?" gives nothing away.
_STOCK_PASSWORD = re.compile(
    r"(?i)root|admin|administrator|user|guest|pass|passwd|password|secret|default|example|test|testing|demo|dev|local"
    r"|postgres|postgresql|mysql|mariadb|redis|mongo|mongodb|rabbitmq|elastic|oracle|neo4j|clickhouse|cassandra|docker"
)
_JUST_NAMED = r"""(?i:token|password|bearer|密码|令牌)[ :="']{1,4}"""


def held_detectors(secret: str, is_token: bool = False) -> Iterator[Detector]:
    """The shorter a secret, the likelier that the same characters turn up by chance, and the more context it needs."""
    header = re.fullmatch(r"(?i)(?:bearer|basic|token) +(\S+)", secret)
    if header:
        secret = header[1]
    if not is_token and _STOCK_PASSWORD.fullmatch(secret):
        yield _in_context(rf"{_JUST_NAMED}({secret})\b", Evidence.CONTEXT, (_cue(secret),))
        return
    lines = secret.splitlines()
    if len(lines) > 1:  # logs are written a line at a time
        for line in lines:
            if len(line.strip()) >= 2 * _ALWAYS_DISTINCT and not line.startswith("-----"):
                yield from held_detectors(line.strip())
    forms = "|".join(re2.escape(form) for form in sorted(_forms(secret), key=lambda form: (-len(form), form)))
    cues = tuple(map(_cue, _forms(secret)))
    is_plain = secret.isascii() and (secret.isalpha() or secret.isdigit())
    if len(secret) >= (_ALWAYS_DISTINCT if is_plain else _SHORTEST_DISTINCT):
        yield Detector(forms, evidence=Evidence.OWN, allows_exceptions=False, cues=cues)
        return
    start = WORD_START if re.match(r"\w", secret, re.ASCII) else ""
    end = r"\b" if re.match(r"\w", secret[-1], re.ASCII) else ""
    if len(secret) >= _SHORTEST_WORD:
        yield _in_context(f"{start}({forms}){end}", Evidence.FORM if secret.isdigit() else Evidence.OWN, cues)
    else:
        yield _in_context(f"{_NAMED}{start}({forms}){end}", Evidence.FORM, cues)


def form_detector(pattern: str, cue: str) -> Detector:
    """For Doorward's own secrets that are known by their form. The secret is the pattern's one group."""
    return _in_context(pattern, Evidence.OWN, (cue,))


def _in_context(pattern: str, evidence: Evidence, cues: tuple[str, ...]) -> Detector:
    """The secret is the pattern's one group."""
    compiled = re2.compile(pattern.encode())

    def locate(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
        start, end = compiled.match(scan.data, start).span(1)
        return [(start, end, SECRET, b"")]

    return Detector(pattern, locate, evidence, cost=10, allows_exceptions=False, cues=cues)


def _cue(form: str) -> str:
    """From its end, since many keys start alike."""
    return "".join(rf"\x{byte:02x}" for byte in form.encode()[-_LONGEST_CUE:])


def _forms(secret: str) -> set[str]:
    in_urls = {quote(secret), quote(secret, safe=""), quote(secret, safe="!*'()"), quote_plus(secret)}
    in_urls |= {re.sub("%..", lambda escape: escape[0].lower(), form) for form in in_urls}
    in_json = {json.dumps(secret, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
    in_json |= {form.replace("/", "\\/") for form in in_json}
    return {secret, *in_urls, *in_json, *(json.dumps(form, ensure_ascii=False)[1:-1] for form in in_json)}


TOKEN_DETECTORS = (
    Detector(rf"{TOKEN_PREFIX}[\w-]{{43,}}", evidence=Evidence.OWN, allows_exceptions=False, cues=(TOKEN_PREFIX,)),
    # Confirm tokens, and client tokens that have lost their end
    Detector(r"dw[tc]_[\w-]{30,}", allows_exceptions=False, cues=("dw[tc]_",)),
)
