"""Collects every text that the operator reads, and keeps the catalogs in server/doorward/locale in step with them."""

import ast
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from string import Formatter
from typing import BinaryIO

import click
from babel.messages import Catalog, Message
from babel.messages.extract import extract_from_dir
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from doorward import __version__, words
from doorward_tui.cli.language import help_key
from doorward_tui.cli.root import doorward

ROOT = Path(__file__).parent.parent
SOURCES = [ROOT / "server", ROOT / "tui"]
# The functions of `doorward.words` that take keys, with the positions of the singular and the plural.
KEYWORDS = {"_": (1,), "phrase": (1,), "joined": (1,), "ngettext": (1, 2), "plural_phrase": (1, 2)}


def template() -> Catalog:
    """Every key, and no translation. It is made afresh each time, and never stored."""
    catalog = Catalog(domain=words.DOMAIN, project="Doorward", version=__version__, fuzzy=False)
    # Click words some errors and headings itself, and looks them up in our catalog.
    for folder in [*SOURCES, Path(click.__file__).parent]:
        found = extract_from_dir(
            folder, [("**.py", calls_in)], keywords=KEYWORDS, comment_tags=["Translators:"], strip_comment_tags=True
        )
        for file, _line, key, comments, _context in found:
            catalog.add(key, locations=[(f"{folder.name}/{file}", None)], auto_comments=comments)
    for command, text in help_texts(doorward, "doorward"):
        catalog.add(help_key(text), auto_comments=[f"Help of `{command}`."])
    return catalog


def calls_in(
    file: BinaryIO, keywords: Collection[str], comment_tags: Collection[str], options: object
) -> Iterator[tuple[int, str, tuple[str | None, ...], list[str]]]:
    """An extraction method for Babel. Its own reads tokens, and before Python 3.12 misses a call inside an f-string."""
    source = file.read().decode()
    lines = source.split("\n")
    for call in ast.walk(ast.parse(source)):
        match call:
            case ast.Call(
                func=ast.Name(id=name) | ast.Attribute(attr=name), args=[ast.Constant(value=str(key)), *_]
            ) if key and name in keywords:
                texts = tuple(part.value if isinstance(part, ast.Constant) else None for part in call.args)
                above = lines[call.lineno - 2].strip().removeprefix("# ")
                yield call.lineno, name, texts, [above] if above.startswith(tuple(comment_tags)) else []


def help_texts(command: click.Command, line: str) -> Iterator[tuple[str, str]]:
    """Each help text of a command, its options and its subcommands, with the command's line."""
    options = [parameter for parameter in command.params if isinstance(parameter, click.Option)]
    for text in [command.help, *(option.help for option in options if not option.hidden)]:
        if text:
            yield line, text
    if command.epilog:
        yield "doorward COMMAND", command.epilog
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from help_texts(command.get_command(context, name), f"{line} {name}")


def places(text: str) -> set[str]:
    """The names in a text's braces. Raises `ValueError` for a brace without its partner."""
    return {name for _text, name, _format, _conversion in Formatter().parse(text) if name is not None}


def has_unknown_place(message: Message) -> bool:
    """Whether showing its translation would fail, for want of a parameter."""
    keys, translations = message.id, message.string
    if not message.pluralizable:
        keys, translations = [keys], [translations]
    try:
        return not set().union(*map(places, filter(None, translations))) <= set().union(*map(places, keys))
    except ValueError:
        return True


def update(language: str, keys: Catalog) -> Catalog:
    """Adds new keys to a language's .po file, making it if need be, and compiles it."""
    source = words.CATALOGS / language / "LC_MESSAGES" / f"{words.DOMAIN}.po"
    if source.exists():
        with source.open("rb") as file:
            catalog = read_po(file, locale=language, abort_invalid=True)
    else:
        catalog = Catalog(locale=language, domain=words.DOMAIN, project="Doorward", version=__version__, fuzzy=False)
    catalog.update(keys, update_creation_date=False)
    faulty = [message.id for message in catalog if message.id and not message.fuzzy and has_unknown_place(message)]
    if faulty:
        raise click.ClickException(f"{source}: the braces in these translations do not match their keys: {faulty}")
    source.parent.mkdir(parents=True, exist_ok=True)
    with source.open("wb") as file:
        write_po(file, catalog, width=120, include_lineno=False, ignore_obsolete=True)
    with source.with_suffix(".mo").open("wb") as file:
        write_mo(file, catalog)
    return catalog


@click.command()
@click.argument("languages", nargs=-1)
@click.option("--template", "only_template", is_flag=True, help="Print every key as a .pot file, and change nothing.")
def main(languages: tuple[str, ...], only_template: bool) -> None:
    """Update and compile the catalogs of LANGUAGES, such as zh; by default, all that exist."""
    keys = template()
    if only_template:
        write_po(sys.stdout.buffer, keys, width=120, include_lineno=False)
        return
    click.echo(f"The code has {len(keys):,} keys.")
    for language in languages or sorted(folder.name for folder in words.CATALOGS.glob("*/")):
        missing = [message for message in update(language, keys) if message.id and not _is_translated(message)]
        click.echo(f"{language}: {len(missing):,} to translate.")


def _is_translated(message: Message) -> bool:
    translations = message.string if message.pluralizable else [message.string]
    return all(translations) and not message.fuzzy


if __name__ == "__main__":
    main(prog_name="scripts/translations")
