"""`skewed_daemon.py FILE` is the daemon with a wall clock that is off by the seconds in FILE, as they change."""

import sys
import time
from pathlib import Path

skew, true_time = Path(sys.argv.pop()), time.time
time.time = lambda: true_time() + float(skew.read_text())

from doorward.daemon import main  # noqa: E402

main()
