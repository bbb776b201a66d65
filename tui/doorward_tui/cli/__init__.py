"""The `doorward` command.

`root.py` finds a subcommand in `commands/` and loads only that one. The other modules here are what subcommands share:
their options, the connection to the daemon, questions and printing. A command keeps no state and has no authority of
its own; it asks the daemon over the operator API. It loads neither `mcp` nor pydantic, which would dominate start-up.
"""

import gc
import io
import sys

from doorward.words import language_of_environment
from doorward_tui.cli.language import switch_language
from doorward_tui.cli.root import doorward


def main() -> None:
    # Loading modules makes many objects and no garbage. The root command resumes collecting when they are loaded.
    gc.disable()
    # httpx loads its own command line, and rich with it, unless that import fails: a quarter of a command's time.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    switch_language(language_of_environment())
    doorward(prog_name="doorward")
