"""A card with the long unchanged parts of its diffs folded, for the console and the commands."""

from bisect import bisect_left

from doorward.api.messages import Card, CardField
from doorward.words import _


def has_folds(card: Card) -> bool:
    return any(field.get("folds") for part in (card, *card["rows"]) for field in part["fields"])


def folded_card(card: Card) -> Card:
    folded = card.copy()
    folded["fields"] = [_folded(field) for field in card["fields"]]
    folded["rows"] = [{**row, "fields": [_folded(field) for field in row["fields"]]} for row in card["rows"]]
    return folded


def _folded(field: CardField) -> CardField:
    """Each fold becomes one line. No line of a diff can pass for it, since they all start with a sign or a space."""
    if not field.get("folds"):
        return field
    text, secrets = field["text"], field.get("secrets", [])
    pieces: list[str] = []
    moved_secrets = []
    done = length = 0
    for start, end in *field["folds"], (len(text), len(text)):
        first = bisect_left(secrets, done + 1, key=lambda secret: secret[1])
        last = bisect_left(secrets, start, key=lambda secret: secret[0])
        for secret_start, secret_end in secrets[first:last]:
            moved_secrets.append((max(secret_start, done) - done + length, min(secret_end, start) - done + length))
        piece = text[done:start]
        if start < end:
            piece += "⋯ " + _("{count:,} unchanged lines").format(count=text.count("\n", start, end) + 1)
        pieces.append(piece)
        length += len(piece)
        done = end
    return {"label": field["label"], "text": "".join(pieces), "form": field["form"], "secrets": moved_secrets}
