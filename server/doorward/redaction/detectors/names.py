"""Which field and variable names hold a secret."""

import re
from functools import lru_cache

_KEY_KINDS = (
    "api|access|secret|private|signing|encryption|encrypt|master|session|client|app|auth|license|account|ssh|aes"
    "|preshared|shared|hmac|consumer|subscription|admin|deploy|role|mch|v3|unseal|webhook|security|jwt|fernet"
)
_PASS_OWNERS = (
    "db|user|smtp|mail|admin|root|mysql|mongo|redis|pg|ftp|ssh|proxy|auth|store|key|bind|default|sql|rabbit|ldap|vpn"
    "|wifi|login"
)
CHINESE_PASSWORDS = ("密码", "密碼", "口令", "密钥", "秘钥")
CHINESE_NAMES = (*CHINESE_PASSWORDS, "私钥", "授权码", "令牌", "凭证")

# The fields of an entry such as {"name": "API_KEY", "value": "abc"}.
LABEL_FIELDS = ("name", "key", "Name", "Key", "ParameterKey")
VALUE_FIELDS = ("value", "Value", "ParameterValue")
# An object with one of these fields describes a secret, or a package called `cookie`, and holds none.
DESCRIBING_FIELDS = ("type", "$ref", "anyOf", "description", "title", "label", "message", "version", "secretName")

_WORD = (
    rf"(?:pass(?:word|wd|phrase|code)?|pwd|secret|token|credential|authorization|cookie|(?:{_KEY_KINDS})[_. -]?key"
    r"|[rs]key|authtok|bkn|csrf|jwt|psk|mnemonic|sess(?:ion)?id|(?:root|bind|db|admin|user|_)pw|secret[_-]?key[_-]?base"
    r"|(?:password|secret|token|key)[_-]?(?:b64|base64)|(?:password|secret|token)[_-]?(?:value|hash|digest|string|data)"
    rf"|(?:client|private)[_-]?key[_-]?data|{'|'.join(CHINESE_NAMES)})s?"
)
_COPY = r"(?:[_-]?\d+|[_-](?:prod|production|staging))"  # which of several: password2, token_prod

# How every sensitive name ends, and some others too. Valid for RE2 and for `re`, ignoring case.
NAME_ENDING = rf"(?:{_WORD}|(?-i:_KEYS?|_SALT)){_COPY}?(?-i:_[A-Z0-9_]+)?"

_SENSITIVE = re.compile(rf"{_WORD}\Z")
_LAST_COPY = re.compile(rf"(?i){_COPY}\Z")
_HARMLESS = re.compile(
    r"""(?:
        (?:^|_)(?:(?:next)?page|next|continuation|pagination|cursor|sync|progress|cancellation|max|per|[be]os)_?token
      | (?<!access_)(?<!refresh_)(?<!auth_)(?<!api_)tokens
      | (?:^|_)(?:has|is|use|needs?|requires?|allow|with)_(?:password|token|secret|cookie|credential)s?
      | [a-z](?<!p)[rs](?<!aes)(?<!master)(?<!consumer)keys?
      | (?<!j)(?<!php)sessionids?
      | token_?(?:hash|string|data)
      | (?:^|_)(?:no|ask|prompt|show|hide|forgot|reset|change|get|check|save)_?(?:password|passwd|cookie)s?
      | ^_*(?:read_?(?:password|passwd|cookie)|store_?cookie)s?
      | (?:^|_)(?:allow|with|include)_credentials | old_?pwd | image_pull_secrets | existing_secret
    )\Z""",
    re.VERBOSE,
)
_PASS = re.compile(rf"(?:{_PASS_OWNERS})_?pass\Z")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[. -]")
_LONGEST_NAME = 64

_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]*+\Z")
_SECRET_VARIABLE = re.compile(r"(?:_KEYS?|_SALT|(?:^|_)PASS)\Z")
_HARMLESS_VARIABLE = re.compile(
    r"""(?:^(?:TABLE_|DB_)?PRIMARY   # a service's primary key, as in COSMOS_PRIMARY_KEY, is a secret
      | (?:^|_)(?:SORT|PARTITION|FOREIGN|UNIQUE|RANGE|ROW|INDEX|CACHE|OBJECT|ROUTING|IDEMPOTENCY|PROJECT|ISSUE|SPACE
                 |PUBLIC|PUB|PUBLISHABLE|HOST|DUP|DUPLICATE|HOT|SHORTCUT)
    )_KEYS?\Z | (?:^|_)(?:FIRST|SECOND|LAST|SINGLE|MULTI|RENDER|PROXY_BY|LOW|HIGH|TESTS?)_PASS\Z""",
    re.VERBOSE,
)
# After a sensitive word these make the name that of a fact about the secret: TOKEN_FILE, PASSWORD_MIN_LENGTH.
_ABOUT_A_SECRET = re.compile(
    r"""(?:FILE|FILENAME|PATH|DIR|URL|URI|ENDPOINT|HOST|PORT|DOMAIN|REGION|ARN|ADDRESS|LOCATION|STORE|STORAGE|CACHE
      |NAME|ID|USER|USERNAME|HEADER|FIELD|PARAM|PREFIX|ENV|VAR|COMMAND|CMD|HELPER|PROVIDER|BACKEND|SOURCE|MANAGER
      |PUBLIC|TYPE|KIND|MODE|METHOD|FORMAT|ENCODING|VERSION|ALG|ALGO|ALGORITHM|ISSUER|AUDIENCE|SCOPE|ORIGIN|POLICY|STRATEGY
      |TTL|AGE|EXPIRY|EXPIRE|EXPIRATION|LIFETIME|TIMEOUT|INTERVAL|TIME|MS|SECOND|MINUTE|HOUR|DAY|ROUND
      |LENGTH|LEN|SIZE|COUNT|LIMIT|MAX|MIN|RATE|BUDGET|USAGE|COST|THRESHOLD|THROUGH|PATTERN|REGEX|RE|PROMPT|LABEL
      |ENABLED?|DISABLED?|REQUIRED|SECURE|SAMESITE|HTTPONLY|CHECK|CHECKING|AUTHENTICATION
      |ERROR|EXPIRED|INVALID|MISSING|FAILED|MISMATCH|FOUND|RESET|CHANGED|REVOKED|DENIED)S?""",
    re.VERBOSE,
)


# Only some names that end so hold a secret, and it takes a long random value to show it.
VAGUE_ENDING = "(?:(?:access)?key|auth|salt|sk|pw|pat|pass|bearer)"
_VAGUE = re.compile(rf"(?:^|_){VAGUE_ENDING}\Z")
_NOT_A_CREDENTIAL = re.compile(r"(?:^|_)(?:site|hash|file|s3|dedupe?|message|item|node|record|gpg|map|lookup)_key\Z")
# These mean nothing else, whereas programs have tokens, cookies and keys of many sorts.
_PASSWORD = re.compile(
    rf"(?i)(?:pass(?:word|wd|phrase|code)?|pwd?|secret|psk|(?:api|secret|access)[_. -]?key|{'|'.join(CHINESE_NAMES)})"
    rf"{_COPY}?\Z"
)


def is_sensitive(name: str) -> bool:
    return _is_sensitive(name[-_LONGEST_NAME:])


def is_about_a_secret(word: str) -> bool:
    """Whether `word`, after a sensitive one, makes the name that of a mere fact: `password_file`."""
    return bool(_ABOUT_A_SECRET.fullmatch(word.upper()))


def is_password(name: str) -> bool:
    """For a sensitive name: whether even a plain word in a program is a secret when it has this name."""
    return bool(_PASSWORD.search(name[-_LONGEST_NAME:]))


@lru_cache(maxsize=4096)
def _is_vague(name: str) -> bool:
    words = _WORD_BREAK.sub("_", name).lower()
    if words.endswith("routing_key"):
        return True  # a broker's is made of words, and PagerDuty's is a credential
    is_harmless = _HARMLESS_VARIABLE.search(words.upper()) or _NOT_A_CREDENTIAL.search(words)
    return bool(_VAGUE.search(words)) and not is_harmless


def may_be_sensitive(name: str) -> bool:
    """As `stripeKey` and `auth` are, when their value is long and random."""
    return _is_vague(name[-_LONGEST_NAME:])


def _ends_as_a_secret(name: str) -> bool:
    stem = _LAST_COPY.sub("", name[-_LONGEST_NAME:])
    if not _SENSITIVE.search(stem.lower()):
        return False
    words = _WORD_BREAK.sub("_", stem).lower()
    if words.endswith("pass"):
        return name == "pass" or bool(_PASS.search(words))
    return not (words.endswith(("session_id", "session_ids")) or _HARMLESS.search(words))


@lru_cache(maxsize=4096)
def _is_sensitive(name: str) -> bool:
    variable = _VARIABLE.search(name)
    if variable and "_" in variable[0]:
        return _is_secret_variable(variable[0])
    return name.lstrip("-") == "PASS" or _ends_as_a_secret(name)


def _is_secret_variable(name: str) -> bool:
    """In UPPER_SNAKE the sensitive word may stand anywhere, so words are dropped from the end until it shows."""
    while name:
        stem = name.rstrip("0123456789")
        if _ends_as_a_secret(stem) or (_SECRET_VARIABLE.search(stem) and not _HARMLESS_VARIABLE.search(stem)):
            return True
        name, _, last = name.rpartition("_")
        if _ABOUT_A_SECRET.fullmatch(last):
            break
    return False
