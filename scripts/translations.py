"""Collects every text that the operator reads, and keeps the catalogs in server/doorward/locale in step with them."""

import ast
import sys
from collections.abc import Collection, Iterator, Sequence
from io import BytesIO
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
HEADER_COMMENT = "# Model-written. `scripts/translations` keeps the keys in step with the code, and compiles this file."


class UndatedCatalog(Catalog):
    """Its header has no date or version, so the same translations always give the same files."""

    @property
    def mime_headers(self) -> list[tuple[str, str]]:
        kept = ("Language", "Plural-Forms", "MIME-Version", "Content-Type", "Content-Transfer-Encoding")
        return [(name, value) for name, value in super().mime_headers if name in kept]


def template() -> Catalog:
    """Every key, and no translation. It is made afresh each time, and never stored."""
    catalog = Catalog(domain=words.DOMAIN, project="Doorward", version=__version__, fuzzy=False)
    # Click words some errors and headings itself, and looks them up in our catalog.
    for folder in [*SOURCES, Path(click.__file__).parent]:
        found = extract_from_dir(
            folder, [("**.py", calls_in)], keywords=KEYWORDS, comment_tags=["Translators:"], strip_comment_tags=True
        )
        for file, _line, key, comments, _context in found:
            earlier = catalog.get(key)
            if earlier and forms(earlier.id) != forms(key):
                # A catalog knows a plural by its singular alone, so the two would get the same translation.
                raise click.ClickException(f"{file}: reword {key!r}, which clashes with the key {earlier.id!r}.")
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


def forms(texts: str | Sequence[str]) -> list[str]:
    """A key or a translation as a list: one text, or the singular and the plural."""
    return [texts] if isinstance(texts, str) else list(texts)


def is_translated(message: Message) -> bool:
    return all(forms(message.string or "")) and not message.fuzzy


def has_wrong_places(message: Message) -> bool:
    """Whether showing its translation would fail for want of a parameter, or would leave one out."""
    keys = forms(message.id)
    known = set().union(*map(places, keys))
    needed = set.intersection(*map(places, keys))
    try:
        return not all(needed <= places(text) <= known for text in forms(message.string))
    except ValueError:
        return True


def po_file(language: str) -> Path:
    return words.CATALOGS / language / "LC_MESSAGES" / f"{words.DOMAIN}.po"


def read_catalog(language: str) -> Catalog:
    with po_file(language).open("rb") as file:
        return read_po(file, locale=language, abort_invalid=True)


def merged(language: str, keys: Catalog) -> Catalog:
    """The code's keys, each with the translation that the language's .po file has for it."""
    stored = read_catalog(language) if po_file(language).exists() else Catalog()
    catalog = UndatedCatalog(locale=language, header_comment=HEADER_COMMENT, fuzzy=False)
    for key in sorted((key for key in keys if key.id), key=lambda key: forms(key.id)):
        message = key.clone()
        message.locations = sorted(message.locations)
        message.string = ("",) * catalog.num_plurals if key.pluralizable else ""
        earlier = stored.get(key.id)
        if earlier and forms(earlier.id) == forms(key.id):
            message.string = earlier.string
            message.flags |= earlier.flags & {"fuzzy"}
            message.user_comments = earlier.user_comments
        catalog[key.id] = message
    return catalog


def compiled(catalog: Catalog) -> bytes:
    file = BytesIO()
    write_mo(file, catalog)
    return file.getvalue()


def update(language: str, keys: Catalog) -> Catalog:
    """Gives a language's .po file the code's keys and no others, making it if need be, and compiles it."""
    catalog = merged(language, keys)
    source = po_file(language)
    faulty = [message.id for message in catalog if message.id and is_translated(message) and has_wrong_places(message)]
    if faulty:
        raise click.ClickException(f"{source}: the braces in these translations do not match their keys: {faulty}")
    source.parent.mkdir(parents=True, exist_ok=True)
    with source.open("wb") as file:
        write_po(file, catalog, width=None, include_lineno=False)
    source.with_suffix(".mo").write_bytes(compiled(catalog))
    return catalog


def faults(language: str, keys: Catalog) -> Iterator[str]:
    """Each way in which a language's files are not in step with the code."""
    catalog = merged(language, keys)
    for message in catalog:
        if not message.id:
            continue  # the header
        if not is_translated(message):
            yield f"Not translated: {message.id!r}"
        elif has_wrong_places(message):
            yield f"Wrong places: {message.id!r}"
    for message in read_catalog(language):
        if message.id and not keys.get(message.id):
            yield f"No longer in the code: {message.id!r}"
    binary = po_file(language).with_suffix(".mo")
    if not binary.exists() or binary.read_bytes() != compiled(catalog):
        yield f"Out of date: {binary.name}"


@click.command()
@click.argument("languages", nargs=-1)
@click.option("--template", "only_template", is_flag=True, help="Print every key as a .pot file, and change nothing.")
def main(languages: tuple[str, ...], only_template: bool) -> None:
    """Update and compile the catalogs of LANGUAGES, such as zh; by default, all that exist.

    It lists the keys that have no translation. Write theirs in the .po file, and run it again.
    """
    keys = template()
    if only_template:
        write_po(sys.stdout.buffer, keys, width=120, include_lineno=False)
        return
    click.echo(f"The code has {len(keys):,} keys.")
    for language in languages or words.translated_languages():
        missing = [message for message in update(language, keys) if message.id and not is_translated(message)]
        click.echo(f"{po_file(language).relative_to(ROOT)}: {len(missing):,} to translate.")
        for message in missing:
            click.echo(f"  {message.id!r}")


if __name__ == "__main__":
    main(prog_name="scripts/translations")
