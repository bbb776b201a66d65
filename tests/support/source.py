"""The project's own source, parsed, for the tests of its conventions."""

import ast
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]


@cache
def modules():
    """The syntax tree of each file in server/ and tui/, by its path from the root."""
    files = sorted([*ROOT.glob("server/**/*.py"), *ROOT.glob("tui/**/*.py")])
    return {file.relative_to(ROOT).as_posix(): ast.parse(file.read_bytes()) for file in files}
