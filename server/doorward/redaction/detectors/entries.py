"""A secret that is named in one field and held in another, written as JSON, YAML, XML, Terraform or the like.

{"name": "API_KEY", "value": "x"}      <add key="ApiKey" value="x"/>      variable "db_password" { default = "x" }

Also the `data` of a Kubernetes Secret, where every value is one.
"""

import re
from collections.abc import Sequence

from doorward.redaction.detectors import extents
from doorward.redaction.detectors.detector import (
    BLANK,
    NEW_LINE,
    QUOTE,
    SECRET,
    WORD_START,
    ByteSpan,
    Detector,
    Evidence,
    Scan,
)
from doorward.redaction.detectors.literals import is_stand_in
from doorward.redaction.detectors.names import LABEL_FIELDS, VALUE_FIELDS
from doorward.redaction.detectors.pairs import ANY_QUOTE, ENDING, name_detector, names_a_secret
from doorward.redaction.detectors.values import NamedValue

_LABEL_FIELD = rf"(?:{'|'.join(LABEL_FIELDS)})(?:{ANY_QUOTE})? *(?:=>|[:=>]) *(?:{ANY_QUOTE})?"
_LABEL_END = rf"(?:{ANY_QUOTE}|</|,| +#|\r?\n|\\+[rn]|$)"
_LABEL = rf"""{WORD_START}{_LABEL_FIELD}(?:[^\n\\"',:=<>{{}}]|\\+u\w{{4}})*{ENDING}{_LABEL_END}"""
_LABEL_PARTS = re.compile(rf"""(?s).*?{_LABEL_FIELD}((?:[^\r\n\\"',<#]|\\++u)*+)""".encode())
_VALUE_FIELD = re.compile(
    rf"(?:{'|'.join(VALUE_FIELDS)}|string(?=>))(?<![A-Za-z_-]value)({QUOTE}|) *+((?:=>|[:=>]) *+)".encode()
)
# Between two fields of one entry may stand other fields: strings, and objects and elements that close again.
_WITHIN_ENTRY = re.compile(rb"""[:=] ?(\\*+["'])[^\n\xff]*?(?<!\\)\1|\{[^{}\xff]*+\}|</\w++>|<\w*+>?(?![\w ])""")
_ENTRY_END = re.compile(rb"[{}<>\xff](?<!=>)|\n\s*+- |\n\r?\n|:\r?\n")
_NEW_LINE = re.compile(NEW_LINE.encode())
_CHANGED_VALUE = re.compile(rb"[\\\"',]{0,4}+(?:\r?\n|\\n)\+[ \\\"]{1,80}+")
_TAG_END = re.compile(rf"{QUOTE}>(?=[^\s<])".encode())
_LONGEST_GAP = 512

_BLOCK = rf"(?:variable|output) +{ANY_QUOTE}[\w-]*{ENDING}{ANY_QUOTE} *\{{"
_BLOCK_VALUE = re.compile(rb"[^{}\xff]{0,600}?(?:default|value) *+= *+")
_RANDOM_PASSWORD = rf"{ANY_QUOTE}random_password{ANY_QUOTE},"
_RESULT = re.compile(rf"[^\xff]{{0,1500}}?{QUOTE}result({QUOTE}): ".encode())

_SECRET_KIND = rf"kind(?:{ANY_QUOTE})?: *(?:{ANY_QUOTE})?Secret\b"
_DATA_IN_YAML = re.compile(rf"(?:data|stringData):(?<![a-mo-su-z]data:) *+(?={NEW_LINE}( ++))".encode())
_DATA_IN_JSON = re.compile(rf"""["'](?:data|stringData){QUOTE}: *+\{{""".encode())
_JSON_FIELD = re.compile(rf"""(?:{NEW_LINE}|{BLANK}|,){{0,99}}+({QUOTE})[\w.-]{{1,253}}+\1: *+\1""".encode())
_YAML_FIELD = re.compile(rb"""["']?[\w.-]{1,253}+["']?: ++(?:(["'])|([|>]))?""")
_BLOCK_BELOW = re.compile(rf"[+-]?({NEW_LINE})( {{1,80}}+)".encode())
_LONGEST_OBJECT = 16 * 1024


def _entry(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    data = scan.data
    label = _LABEL_PARTS.match(data, start, min(end, start + _LONGEST_GAP))
    name = label[1].rstrip() if label else b""
    if not label or not names_a_secret(scan, name):
        return ()
    scan.spend(25)
    tag_end = _TAG_END.match(data, label.end())
    if tag_end:  # <property name="db.password">x</property>
        spans = NamedValue(scan, start, tag_end.end(), name, b"", b">").text_of_element()
        if spans:
            return spans
    after = _VALUE_FIELD.search(data, label.end(), label.end() + _LONGEST_GAP)
    if after and _is_one_entry(scan, label.end(), after.start()):
        spans = _value(scan, after, name)
        # A diff shows the old value and then the new one.
        changed = _CHANGED_VALUE.match(data, spans[-1][1]) if spans else None
        new_field = changed and _VALUE_FIELD.match(data, changed.end())
        return spans + _value(scan, new_field, name) if new_field else spans
    earlier = list(_VALUE_FIELD.finditer(data, max(start - _LONGEST_GAP, scan.judged_to), start))
    scan.spend(10 + len(earlier))
    spans = _value(scan, earlier[-1], name) if earlier else []
    return spans if spans and _is_one_entry(scan, spans[-1][1], label.start(1)) else ()


def _is_one_entry(scan: Scan, start: int, end: int) -> bool:
    if end < start:
        return False
    scan.spend((end - start) // 4)
    gap = _NEW_LINE.sub(b"\n", scan.data[start : end + 1])
    return not _ENTRY_END.search(_WITHIN_ENTRY.sub(b"", gap))


def _value(scan: Scan, field: re.Match[bytes], name: bytes) -> list[ByteSpan]:
    return NamedValue(scan, field.start(), field.end(), name, field[1], field[2]).spans()


def _terraform_block(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    name = scan.data[start:end].split()[1].strip(b"\\\"'{")
    field = _BLOCK_VALUE.match(scan.data, end)
    if field and names_a_secret(scan, name):
        return NamedValue(scan, start, field.end(), name, b"", b",").on_this_line()
    return ()


def _terraform_result(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    field = _RESULT.match(scan.data, end)
    return NamedValue(scan, start, field.end(), b"password", field[1], b":").spans() if field else ()


def _kubernetes_secret(scan: Scan, start: int, end: int) -> Sequence[ByteSpan]:
    """People write `data` below `kind`, and kubectl prints it above."""
    above, below = scan.before(start, _LONGEST_OBJECT), scan.after(end, _LONGEST_OBJECT)
    # Each object has one `apiVersion`, which comes before its data. It may follow `kind` at once.
    first = start - len(above) + max(above.rfind(b"apiVersion"), above.rfind(b"\n---\n"), 0)
    ends = (below.find(b"apiVersion", 40), below.find(b"\n---\n"), len(below))
    last = end + min(position for position in ends if position >= 0)
    scan.spend((last - first) // 24)
    spans: list[ByteSpan] = []
    for opening in _DATA_IN_YAML.finditer(scan.data, first, last):
        spans += _yaml_values(scan, opening.end(), opening[1])
    for opening in _DATA_IN_JSON.finditer(scan.data, first, last):
        spans += _json_values(scan, opening.end())
    return [span for span in spans if not is_stand_in(scan.data[span[0] : span[1]])]


def _yaml_values(scan: Scan, at: int, indent: bytes) -> list[ByteSpan]:
    data = scan.data
    rest = extents.REST_OF_LINE if data[at] in b"\r\n" else extents.REST_OF_ESCAPED_LINE
    spans: list[ByteSpan] = []
    while line := _NEW_LINE.match(data, at):
        scan.spend(8)
        text = data[line.end() : line.end() + 100]
        if text.lstrip(b" ").startswith(b"#"):
            at = scan.end_of(rest, line.end())
            continue
        field = _YAML_FIELD.match(data, line.end() + len(text) - len(text.lstrip(b" ")))
        # In a diff, an unchanged line has a space where a changed one has its sign.
        if not field or field.start() - line.end() < max(len(indent) - 1, 2):
            break
        block = _BLOCK_BELOW.match(data, field.end()) if field[2] else None
        if block:
            at = extents.block_end(scan, block)
            spans.append((block.end(), at, SECRET, b""))
        else:
            at = scan.end_of(rest, field.end())
            value = data[field.end() : at].partition(b" #")[0].rstrip().removesuffix(field[1] or b"")
            spans.append((field.end(), field.end() + len(value), SECRET, b""))
    return spans


def _json_values(scan: Scan, at: int) -> list[ByteSpan]:
    spans: list[ByteSpan] = []
    while field := _JSON_FIELD.match(scan.data, at):
        scan.spend(8)
        end = extents.string_end(scan, field.end(), len(field[1]) - 1, field[1][-1:])
        spans.append((field.end(), end, SECRET, b""))
        at = end + len(field[1])
    return spans


ENTRY_DETECTORS = (
    name_detector(_LABEL, _entry, cost=10),
    name_detector(_BLOCK, _terraform_block, cost=30),
    Detector(_RANDOM_PASSWORD, _terraform_result, Evidence.CONTEXT, cost=40),
    Detector(_SECRET_KIND, _kubernetes_secret, Evidence.CONTEXT, cost=40),
)
