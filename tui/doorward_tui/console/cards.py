"""A card as lines. Nothing is cut, and every line of outside text stands behind a bar, so none can pose as ours."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from doorward.api.messages import Card, CardField, JsonObject
from doorward_tui.console.toolkit.lines import BLANK, Line, Span, cell, column_width, muted, width_of, wrap
from doorward_tui.text.wording import TIER_TONES, as_json

_LONGEST_LABEL = 16
_DIFF_TONES = {"+": "good", "-": "bad", "@": "accent"}
_BAR = Span("│ ", "faint")


class CardBody(NamedTuple):
    lines: list[Line]
    row_starts: list[int]  # where each row of a batch begins


def tier_badge(tier: str) -> Span:
    return Span(f" {tier.upper()} ", f"{TIER_TONES[tier]} badge")


def card_heading(card: Card) -> list[Span]:
    route = [Span(card["client"], "bold"), muted(" → "), Span(", ".join(_sources(card)))]
    return [tier_badge(card["tier"]), Span(" "), *route]


def card_body(card: Card, width: int, skipped: Collection[int] = (), cursor: int | None = None) -> CardBody:
    summary = wrap([Span(card["summary"], "bold")], width, [Span("┃ ", TIER_TONES[card["tier"]])])
    warnings = warning_lines(card["warnings"], width)
    lines = [*summary, *warnings] if len(summary) <= 3 else [*warnings, *summary]  # nothing pushes a warning away
    lines += [BLANK] if card["rows"] or card["fields"] else []
    starts = []
    for at in range(len(card["rows"])):
        starts.append(len(lines))
        lines += _batch_row(card, at, width, at not in skipped, at == cursor)
    call = f"{card['tool']} · over {card['transport']} · id {card['id']}"
    return CardBody([*lines, *field_lines(card["fields"], width), BLANK, *wrap([muted(call)], width)], starts)


def text_field(label: str, text: str) -> CardField:
    return {"label": label, "text": text, "form": "text"}


def value_fields(values: JsonObject) -> list[CardField]:
    return [text_field(key, value if isinstance(value, str) else as_json(value, 2)) for key, value in values.items()]


def warning_lines(warnings: Iterable[str], width: int) -> list[Line]:
    sign = [Span("▲ ", "warn bold")]
    return [row for text in warnings for row in wrap([Span(text, "warn")], width, sign, [Span("│ ", "warn")])]


def field_lines(fields: list[CardField], width: int) -> list[Line]:
    short = {field["label"] for field in fields if len(wrap([Span(field["label"][:99])], _LONGEST_LABEL)) == 1}
    label_width, lines = column_width(short, _LONGEST_LABEL, least=1), []
    under = [*cell("", label_width), _BAR]
    for field in fields:
        first = [*cell(field["label"], label_width, "muted"), _BAR]
        if field["label"] not in short:
            lines += wrap([muted(field["label"])], width, [Span("· ", "faint")])
            first = under
        for spans in _value_lines(field):
            lines += wrap(spans, width, first, _continued(under, field))
            first = under
    return lines


def _continued(gutter: list[Span], field: CardField) -> Line:
    """In a diff, the rest of a long line must not pass for a line of its own."""
    return [*gutter[:-1], Span("│↳", "faint")] if field["form"] == "diff" else gutter


def _value_lines(field: CardField) -> Iterator[list[Span]]:
    secrets = sorted(field.get("secrets", ()), reverse=True)
    start = 0
    for text in field["text"].split("\n"):
        tone = _DIFF_TONES.get(text[:1], "") if field["form"] == "diff" else ""
        spans, at, end = [], start, start + len(text)
        while secrets and secrets[-1][0] < end:
            low, high = (max(at, min(edge, end)) for edge in secrets[-1])
            spans += [Span(text[at - start : low - start], tone), Span(text[low - start : high - start], "secret")]
            at = high
            if secrets[-1][1] > end:
                break
            secrets.pop()
        yield [*spans, Span(text[at - start :], tone)]
        start = end + 1


def _batch_row(card: Card, at: int, width: int, is_ticked: bool, has_cursor: bool) -> list[Line]:
    """A row names its tier and source only where the rows differ in them; the heading has them otherwise."""
    row, tone = card["rows"][at], TIER_TONES[card["rows"][at]["tier"]]
    tick = Span(f"{'›' if has_cursor else ' '} [{'x' if is_ticked else ' '}]", "accent bold" if has_cursor else "")
    tier = cell(row["tier"], 9, tone) if any(other["tier"] != card["tier"] for other in card["rows"]) else []
    start = [tick, muted(f"{at + 1:>3} "), *tier]
    indent, bar = Span(" " * width_of(start)), Span("┃ ", tone)
    fields = [*row["fields"], *([text_field("On", row["source"])] if len(_sources(card)) > 1 else [])]
    room = width - len(indent.text) - 2
    summary = wrap([Span(row["summary"], "" if is_ticked else "muted")], width, [*start, bar], [indent, bar])
    details = [*warning_lines(row["warnings"], room), *field_lines(fields, room)]
    return [*summary, *([indent, Span("  "), *detail] for detail in details)]


def _sources(card: Card) -> list[str]:
    return sorted({row["source"] for row in card["rows"]}) or [card["source"]]
