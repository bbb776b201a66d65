"""A pending card, printed whole. What a client wrote sits behind a bar, so that it cannot pass for Doorward's words."""

import shutil
import time

from doorward.api.messages import Card, CardField, CardRow
from doorward.words import _, translate
from doorward_tui.cli.output import labelled, say, say_quoted
from doorward_tui.text.recent_reads import ordinary_reads, other_chats_read
from doorward_tui.text.terms import term
from doorward_tui.text.wording import in_minutes, time_left


def print_card(card: Card, skipped_rows: list[int]) -> None:
    say(card["summary"], bold=True)
    _print_facts(card)
    for index, row in enumerate(card["rows"]):
        say()
        _print_row(row, index + 1, is_skipped=index in skipped_rows)
    if card["rows"]:
        say()
    _print_details(card, "  ")
    other_chats = other_chats_read(card)
    if other_chats:
        say(f"  {other_chats}", colour="yellow")
    for sentence in ordinary_reads(card):
        say(f"  {sentence}")


def _print_facts(card: Card) -> None:
    if card["waiting"] is None:
        client = _("{client}, over {transport}")
    elif card["waiting"]:
        client = _("{client}, over {transport}; the client is waiting")
    else:
        client = _("{client}, over {transport}; nobody is waiting")
    facts = {
        _("Client"): client.format(client=card["client"], transport=card["transport"]),
        _("Tool"): _("{tool} on {source}").format(tool=card["tool"], source=card["source"]),
        _("Tier"): term(card["tier"]),
        _("Asked"): _("{duration} ago").format(duration=in_minutes(time.time() - card["created_at"])),
        _("Expires"): _("in {duration}").format(duration=time_left(card["expires_at"] - time.time())),
    }
    is_risky = card["tier"] not in ("read", "write")
    for label, line in labelled(facts, "  ").items():
        say(line, colour="red" if is_risky and label == _("Tier") else None)


def _print_row(row: CardRow, number: int, *, is_skipped: bool) -> None:
    heading = _("Row {number} (LEFT OUT): {summary}") if is_skipped else _("Row {number}: {summary}")
    say("  " + heading.format(number=number, summary=translate(row["summary"])), bold=True)
    say("    " + _("{tool} on {source}, {tier}").format(tool=row["tool"], source=row["source"], tier=term(row["tier"])))
    _print_details(row, "    ")


def _print_details(part: Card | CardRow, indent: str) -> None:
    for field in part["fields"]:
        _print_field(field, indent)
    for warning in part["warnings"]:
        say(indent + _("Warning: {text}").format(text=translate(warning)), colour="yellow")


def _print_field(field: CardField, indent: str) -> None:
    wording = _("{label} (looks like it holds a secret):") if field.get("secrets") else _("{label}:")
    label = indent + wording.format(label=translate(field["label"]))
    text = translate(field["text"])
    # Text that could reach the next line goes behind the bar. A character takes two cells at most.
    if "\n" in text or 2 * len(text) + len(label) > shutil.get_terminal_size().columns:
        say(label)
        say_quoted(text, f"{indent}  ", is_diff=field["form"] == "diff")
    else:
        say(f"{label} {text}")
