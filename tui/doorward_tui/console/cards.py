"""A card as a document, and the labelled fields and warnings that other views show in the same way.

Nothing is cut but a folded row, which opens. Every line of outside text stands behind a bar, so that none can
pose as the console's own.
"""

from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from functools import partial

from doorward.api.messages import Card, CardField, JsonObject, Tier
from doorward.words import _, ngettext
from doorward_tui.console.toolkit.document import (
    Document,
    Place,
    Sections,
    first_lines,
    for_each,
    in_pieces,
    indented,
    stack,
    text_lines,
    wrapped,
)
from doorward_tui.console.toolkit.keys import Key
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, cell, column_width, fit, muted, width_of, wrap
from doorward_tui.text.folds import folded_card, has_folds
from doorward_tui.text.recent_reads import ordinary_reads, other_chats_read
from doorward_tui.text.terms import term
from doorward_tui.text.wording import TIER_TONES, as_json, listed

_LONGEST_LABEL = 16  # cells; a longer label gets rows of its own
_MEASURED_LABELS = 100  # the first so many set the width of the column
_SHORT_SUMMARY_ROWS = 3
_NARROW_COLUMNS = 60
_LONG_FIELD_CHARACTERS = 4000
_LONG_FIELD_LINES = 100
_ROWS_SECTION = 2  # where `card_body` puts the rows of a batch
_DIFF_TONES = {"+": "good", "-": "bad", "@": "accent", "⋯": "muted"}
_BAR = Span("│ ", "faint")


def card_heading(card: Card) -> list[Span]:
    badge = Span(f" {term(card['tier']).upper()} ", f"{TIER_TONES[card['tier']]} badge")
    return [badge, Span(" "), Span(card["client"], "bold"), muted(" → "), Span(listed(_sources(card)))]


def card_body(
    card: Card, width: int, height: int, skipped: Collection[int], *, is_unfolded: bool, cursor: int | None = None
) -> Document:
    """Unless `is_unfolded`, unchanged lines of a diff are folded, and so are the rows of a batch that does not fit."""
    if not is_unfolded:
        card = folded_card(card)
    whole = _body(card, width, skipped, cursor, folds_rows=False)
    if is_unfolded or not card["rows"] or len(first_lines(whole, height + 1)) <= height:
        return whole
    return _body(card, width, skipped, cursor, folds_rows=True)


def _body(card: Card, width: int, skipped: Collection[int], cursor: int | None, *, folds_rows: bool) -> Document:
    def batch_row(at: int) -> Document:
        start = _row_start(card, at, width, at not in skipped, at == cursor)
        lay_out = _folded_row if folds_rows and at != cursor else _whole_row
        return lay_out(card, at, start, "muted" if at in skipped else "", width)

    summary = wrapped(card["summary"], width, "bold", [Span("┃ ", TIER_TONES[card["tier"]])])
    other_chats = other_chats_read(card)
    warnings = warning_lines([*card["warnings"], other_chats] if other_chats else card["warnings"], width)
    opening = stack(summary, warnings)
    if len(first_lines(summary, _SHORT_SUMMARY_ROWS + 1)) > _SHORT_SUMMARY_ROWS:
        opening = stack(warnings, summary)  # nothing pushes a warning out of sight
    gap = [BLANK] if card["rows"] or card["fields"] else []
    if folds_rows:
        gap = [[Span(_("Rows are shortened; u shows all."), "warn")]]
    rows = Sections(len(card["rows"]), batch_row)
    call = _("{tool} · over {transport} · id {id}").format(
        tool=card["tool"], transport=card["transport"], id=card["id"]
    )
    notes = for_each([*ordinary_reads(card), call], lambda text: wrapped(text, width, "muted", []))
    return stack(opening, gap, rows, field_lines(card["fields"], width), [BLANK], notes)


def fold_key(card: Card | None, is_unfolded: bool, toggle: Callable[[], None]) -> Key:
    name = _("fold") if is_unfolded else _("unfold")
    can_fold = card is not None and (bool(card["rows"]) or has_folds(card))
    return Key("u", name, _("Unfold a batch's rows and a diff's unchanged lines, or fold them"), toggle, can_fold)


def batch_row_place(at: int) -> Place:
    return _ROWS_SECTION, at


def batch_row_at(place: Place) -> int | None:
    """The row of a batch that a place in `card_body` is in."""
    if len(place) > 1 and place[0] == _ROWS_SECTION:
        return place[1]
    return None


def tier_sign(tier: Tier) -> Span:
    """In place of the tier's name, where room is short."""
    return Span("! " if tier in ("dangerous", "exec") else "  ", "bad bold")


def text_field(label: str, text: str) -> CardField:
    return {"label": label, "text": text, "form": "text"}


def value_fields(values: JsonObject, indent: int | None = 2) -> list[CardField]:
    """Indenting a large value is slow: call this in a thread, or with no indent."""
    fields = []
    for key, value in values.items():
        text = value if isinstance(value, str) else as_json(value, indent)
        fields.append(text_field(key, text))
    return fields


def warning_lines(warnings: Sequence[str], width: int) -> Document:
    sign = [Span("▲ ", "warn bold")]
    return for_each(warnings, lambda text: wrapped(text, width, "warn", sign, [Span("│ ", "warn")]))


def field_lines(fields: Sequence[CardField], width: int) -> Document:
    labels = [field["label"] for field in fields[:_MEASURED_LABELS]]
    longest = min(_LONGEST_LABEL, width // 4 + 2)
    short_labels = [label for label in labels if _fits(label, longest)]
    label_width = column_width(short_labels, longest, least=1)
    return for_each(fields, partial(_field, label_width=label_width, width=width))


def _fits(label: str, width: int) -> bool:
    if len(label) > width or width_of([Span(label)]) > width:
        return False
    return len(wrap([Span(label)], width)) == 1  # wrapping allows for marks that terminals draw wider


def _field(field: CardField, label_width: int, width: int) -> Document:
    label = field["label"]
    text = field["text"]
    blank_gutter = [*cell("", label_width), _BAR]
    label_gutter = [*cell(label, label_width, "muted"), _BAR]
    long_label: Document = []
    if not _fits(label, label_width):
        long_label = wrapped(label, width, "muted", [Span("· ", "faint")])
        label_gutter = blank_gutter
    is_diff = field["form"] == "diff"
    # In a diff, the rest of a long line must not pass for a line of its own.
    wrap_gutter = [*cell("", label_width), Span("│↳", "faint")] if is_diff else blank_gutter

    def lay_out(piece_start: int, piece_end: int) -> list[Line]:
        lines: list[Line] = []
        for start, end in text_lines(text, piece_start, piece_end):
            if start == 0:
                gutter = label_gutter
            elif text[start - 1] == "\n":
                gutter = blank_gutter
            else:
                gutter = wrap_gutter  # a long line goes on from the piece before
            tone = _diff_tone(text, start) if is_diff else ""
            lines += wrap(_with_secrets(text, start, end, tone, field.get("secrets", ())), width, gutter, wrap_gutter)
        return lines

    return stack(_size_note(text, width), long_label, in_pieces(text, lay_out))


def _size_note(text: str, width: int) -> list[Line]:
    """The pager counts only the nearest lines, so a long field says how much there is to read."""
    lines = text.count("\n") + 1
    if len(text) < _LONG_FIELD_CHARACTERS and lines < _LONG_FIELD_LINES:
        return []
    note = ngettext(
        "The next field has {characters:,} characters in {lines:,} line.",
        "The next field has {characters:,} characters in {lines:,} lines.",
        lines,
    )
    return wrap([Span(note.format(characters=len(text), lines=lines), "warn")], width)


def _diff_tone(text: str, at: int) -> str:
    line_start = text.rfind("\n", 0, at) + 1
    return _DIFF_TONES.get(text[line_start : line_start + 1], "")


def _with_secrets(text: str, start: int, end: int, tone: str, secrets: Sequence[tuple[int, int]]) -> list[Span]:
    """The text from `start` to `end`, with the secrets in it flagged. The daemon sends those in order, and merged."""
    spans = []
    first = bisect_right(secrets, start, key=lambda secret: secret[1])
    for index in range(first, len(secrets)):
        secret_start = max(start, secrets[index][0])
        if secret_start >= end:
            break
        secret_end = min(end, secrets[index][1])
        spans += [Span(text[start:secret_start], tone), Span(text[secret_start:secret_end], "secret")]
        start = secret_end
    return [*spans, Span(text[start:end], tone)]


def _row_start(card: Card, at: int, width: int, is_ticked: bool, has_cursor: bool) -> Line:
    """A row names its tier only where the rows differ in it; the heading has it otherwise."""
    tier = card["rows"][at]["tier"]
    box = "[x]" if is_ticked else "[ ]"
    tick = Span(f"› {box}", "accent bold") if has_cursor else Span(f"  {box}")
    start = [tick, muted(f"{at + 1:>3} ")]
    if all(row["tier"] == card["tier"] for row in card["rows"]):
        return start
    if width < _NARROW_COLUMNS:
        return [*start, tier_sign(tier)]
    return [*start, *cell(term(tier), 9, TIER_TONES[tier])]


def _row_fields(card: Card, at: int) -> list[CardField]:
    row = card["rows"][at]
    if len(_sources(card)) > 1:
        return [*row["fields"], text_field(_("On"), row["source"])]
    return row["fields"]


def _folded_row(card: Card, at: int, start: Line, tone: str, width: int) -> Document:
    """One line, with as much of its fields as fits. A warning is never folded away."""
    row = card["rows"][at]
    line = [*start, Span("┃ ", TIER_TONES[row["tier"]]), Span(row["summary"][:width], tone)]
    for field in _row_fields(card, at)[:width]:
        line.append(muted(f" · {field['text'][:width]}"))
    indent = [Span("    ")]
    return stack([fit(line, width)], indented(warning_lines(row["warnings"], width - 4), indent))


def _whole_row(card: Card, at: int, start: Line, tone: str, width: int) -> Document:
    row = card["rows"][at]
    bar = Span("┃ ", TIER_TONES[row["tier"]])
    indent = Span(" " * width_of(start))
    summary = wrapped(row["summary"], width, tone, [*start, bar], [indent, bar])
    if width < _NARROW_COLUMNS:  # the fields need the room more than the alignment
        indent = Span("")
    room = width - len(indent.text) - 2
    details = stack(warning_lines(row["warnings"], room), field_lines(_row_fields(card, at), room))
    return stack(summary, indented(details, [indent, Span("  ")]))


def _sources(card: Card) -> list[str]:
    return sorted({row["source"] for row in card["rows"]}) or [card["source"]]
