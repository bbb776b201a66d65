"""Durations and moments, as people type and read them."""

import re
import time
from datetime import UTC, datetime
from math import inf

from doorward.errors import InvalidInput
from doorward.words import joined, phrase, plural_phrase

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d{1,9}(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"
_LONGEST_SECONDS = 3650 * 86400


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `15m`, `1h30m` or `7 days`. A bare number is refused: its unit would be a guess."""
    typed = text.strip().lower()
    if re.fullmatch(f"(?:{_PART})+", typed):
        seconds = sum(float(number) * _UNITS[unit[0]] for number, unit in re.findall(_PART, typed))
        if 0 < seconds <= _LONGEST_SECONDS:
            return seconds
    raise InvalidInput(
        phrase("{text} is not a duration of up to ten years. Write it like 30s, 15m, 2h or 7d.", text=repr(text))
    )


def parse_moment(text: str, *, future: bool = False) -> float:
    """Unix time of an ISO date or time (local unless it has an offset), or of a duration ago (or ahead)."""
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except ValueError:
        pass
    try:
        return time.time() + parse_duration(text) * (1 if future else -1)
    except InvalidInput:
        raise InvalidInput(
            phrase("{text} is not a time. Write it like 2h, 2027-01-31 or 2027-01-31T14:30.", text=repr(text))
        ) from None


def describe_duration(seconds: float) -> str:
    """Exact to the second: `30 days`, `1 hour 30 minutes`."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = []
    if days:
        parts.append(plural_phrase("{count} day", "{count} days", days))
    if hours:
        parts.append(plural_phrase("{count} hour", "{count} hours", hours))
    if minutes:
        parts.append(plural_phrase("{count} minute", "{count} minutes", minutes))
    if seconds or not parts:
        parts.append(plural_phrase("{count} second", "{count} seconds", seconds))
    return joined(" ", parts)


class Deadline:
    """Passes when either clock says so, which holds through a suspend and through a clock set back."""

    __slots__ = ("_monotonic", "_wall")

    def __init__(self, seconds: float, *, never_early: bool = False) -> None:
        """`never_early` ignores the wall clock. It is for a precaution, which a clock set forward must not end."""
        self._monotonic = time.monotonic() + seconds
        self._wall = inf if never_early else time.time() + seconds

    @property
    def left(self) -> float:
        return min(self._monotonic - time.monotonic(), self._wall - time.time())

    @property
    def passed(self) -> bool:
        return self.left <= 0

    @property
    def at(self) -> float:
        return round(time.time() + self.left, 1)


def iso_time(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
