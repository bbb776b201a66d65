"""The `doorward` command."""

import io
import sys

from doorward_tui.cli.root import doorward


def main() -> None:
    # httpx loads its own command line, and rich with it, unless that import fails: a quarter of a command's time.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    doorward(prog_name="doorward")
