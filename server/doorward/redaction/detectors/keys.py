"""Secrets known by their form alone: vendors' keys, JWTs, webhooks, password hashes and private keys."""

import re
from collections.abc import Sequence

from doorward.redaction.detectors.detector import (
    BORDER,
    GREPPED,
    KEY,
    NEW_LINE,
    NUMBERED,
    SECRET,
    WORD_START,
    ByteSpan,
    Detector,
    Evidence,
    Scan,
    confirmed_by,
)
from doorward.redaction.detectors.literals import is_long_and_random

_ALNUM = "[A-Za-z0-9]"
_HEX = "[0-9a-f]"

# The prefixes of a vendor's keys, and what follows one.
VENDOR_KEYS = (
    # Model providers. DeepSeek, Moonshot, DashScope, SiliconFlow and most relays share OpenAI's `sk-`.
    (
        "sk-",
        rf"(?:ant|proj|svcacct|admin|or|lf|kimi|api|sp|cp|live|test)-[\w-]{{16,}}|{_ALNUM}{{20,}}[\w-]*|(?=[\w-]{{0,30}}[A-Z])[\w-]{{32,}}",
    ),
    ("hf_ gsk_ r8_ xai- pplx- csk- tvly- tvly-dev- tvly-prod- sk_ fc- esecret_", rf"{_ALNUM}{{30,}}"),
    ("fw_ nvapi- pcsk_ lsv2_pt_ lsv2_sk_ jina_ tgp_v1_ wandb_v1_ sk_car_", r"[\w-]{20,}"),
    ("ms-", rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"),  # ModelScope
    # Chinese clouds: Alibaba, Tencent, Volcengine, Baidu, Huawei and JD; then DingTalk and ServerChan.
    ("LTAI", rf"{_ALNUM}{{12,}}"),
    ("STS. AKID AKLT AKTP ALTAK JDC_", r"[A-Za-z0-9][\w-]{19,}"),
    ("bce-v3/", r"ALTAK-[\w/-]{20,}"),
    ("HPUA HST3", r"[A-Z0-9]{16}\b"),
    ("SEC", rf"{_HEX}{{64}}"),
    ("SCT", rf"\d{{3,}}T{_ALNUM}{{20,}}"),
    # Other clouds
    ("AKIA ASIA", r"[A-Z0-9]{16}\b"),
    ("ABSK", r"[A-Za-z0-9+/]{60,}=*"),
    ("AIza GOCSPX- 1//0", r"[\w-]{24,}"),
    ("ya29. hvs. hvb. dp.st. dp.pt. dp.sa.", r"[\w.-]{20,}[\w-]"),
    ("dop_v1_ doo_v1_ dor_v1_ dapi sbp_ pul- rnd_ nfp_ vcp_ cfut_ napi_", rf"{_ALNUM}{{28,}}"),
    ("sb_secret_ pscale_tkn_ pscale_pw_ tskey- glsa_ glc_ sntrys_ sntryu_ NRAK- fm2_ ops_eyJ HRKU-", r"[\w+/=-]{20,}"),
    # Code and packages
    ("ghp_ gho_ ghu_ ghs_ ghr_", rf"{_ALNUM}{{20,}}"),
    (
        "github_pat_ glpat- glrt- gldt- glptt- glcbt- dckr_pat_ pypi-AgE ATATT ATBB PMAK- figd_",
        r"[\w=-]{20,}(?:\.\w{2}\.\w{9})?",
    ),
    ("npm_ rubygems_ lin_api_ ntn_ secret_ sqp_ squ_ sqa_", rf"{_ALNUM}{{30,}}"),
    ("AGE-SECRET-KEY-1", r"\w{40,}"),
    # Payments and messages
    ("sk_live_ sk_test_ rk_live_ rk_test_ whsec_ sq0atp- sq0csp- xkeysib-", r"[\w-]{16,}"),
    ("shpat_ shpss_ shpca_ shppa_ key-", rf"{_ALNUM}{{32,}}"),
    ("xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", r"\d[\w-]{9,}"),
    ("SG.", r"[\w-]{20,}\.[\w-]{20,}"),
    ("SK", rf"{_HEX}{{32}}\b"),
)
# Keys known by something in their middle: what that is, the whole key, and any cue.
_INFIXED_KEYS = (
    (r"\d:AA[\w-]{8}", r"(?<=\d{8}:)AA[\w-]{30,}"),  # Telegram
    (rf"{_HEX}{{12}}\.{_ALNUM}{{16}}\b", rf"\b{_HEX}{{32}}\.{_ALNUM}{{16}}\b", rf"{_HEX}{{12}}\."),  # Zhipu
    (r"\.atlasv1\.", r"\w{14}\.atlasv1\.[\w=-]{40,}"),  # Terraform
    (r"[78]Q~", r"[\w.~-]{3}[78]Q~[\w.~-]{31,34}"),  # Microsoft Entra
    (r"JQQJ99", rf"{_ALNUM}{{52}}JQQJ99{_ALNUM}{{18,}}"),  # Azure
    (rf"{_HEX}{{4}}-us\d", rf"\b{_HEX}{{32}}-us\d\d?\b"),  # Mailchimp
    (r"\w\.[GXY][\w-]{5}\.[\w-]{12}", r"\b[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27,}"),  # Discord
)
_WEBHOOKS = (
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/"
    r"|open\.(?:feishu\.cn|larksuite\.com)/open-apis/bot/v2/hook/|webhook\.office\.com/webhookb2/|api\.day\.app/)"
)
# As in /etc/shadow, htpasswd files and tables of users
_HASH_START = (
    r"(?:\$(?:[1567y]|2[abxy]|apr1|gy|argon2i?d?|scrypt|pbkdf2[\w-]*)\$|pbkdf2_sha\d+\$|SCRAM-SHA-256\$|\{S?SHA\d*\})"
)
_HASH = rf"({_HASH_START}[\w./+=$,:-]{{0,120}}?[A-Za-z0-9./+]{{20}}[\w./+=$]*+(?::[A-Za-z0-9+/]{{43}}=)?)"

_DES_HASH = r"(?m)\b[a-z][\w.-]*:[A-Za-z0-9./]{13}\r?$"
_DES_CUE = r":[A-Za-z0-9./]{13}(?:\r|$)"
_JWK_PART = r'"(?:d|p|q|dp|dq|qi|k)\\*": ?\\*"'  # the private parts of a JSON Web Key

KEY_MARKER = r"-----(BEGIN|END) [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_KEY_MARKER = re.compile(KEY_MARKER.encode())
_KEY_DATA = re.compile(rb"[A-Za-z0-9+/]{16}")
_KEY_BODY_LINE = r"[A-Z][\w-]++: [^\n\\\xff]*+|[A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/=]++(?=[\r\n]|\Z)"
_KEY_BODY = re.compile(rf"(?:(?:{NEW_LINE}|[ \t])*+(?:{_KEY_BODY_LINE}))*+".encode())
_KEY_LINE = re.compile(rf"(?:{NUMBERED}|{GREPPED}|-)? *+([A-Za-z0-9+/=]++)\s*+".encode())
_LONGEST_KEY = 16 * 1024
_LINES_WITHOUT_DATA = 8  # headers, a blank, the short last line and a checksum
_DOTTED = re.compile(rb"[\w.-]*+")
_BLANK_TO_FILL = re.compile(rb"(?i)x{8}|your|\b0{12}")
_WORDS_ONLY = re.compile(rb"[A-Za-z0-9]+[_.-](?:[A-Z]?[a-z]{2,}+[_.-]?+){3,}")


def _is_real_key(key: bytes) -> bool:
    return not _BLANK_TO_FILL.search(key, 0, 64) and not _WORDS_ONLY.fullmatch(key[:128])


def _is_des_hash(value: bytes) -> bool:
    return len(re.findall(rb"[A-Z]+|[a-z]+|\d+", value)) > 6


def _vendor_keys() -> Detector:
    """One detector for all, since each has a fixed cost."""
    starts = ["|".join(map(re.escape, prefixes.split())) for prefixes, _ in VENDOR_KEYS]
    keys = "|".join(f"(?:{start})(?:{rest})" for start, (_, rest) in zip(starts, VENDOR_KEYS, strict=True))
    trigger = rf"{WORD_START}(?:{'|'.join(starts)})[\w+/.-]{{10}}"
    cues = tuple(re.escape(prefix) for prefixes, _ in VENDOR_KEYS for prefix in prefixes.split())
    return Detector(trigger, confirmed_by(f"({keys})", _is_real_key, KEY), cost=7, cues=cues)


def _infixed_key(trigger: str, key: str, *cues: str) -> Detector:
    pattern = re.compile(key.encode())

    def locate(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
        found = pattern.search(scan.data, max(start - 64, scan.judged_to), end + 160)
        return [(*found.span(), KEY, b"")] if found and _is_real_key(found[0]) else ()

    return Detector(trigger, locate, cost=14, cues=cues)


def _jwt(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    start = scan.data.index(b"eyJ", start)
    scan.judged_to = scan.end_of(_DOTTED, start)
    token = scan.data[start : scan.judged_to].rstrip(b".")
    parts = token.split(b".", 2)
    # A cut may have taken the signature.
    if len(parts) == 3 or (len(parts) == 2 and parts[1].startswith(b"eyJ")):
        return [(start, start + len(token), SECRET, b"")]
    return ()


def _private_key(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    """A whole key, or the half of one that a cut has left."""
    data = scan.data
    if data.startswith(b"-----END", start):
        return _end_of_key(scan, start, end)
    marker = _KEY_MARKER.search(data, end, end + _LONGEST_KEY)
    body = data[end : marker.start() if marker else end + _LONGEST_KEY]
    scan.spend(len(body) >> 4)
    if marker and marker[1] == b"END" and _is_key_body(body):
        return [(start, marker.end(), KEY, b"")]
    rest = _KEY_BODY.match(body)
    if rest and _KEY_DATA.search(rest[0]):
        return [(start, end + rest.end(), KEY, b"")]
    return ()


def _is_key_body(body: bytes) -> bool:
    """Each line may have a log's prefix or a string's quotes around it. Two markers alone must not hide a log."""
    lines = body.split(b"\n")
    with_data = sum(1 for line in lines if _KEY_DATA.search(line))
    return BORDER not in body and with_data > 0 and len(lines) - with_data <= _LINES_WITHOUT_DATA


def _end_of_key(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    above = scan.before(start, min(_LONGEST_KEY, start - scan.judged_to))
    scan.spend(len(above) >> 5)
    *lines, own_line = above.split(b"\n")
    first = at = start - len(own_line)
    for line in reversed(lines):
        scan.spend(2 + (len(line) >> 3))
        found = _KEY_LINE.fullmatch(line[-256:])
        if not found:
            break
        at -= len(line) + 1
        first = at + max(len(line) - 256, 0) + found.start(1)
    scan.judged_to = end
    return [(first, end, KEY, b"")] if _KEY_DATA.search(scan.data, first, start) else ()


KEY_DETECTORS = (
    _vendor_keys(),
    *(_infixed_key(*patterns) for patterns in _INFIXED_KEYS),
    Detector(KEY_MARKER, _private_key, cost=10),
    Detector(
        "PuTTY-User-Key-File",
        confirmed_by(r"[^\xff]{0,4096}?Private-Lines: \d++\s++([^:\xff]+)\sPriv", kind=KEY),
        cost=200,
    ),
    Detector(rf"{WORD_START}eyJ[\w-]{{8}}", _jwt),
    Detector(_WEBHOOKS, confirmed_by(rf"{_WEBHOOKS}([\w/@-]{{16,}}+)", _is_real_key), cost=10),
    Detector(_HASH_START, confirmed_by(_HASH), cost=30),
    Detector(_DES_HASH, confirmed_by(r"[^:]++:(.{13})", _is_des_hash), Evidence.CONTEXT, cost=10, cues=(_DES_CUE,)),
    Detector(rf"{_JWK_PART}[\w-]{{32}}", confirmed_by(rf"{_JWK_PART}([\w-]++)", is_long_and_random, KEY), cost=30),
    Detector(r"""['"]\*[0-9A-F]{8}""", confirmed_by(r""".(\*[0-9A-F]{40})\b""")),  # MySQL's hash
    Detector(r"""['"]md5[0-9a-f]{8}""", confirmed_by(r""".(md5[0-9a-f]{32})\b""")),  # PostgreSQL's
)
