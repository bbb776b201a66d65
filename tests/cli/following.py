"""A command that goes on printing."""

import json
import signal
import subprocess
from contextlib import contextmanager

from tests.support.daemon import DOORWARD


@contextmanager
def following(daemon, *arguments):
    command = [DOORWARD, *arguments, "--follow", "--json"]
    with subprocess.Popen(command, env=daemon.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield map(json.loads, process.stdout)
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 0)
