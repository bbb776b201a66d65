"""Telling a bare value that is a literal, as in a file of settings, from one that is a program's expression."""

import re

import re2

from doorward.redaction.detectors.detector import Scan
from doorward.redaction.detectors.literals import SECRET_WORD, is_generated
from doorward.redaction.detectors.names import is_password

_NEARBY = 400

# What programs have, and settings, logs and chats do not.
_SIGNS_OF_A_PROGRAM = (
    r"\b(?:self|this|cls|exports|prototype)\.\w",
    r"\b(?:def|func|fn|function\*?) \w+ ?[(<]|\bfunction ?\(|\) ?=>|\) -> ",
    r"\b(?:const|let|var) [\w${\[][\w$, ]*[}\]]? ?[=:;]",
    r"\b(?:class|interface|struct|enum) [A-Z_]\w*(?:[(:<\[]| \{| ext)",
    r"\bfrom [\w.]+ import |\bimport (?:\{|\* as|type )",
    r"(?:  |[\t;{}])return\b|\b(?:raise|throw new) [A-Z]",
    r"\bif ?\(!?[\w$]+[.) (]|\b(?:el)?if (?:not )?[\w.]+(?::| is | in | [=!]= )",
    r"\w\(\);|\)\);|\) \{| := | [=!]== |\w = [\w.]+\(|=None\b| = None\b",
    r""">>> |:param |@param |@returns?\b|\bArgs:|"{3}\r?\n""",
    r": (?:str|int|bool)(?: [=|]|,)|: (?:string|number|boolean)[;,)]|\bOptional\[|\w\?: \w",
)
_PROGRAM = re2.compile("|".join(_SIGNS_OF_A_PROGRAM).encode())
_NAME = rb"[A-Za-z_$][\w$]*+"
_PATH = re.compile(rb"[!&*@:]?+(%s(?:(?:\??\.|->|::)%s)*+)" % (_NAME, _NAME))
_KEYWORD = re.compile(
    rb"""str|string|bytes|int|bool|boolean|number|object|any|unknown|void|char|text|varchar|dict|list|float|tuple|set
      |String|Any|Optional|Union|Text|Buffer|Uint8Array|Secret(?:Str|Bytes)|Final|ClassVar|Annotated|None|TEXT|VARCHAR
      |await|new|not|lambda|function|async|yield|typeof|if|try|match|self|this|require""",
    re.VERBOSE,
)
_KNOWN_OBJECT = re.compile(
    rb"(?i)(?:self|this|os|process|var|local|data|module|config|cfg|conf|settings|options|opts|args|env|req|request)\b"
)
_CLOSES = re.compile(rb"""[,;)\]}]++(?:\s|\\[nr]|\Z)|\s++[)}\]]| (?:[-+*/%|&?=]{1,3}|or|and|if|as) """)
_OPERATOR = re.compile(rb"""[\s,;)\]}?:|&+.=<>*/!`\\'"-]|\Z""")
_CALL = re.compile(rb"""!?[(\[<{]""")
_PLAIN_CALL = re.compile(rb"""[(\[<](?:\\*+["']|\)|\s|\Z)""")
_CAMEL_CASE = re.compile(rb"[a-z][A-Z]")
_SYMBOLS_OF_CODE = re.compile(rb"[(\[{/<]|[-+!~]{1,2}[\w(]|0[xb][0-9a-fA-F]{1,8}\b|\d{1,3}\b")


def is_in_a_program(scan: Scan, position: int) -> bool:
    scan.spend(6)
    return _PROGRAM.search(scan.before(position, _NEARBY) + scan.after(position, _NEARBY)) is not None


def is_expression(scan: Scan, name: bytes, separator: bytes, before: bytes, at: int, value: bytes) -> bool:
    """`value` stands at `at`, after `name` and `separator`. `before` is what precedes the name."""
    data = scan.data
    path = _PATH.match(data, at, at + len(value))
    if not path:
        if not is_generated(value):
            return bool(_SYMBOLS_OF_CODE.match(value))
        return bool(_SYMBOLS_OF_CODE.match(value) or b"," in value) and is_in_a_program(scan, at)
    word, end = path[1], path.end()
    is_whole = len(path[0]) == len(value)
    is_variable = name.isupper() and separator == b"="  # as a shell sets one
    is_dotted = b"." in word or b"::" in word or b"->" in word

    if data.startswith(b".<span", end):
        return True  # highlighted code in a web page
    if _CALL.match(data, end):
        if is_generated(word) and len(word) > 12 and not is_dotted and b"_" not in word:
            return False
        is_plainly_code = is_dotted or _KEYWORD.fullmatch(word) or _PLAIN_CALL.match(data, end)
        gets_a_secret = SECRET_WORD.search(word) and value.count(b"(") == 1
        return bool(is_plainly_code or gets_a_secret) or is_in_a_program(scan, at)
    if any(map(is_generated, word.split(b"."))):
        return (is_dotted or b"_" in word) and separator != b"=" and is_in_a_program(scan, at)
    if not is_whole:
        is_operation = _OPERATOR.match(data, end) and not is_variable
        return (
            bool(is_operation) and (is_dotted or not is_generated(value) or b"(" in value) and is_in_a_program(scan, at)
        )

    if _KEYWORD.fullmatch(word):
        return True
    if is_dotted and (_KNOWN_OBJECT.match(word) or SECRET_WORD.search(word.rpartition(b".")[2])):
        return True
    is_compound = is_dotted or b"_" in word
    if is_compound and data[at] in b"*&!":
        return True  # a pointer, or an anchor of YAML
    if separator == b" = ":
        is_indented_and_short = len(word) < 8 and before.endswith((b"    ", b"\t"))
        if is_indented_and_short or (is_dotted and b"_" in word):
            return True
        if is_compound and not is_password(name.decode(errors="replace")):
            return True
    is_closed = bool(_CLOSES.match(data, end))
    looks_like_a_name = len(word) < 8 or is_compound or bool(_CAMEL_CASE.search(word) or SECRET_WORD.search(word))
    if separator == b"=" and not is_closed:
        # Programs seldom end a line so. It is a setting, even within a program's string.
        is_setting = is_variable or (before.endswith((b" ", b";", b"&", b"?")) and not looks_like_a_name)
        return not is_setting and is_in_a_program(scan, at)
    is_in_a_connection_string = before.endswith(b";") or (is_variable and data.startswith(b";", end))
    if is_closed and looks_like_a_name and not is_in_a_connection_string:
        return True
    if name.startswith((b"self.", b"this.")) or before.endswith((b"const ", b"let ", b"var ")):
        return True
    return is_in_a_program(scan, at)
