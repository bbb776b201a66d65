"""Runs the demo's daemon, then removes its folder: a script that outlives the demo, however that ends.

A line on stdin starts the daemon, and an empty line in answer says that it is ready. The end of stdin ends it all.
"""

import shutil
import signal
import sys

from doorward.errors import DoorwardError
from doorward.paths import Paths
from doorward_tui.launch import start_daemon, stop_daemon


def supervise(paths: Paths) -> None:
    # SIGTERM becomes an exception, so that the clean-up below runs.
    signal.signal(signal.SIGTERM, lambda *_signal: sys.exit())
    try:
        if sys.stdin.readline():
            start_daemon(paths)
            print(flush=True)
            sys.stdin.read()
    except DoorwardError as error:
        print(error.message)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # nothing may cut the clean-up short
        try:
            stop_daemon(paths)
        finally:
            shutil.rmtree(paths.root)


if __name__ == "__main__":
    supervise(Paths(sys.argv[1]))
