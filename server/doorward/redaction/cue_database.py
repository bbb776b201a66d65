"""Compiles cues for Hyperscan. It is also run as a script, so it imports nothing of Doorward's."""

import subprocess
import sys
from collections.abc import Sequence

import hyperscan

_FLAGS = hyperscan.HS_FLAG_SINGLEMATCH | hyperscan.HS_FLAG_MULTILINE
_LONGEST_WAIT_SECONDS = 30


def compile_cues(cues: Sequence[bytes]) -> hyperscan.Database:
    """Each is reported by its position, once in a scan."""
    database = hyperscan.Database()
    # Cues that shared a number would take quadratic time to compile.
    database.compile(list(cues), ids=list(range(len(cues))), flags=_FLAGS)
    return database


def compile_cues_apart(cues: Sequence[bytes]) -> hyperscan.Database:
    """In a process of its own, which takes 25 ms longer. The compiler would leave 8 MB resident in this one."""
    command = [sys.executable, "-P", __file__]
    try:
        child = subprocess.run(
            command, input=b"\0".join(cues), capture_output=True, check=True, timeout=_LONGEST_WAIT_SECONDS
        )
        return hyperscan.loadb(child.stdout, hyperscan.HS_MODE_BLOCK)
    except (OSError, subprocess.SubprocessError, hyperscan.error):
        return compile_cues(cues)  # without redaction, not even the cause could be logged


if __name__ == "__main__":
    sys.stdout.buffer.write(hyperscan.dumpb(compile_cues(sys.stdin.buffer.read().split(b"\0"))))
