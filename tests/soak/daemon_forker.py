"""Forks a daemon for each line of its input, and prints its process id.

Importing the libraries is most of a daemon's start, so it is done once here. Each daemon imports Doorward anew: some of
its modules make a key when they are imported.
"""

import gc
import importlib
import os
import signal
import sys

importlib.import_module("doorward.daemon")
for name in [name for name in sys.modules if name.split(".")[0] == "doorward"]:
    del sys.modules[name]
gc.collect()
gc.freeze()
signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that a daemon which has ended leaves no zombie
while os.read(0, 1):
    if pid := os.fork():
        print(pid, flush=True)
        continue
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    importlib.import_module("doorward.daemon").main()
    break
