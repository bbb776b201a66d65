"""A pending card, printed whole. What a client wrote sits behind a bar, so that it cannot pass for Doorward's words."""

import shutil

from doorward.api.messages import Card, CardField, CardRow
from doorward_tui.cli.output import say, say_quoted, time_left


def print_card(card: Card, skipped_rows: list[int]) -> None:
    caller = "the client is waiting" if card["waiting"] else "nobody is waiting"
    say(card["summary"], bold=True)
    say(f"  Client   {card['client']}, over {card['transport']}; {caller}")
    say(f"  Tool     {card['tool']} on {card['source']}")
    say(f"  Tier     {card['tier']}", colour=None if card["tier"] in ("read", "write") else "red")
    say(f"  Expires  in {time_left(card['expires_at'])}")
    for at, row in enumerate(card["rows"]):
        say()
        say(f"  Row {at + 1}{' (LEFT OUT)' if at in skipped_rows else ''}: {row['summary']}", bold=True)
        say(f"    {row['tool']} on {row['source']}, {row['tier']}")
        _print_details(row, "    ")
    if card["rows"]:
        say()
    _print_details(card, "  ")


def _print_details(part: Card | CardRow, indent: str) -> None:
    for field in part["fields"]:
        _print_field(field, indent)
    for warning in part["warnings"]:
        say(f"{indent}Warning: {warning}", colour="yellow")


def _print_field(field: CardField, indent: str) -> None:
    label = f"{indent}{field['label']}{' (looks like it holds a secret)' if field.get('secrets') else ''}:"
    text = field["text"]
    if "\n" in text or 2 * len(text) + len(label) > shutil.get_terminal_size().columns:
        say(label)
        say_quoted(text, f"{indent}  ", is_diff=field["form"] == "diff")
    else:
        say(f"{label} {text}")
