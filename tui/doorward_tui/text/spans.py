"""A piece of text with a tone. The console's theme gives each tone its colour."""

from collections.abc import Callable
from typing import NamedTuple


class Span(NamedTuple):
    text: str
    tone: str = ""
    click: Callable[[], object] | None = None
