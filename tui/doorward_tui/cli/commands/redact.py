"""`doorward redact`."""

from typing import BinaryIO

import click

from doorward.words import ngettext
from doorward_tui.cli.options import Subcommand, shared_options
from doorward_tui.cli.output import print_json, remark, say_block
from doorward_tui.cli.saved_config import saved_table


@click.command(cls=Subcommand)
@click.argument("file", type=click.File("rb"))
@click.option("--code", is_flag=True, help='Keep addresses and paths, as `redact = "code"` does.')
def redact(file: BinaryIO, code: bool) -> None:
    """Show a file as a client would get it, to try patterns and exceptions.

    It follows the saved config.toml, so you can try a change before `doorward reload`. `-` reads stdin.
    """
    # Imported late: --help loads this module too, and pydantic would slow it.
    from doorward.config.parse import parse_config
    from doorward.redaction import SECRETS_ONLY, WITH_FRAMES, Redactor

    config = parse_config({"redaction": saved_table(shared_options().paths, "redaction")}).redaction
    redactor = Redactor()
    redactor.use_patterns(config.patterns, config.exceptions)
    style = SECRETS_ONLY if code else WITH_FRAMES
    text = file.read().decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    found = redactor.find(text, style)
    if not shared_options().json:
        say_block(redactor.text(text, style).removesuffix("\n"))
        remark(ngettext("{count} part masked.", "{count} parts masked.", len(found)).format(count=len(found)))
        return
    parts = []
    line, line_start, done = 1, 0, 0
    for start, end, kind in found:
        line += text.count("\n", done, start)
        line_start = max(line_start, text.rfind("\n", done, start) + 1)
        done = start
        parts.append({"line": line, "column": start - line_start + 1, "length": end - start, "kind": kind})
    print_json({"text": redactor.text(text, style), "masked": parts})
