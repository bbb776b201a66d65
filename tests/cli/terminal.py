"""A command on a pseudo-terminal. As a script, it checks that the command opens and closes the console."""

import errno
import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios

_PATIENCE_SECONDS = 60


class Terminal:
    def __init__(self, command, env):
        self.screen = ""
        self._seen = 0
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
        self.process = subprocess.Popen(
            [*map(str, command)],
            env={**env, "TERM": "xterm-256color"},
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        self.process.kill()
        self.process.wait()

    def expect(self, text):
        while (found := self.screen.find(text, self._seen)) < 0:
            assert self._read(), f"it ended without showing {text!r}:\n{self.screen}"
        self._seen = found + len(text)

    def type(self, text):
        os.write(self._master, text.encode())

    def answer(self, prompt, line):
        self.expect(prompt)
        self.type(f"{line}\n")

    def finish(self):
        while self._read():
            pass
        return self.process.wait(_PATIENCE_SECONDS)

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None

    def _read(self):
        assert select.select([self._master], [], [], _PATIENCE_SECONDS)[0], f"it went silent:\n{self.screen}"
        try:
            data = os.read(self._master, 65536)
        except OSError as error:
            assert error.errno == errno.EIO
            return False
        self.screen += data.decode(errors="replace")
        return bool(data)


if __name__ == "__main__":
    with Terminal(sys.argv[1:], os.environ) as terminal:
        terminal.expect("Pending")
        terminal.type("q")
        assert terminal.finish() == 0, terminal.screen
    print("The console opens and closes.")
