"""Which field and variable names hold a secret."""

import re
from functools import lru_cache

_KEY_KINDS = "api|access|secret|private|signing|encryption|master|session|client|app|auth|license|account|ssh|aes"
_PASS_OWNERS = "db|user|smtp|mail|admin|root|mysql|redis|pg|ftp|ssh|proxy|auth"
CHINESE_NAMES = ("密码", "密碼", "口令", "密钥", "秘钥", "私钥", "令牌", "凭证")

# How a sensitive name ends. Valid for RE2 and for `re`.
NAME_ENDING = (
    rf"(?:pass(?:word|wd|phrase|code)?|pwd|secret|token|credential|authorization|cookie|(?:{_KEY_KINDS})[_. -]?key"
    r"|[rs]key|bkn|csrf|jwt|mnemonic|sess(?:ion)?id|(?:password|secret|token)[_-]?(?:value|hash)|secret[_-]?key[_-]?base"
    rf"|{'|'.join(CHINESE_NAMES)})s?"
)

_SENSITIVE = re.compile(rf"{NAME_ENDING}\Z")
_HARMLESS = re.compile(
    r"""(?:
        (?:^|_)(?:(?:next)?page|next|continuation|pagination|cursor|sync|progress|cancellation|max|per|[be]os)_?token
      | (?<!access_)(?<!refresh_)(?<!auth_)(?<!api_)tokens
      | (?:^|_)(?:has|is|use|needs?|requires?|allow|with)_(?:password|token|secret|cookie|credential)s?
      | [a-z](?<!p)[rs]keys?
      | (?<!j)(?<!php)sessionids?
      | token_?hash
    )\Z""",
    re.VERBOSE,
)
_PASS = re.compile(rf"(?:{_PASS_OWNERS})_?pass\Z")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[. -]")
_LONGEST_NAME = 64


def is_sensitive(name: str) -> bool:
    return _is_sensitive(name[-_LONGEST_NAME:])


@lru_cache(maxsize=4096)
def _is_sensitive(name: str) -> bool:
    if not _SENSITIVE.search(name.lower()):
        return False
    words = _WORD_BREAK.sub("_", name).lower()
    if words.endswith("pass"):
        return name == "pass" or bool(_PASS.search(words))
    return not (words.endswith(("session_id", "session_ids")) or _HARMLESS.search(words))
