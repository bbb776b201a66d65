"""A command's language: that of our own words, of click's, and of the help."""

import copy
import gettext
import inspect
import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

import click

from doorward import words

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# A Latin word or one wide character, with the punctuation that must stay on its line.
_UNBROKEN_PIECE = r"[（“]*(?:[!-~]+|.)[，。；：、？）”]* *"


def switch_language(language: str) -> None:
    if language == words.current_language():
        return
    words.use_language(language)
    # Click's own words, such as "Usage:", are in our catalog too. It looks them up in gettext's global domain, whose
    # language can only be chosen through the environment.
    gettext.bindtextdomain(words.DOMAIN, words.CATALOGS)
    gettext.textdomain(words.DOMAIN)
    os.environ["LANGUAGE"] = language


def help_key(text: str) -> str:
    """A help text as the catalog knows it: without the indentation of a docstring."""
    return inspect.cleandoc(text)


class WideHelpFormatter(click.HelpFormatter):
    """Click breaks lines at spaces and counts characters. Chinese has few spaces, and two cells to a character."""

    def write_text(self, text: str) -> None:
        super().write_text(_broken_into_lines(text, self.width - self.current_indent))

    def write_dl(self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2) -> None:
        rows = list(rows)
        first_column = min(max(len(term) for term, _text in rows), col_max) + col_spacing
        width = self.width - self.current_indent - first_column
        super().write_dl([(term, _broken_into_lines(text, width)) for term, text in rows], col_max, col_spacing)


def _broken_into_lines(text: str, width: int) -> str:
    """Click keeps the lines of a paragraph that starts with a backspace character."""
    if text.isascii():
        return text
    paragraphs = text.split("\n\n")
    return "\n\n".join(one if one.startswith("\b") else "\n".join(["\b", *_lines(one, width)]) for one in paragraphs)


def _lines(paragraph: str, width: int) -> list[str]:
    from doorward_tui.cli.output import width_of  # imported late: that module imports this one

    lines = [""]
    for piece in re.findall(_UNBROKEN_PIECE, paragraph):
        if lines[-1] and width_of(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


class WideHelpContext(click.Context):
    formatter_class = WideHelpFormatter


class TranslatedCommand(click.Command):
    """Help is written at import time, before the language is known. So it is shown from a translated copy."""

    context_class = WideHelpContext

    def get_help(self, ctx: click.Context) -> str:
        return super(TranslatedCommand, self._translated()).get_help(ctx)

    def get_help_option(self, ctx: click.Context) -> click.Option | None:
        option = super().get_help_option(ctx)
        if option is not None:
            option.help = words._("Show this message and exit.")  # click keeps it in the language of its first use
        return option

    def get_short_help_str(self, limit: int = 45) -> str:
        translated = self._translated()
        if translated.help and not translated.help.isascii():
            return translated.help.partition("\n")[0]  # click would look for spaces and an ASCII full stop
        return super(TranslatedCommand, translated).get_short_help_str(limit)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        return super(TranslatedCommand, self._translated()).shell_complete(ctx, incomplete)

    def _translated(self) -> Self:
        shown = copy.copy(self)
        shown.help = _translate_help(self.help)
        shown.epilog = _translate_help(self.epilog)
        shown.params = [copy.copy(parameter) for parameter in self.params]
        for parameter in shown.params:
            if isinstance(parameter, click.Option):
                parameter.help = _translate_help(parameter.help)
        return shown


def _translate_help(text: str | None) -> str | None:
    if not text:
        return text
    return words._(help_key(text))
