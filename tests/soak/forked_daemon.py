"""A daemon that restarts in a third of the usual time, which is what makes room for a thousand kills."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support import Daemon


class ForkedProcess(psutil.Process):
    def poll(self):
        """As `Popen`'s, but that the exit status is not known."""
        with suppress(psutil.NoSuchProcess):
            if self.is_running():
                return None
        return -1


class ForkedDaemon(Daemon):
    """Its first start is an ordinary one."""

    _forker = None

    def spawn(self):
        if self._forker is None:
            command = [sys.executable, "-P", Path(__file__).with_name("daemon_forker.py")]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            self._forker = subprocess.Popen(command, env=self.env, **pipes)
            super().spawn()
        else:
            self._forker.stdin.write(b"\n")
            self.process = ForkedProcess(int(self._forker.stdout.readline()))

    def __exit__(self, *_):
        with self._forker:  # it ends when its input closes
            super().__exit__()
