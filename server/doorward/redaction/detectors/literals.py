"""Judging a value by itself: a secret, or one of the templates, labels and examples that stand in a secret's place."""

import re

ENOUGH_TO_JUDGE = 256

SECRET_WORD = re.compile(rb"(?i)pass|pwd|secret|token|key|cred|auth|cookie|jwt|csrf")

_PLAIN_TOKEN = re.compile(rb"[A-Za-z_-]++[1-9][\w+=-]{2,}+|[1-9][\w+=-]{3,}+")
_TEMPLATE = re.compile(
    rb"""[$\#]?\{\{?[ \w.$][^{}]{0,120}+(?:\}\}?|\Z) | \{\} | \$\(.* | <%.* | \{%.* | \\\(\w++\)
       | \$(?:env:)?(?:[A-Z_][A-Z0-9_]*+|[a-z_][A-Za-z_]*+|\d)(?![\w$])
       | %(?:\(\w++\))?[sdrvq](?!\w) | %[A-Za-z_]++% | <[^<>]{1,60}+> | &(?:lt|\#x3C);.*
       | @@?[A-Za-z_.]++@@? | __[A-Z_]+__
    """,
    re.VERBOSE,
)
_AROUND_A_TEMPLATE = re.compile(rb"""[A-Za-z_ .:/=;,&?'"\\-]*+""")
_NO_SECRET = re.compile(
    rb"""# nothing, or something already hidden
         (?i:null|none|nil|true|false|undefined|yes|no|on|off|n/a|todo|tbd|\\N|redacted|\[(?:hidden|masked|filtered)\])
       | \[(?:REDACTED[\w:-]*+|redacted)\]? | \((?:sensitive|known\ after|optional|required|not\ set|none).*
         # punctuation, zeros, or a scheme alone
       | [\x00-/:-@\[-`{-\x7f]{0,3} | [*.:\#_?\ -]++ | (?:\xe2\x80[\xa2\xa6])++ | (?:\\++[nrt0])++ | 0{12,}+\d?
       | (?:Basic|Bearer|Bot|Token)\ ? | Digest[ ]
         # a colour, a version, a grammar's rule, a regular expression
       | \#[0-9a-fA-F]{6} | (?:[~^>=<v]++\ ?\d++\.[\dx]++|\d{1,2}\.\d{1,3}\.[\dx]{1,3}(?![\d.]))(?:[-+.,\ ].*)?
       | 1\*[a-z<(].* | .*?(?:\\[wdsb][+*{]|\[[^\]]{0,20}?(?:a-z|A-Z|0-9)|\(\?[:Pi]|\[\^).*
         # where a secret is kept
       | (?:~|\.{1,2})?(?:/[a-z_.][\w.-]*+)++/? | /(?:Users|Library)/.* | [A-Z]:\\.*
       | [\w./-]+\.(?:pem|key|crt|json|txt|ya?ml|p12|jks|[cm]?js|ts|py|html|md)
       | (?:https?|file|op|vault|urn|arn|env|ref\+\w++|secretsmanager):[^@?]*+
         # a blank to fill in
       | (?i:xxx | [a-z]{2,4}[_-] | [a-z_\ -]{0,12}(?:x{4}|\*{3}|\.{3})[x*._-]*+ | [a-z_\ -]+[_\ -]here
           | (?:[a-z]++[_.\ -])*?(?:your|insert|replace|placeholder)[a-z_.\ -]*+)
    """,
    re.VERBOSE | re.DOTALL,
)
_VARIABLE_NAME = re.compile(rb"[A-Z]++(?:_[A-Z]++)++")
_SENTENCE_WORD = re.compile(
    rb"(?i)\b(?:the|an?(?= \w\w)|is|are|be|to|of|for|or|and|not|no|if|in|with|your|you|this|that|must|should|can"
    rb"|will|was|has|enter|invalid|required|optional|used?|please|check|passwords?|tokens?|keys?|secrets?|de|le|ist)\b"
)
_TRANSLATED_LABEL = re.compile(
    "密码|密碼|密钥|令牌|凭证|请|請|输入|错误|无效|不能|必填|可选|用于|パスワード|トークン|비밀번호|[Пп]арол|[Тт]окен"
    r"|\\u5bc6\\u7801|^(?:Passwort|Kennwort|Contraseña|Senha|Wachtwoord|Hasło|Lösenord|Şifre|Parola|Jeton):?$".encode()
)
_LETTERS = re.compile(rb"[A-Z]?[a-z]++|[A-Z]++(?![a-z])|\d++")
_DIGIT = re.compile(rb"\d")
_LETTER = re.compile(rb"[A-Za-z]")
_ENDS_IN_A_WORD = re.compile(rb"[\w.]*(?:[A-Z_.][a-z]{2,}|_[A-Z]{3,})")
# Words with the numbers that programs put in names: token2, uint32, Base64Str, Ed25519PrivateKey, utf-8.
_NAME_WITH_NUMBER = re.compile(
    rb"""(?:[_.$-]*+(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}(?![a-z])|[A-Za-z](?![A-Za-z]))
         (?:[_-]?(?:8|16|32|64|128|256|384|512|509|25519|\d)(?!\d))?+){1,8}+_*+""",
    re.VERBOSE,
)
_TECHNICAL_WORD = re.compile(
    rb"(?i)pass|pwd|secret|token|key|cred|auth|cookie|u?int\d|float\d|utf|base\d|sha-?\d|md5|[hre]s256|x509|25519|latin"
    rb"|str|bytes|arg|param|value|http|[a-z]{3}_[a-z]{3}|ipv\d|python"
)
_RUN_TOGETHER = re.compile(rb"[a-z]{11,}")
_SUFFIX = re.compile(
    rb"(?:[st]ion|[ae]nt|[ae]nce|ed|ing|ly|ity|[aio]ry|ier|[zt]er|tor|al|ive|[ai]ble|ate|ure|ic|[^s]s)\Z"
)
_LABEL = re.compile(rb"[A-Z][a-z]++(?: [a-z]++){1,2}[.:!?]?")
_SYMBOL_IN_A_WORD = re.compile(rb"[A-Za-z0-9][!@#$%^*+]++[A-Za-z0-9]|[a-z]\d++\Z")
_OPAQUE = re.compile(rb"[\w+/=.~-]{20,}")
_PLAIN_PARTS = re.compile(rb"(?:^|[/._-])[A-Za-z]?[a-z]{3,}+(?=[/._-]|\Z)")


def is_generated(value: bytes) -> bool:
    """Whether it is no word and no name: letters with digits, a long number, or letters in random case."""
    if len(value) < 6:
        return False
    if not _LETTER.search(value):
        return value.isdigit()
    if not _DIGIT.search(value):
        return len(value) >= 14 and value.isalpha() and not _has_long_parts(value)
    if not _TECHNICAL_WORD.search(value):
        return True
    return not (_NAME_WITH_NUMBER.fullmatch(value) or (_ENDS_IN_A_WORD.fullmatch(value) and _has_long_parts(value)))


def _has_long_parts(value: bytes) -> bool:
    """Words are longer than the runs of one case in random text."""
    shortest_average = 3 if len(value) < 20 else 3.7
    return len(_LETTERS.findall(value)) * shortest_average <= len(value)


def is_unlike_a_word(value: bytes) -> bool:
    """Generated, or words run together as in `correcthorse`. A single long word mostly ends in a suffix."""
    return is_generated(value) or bool(_RUN_TOGETHER.fullmatch(value) and not _SUFFIX.search(value))


def may_be_chosen(value: bytes) -> bool:
    """Whether a person may have chosen it as a password, and would not write it in a sentence."""
    has_symbol = len(value) >= 6 and _SYMBOL_IN_A_WORD.search(value)
    has_random_case = len(value) >= 10 and value.isalpha() and not _has_long_parts(value)
    return bool(has_symbol or has_random_case or is_unlike_a_word(value)) and not is_stand_in(value)


def is_long_and_random(value: bytes) -> bool:
    """Enough by itself to make a vague name, such as `key`, that of a secret."""
    if not _OPAQUE.fullmatch(value) or value.isdigit() or len(_PLAIN_PARTS.findall(value)) > 1:
        return False
    return len(_LETTERS.findall(value)) * 5 > len(value) and is_generated(value) and not is_stand_in(value)


def is_stand_in(value: bytes) -> bool:
    """Whether it is no secret, whatever it is assigned to: a template, a blank to fill in, a path, a version."""
    value = value[:ENOUGH_TO_JUDGE]
    if _PLAIN_TOKEN.fullmatch(value):
        return False  # as most secrets are, and this is much the quickest test
    if _NO_SECRET.fullmatch(value):
        return True
    rest, templates = _TEMPLATE.subn(b"", value)
    # A generated password may hold something like {a} by chance, and then has more than words around it.
    return templates > 0 and bool(
        _AROUND_A_TEMPLATE.fullmatch(rest) or b" " in rest or value.startswith((b"${", b"{{"))
    )


def is_literal(value: bytes) -> bool:
    return not is_stand_in(value)


def is_generated_literal(value: bytes) -> bool:
    return is_generated(value[:ENOUGH_TO_JUDGE]) and not is_stand_in(value)


def is_sentence(value: bytes) -> bool:
    """As opposed to a passphrase, which seldom has the small words."""
    return b" " in value and bool(_SENTENCE_WORD.search(value) or _LABEL.fullmatch(value))


def repeats_name(name: bytes, value: bytes) -> bool:
    """As in `ACCESS_TOKEN = "access_token"`, `"password": "Password"` and `api_key = "OPENAI_API_KEY"`."""
    if not SECRET_WORD.search(value) or _DIGIT.search(value):
        return False
    if _VARIABLE_NAME.fullmatch(value):
        return True
    if value in (b"password", b"secret") and name.isupper() and name.lower() != value:
        return False  # POSTGRES_PASSWORD=password is a poor password, but a real one
    in_name = name.lower()
    return all(word.lower() in in_name or len(word) == 1 for word in _LETTERS.findall(value))


def is_secret_string(name: bytes, value: bytes) -> bool:
    """For the string that a sensitive name is given."""
    value = value[:ENOUGH_TO_JUDGE]
    if is_stand_in(value) or repeats_name(name, value):
        return False
    if not value.isascii() and not any(map(str.isalnum, value.decode(errors="ignore"))):
        return False  # an emoji
    if not value.isascii() or b"\\u" in value:
        if _TRANSLATED_LABEL.search(value) and not re.search(rb"\d{3}", value.replace(b"\\u7801", b"")):
            return False
    elif _TRANSLATED_LABEL.match(value):
        return False
    return not is_sentence(value) or any(len(word) >= 8 and is_generated(word) for word in value.split()[:8])
