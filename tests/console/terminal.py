"""A program on a pseudo-terminal of its own, as sshd would start it."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time


class Terminal:
    def __init__(self, command, env, size=(80, 24), *, hangs_up=True):
        self.output = b""
        self._master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        env = {key: value for key, value in env.items() if key not in ("TMUX", "COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            command,
            env={**env, "TERM": "xterm-256color", "LANG": "C.UTF-8"},
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            # Only a controlling terminal sends SIGHUP.
            preexec_fn=(lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) if hangs_up else None,
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.hang_up()
        self.process.wait()

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None

    def send(self, data):
        os.write(self._master, data)

    def read(self, seconds):
        """What arrives first within this time."""
        data = os.read(self._master, 1 << 16) if select.select([self._master], [], [], seconds)[0] else b""
        self.output += data
        return data

    def expect(self, text, seconds=30):
        """Waits for it, and forgets all up to its end."""
        deadline = time.monotonic() + seconds
        while text.encode() not in self.output:
            assert time.monotonic() < deadline, f"no {text!r} in {self.output[-2000:]!r}"
            self.read(0.05)
        self.output = self.output.partition(text.encode())[2]
