"""A command's language: that of our own words, of click's, and of the help."""

import copy
import gettext
import inspect
import os
from typing import TYPE_CHECKING, Self

import click

from doorward import words

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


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


class TranslatedCommand(click.Command):
    """Help is written at import time, before the language is known. So it is shown from a translated copy."""

    def get_help(self, ctx: click.Context) -> str:
        return super(TranslatedCommand, self._translated()).get_help(ctx)

    def get_short_help_str(self, limit: int = 45) -> str:
        return super(TranslatedCommand, self._translated()).get_short_help_str(limit)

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
