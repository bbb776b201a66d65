"""A daemon in a throw-away folder, whose log stays out of the figures."""

import tempfile
from contextlib import contextmanager

from tests.support import Daemon


@contextmanager
def quiet_daemon(command=None, **tables):
    """With the client `ai`, unless `clients` says otherwise."""
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(folder, **{"clients": {"ai": {}}, **tables})
        daemon.command = [*(command or daemon.command), "detached"]
        with daemon:
            yield daemon
