"""Starts and stops the daemon from the operator's side.

Two locks are in play. A daemon holds `daemon.lock` for as long as it lives. A command holds the launch lock, on the
data folder itself, while it starts or stops a daemon, so that two commands never race.
"""

import fcntl
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from doorward import __version__
from doorward.api.client import OperatorApi
from doorward.api.messages import Status
from doorward.errors import DaemonUnavailable, DoorwardError
from doorward.paths import DATA_DIR_VARIABLE, Paths
from doorward.words import _

_PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.02


def own_command() -> list[str]:
    """This installation's `doorward`, for programs that start it without the operator's PATH."""
    script = Path(sys.executable).with_name("doorward")
    return [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "doorward_tui"]


def is_running(paths: Paths) -> bool:
    """A temporary daemon does not count: it serves one command, and no client."""
    return running_status(paths) is not None


def running_status(paths: Paths) -> Status | None:
    with OperatorApi(paths) as api, suppress(DaemonUnavailable):
        status = api.status()
        if status["running"]:
            return status
    return None


def version_problem(status: Status | None) -> str | None:
    """Installing another version leaves the old daemon running, and its answers may have another form."""
    if status is None or status["version"] == __version__:
        return None
    return _(
        "The daemon is Doorward {running}, but {installed} is installed. Run `doorward stop` and `doorward start`,"
        " or restart its service."
    ).format(running=status["version"], installed=__version__)


def start_daemon(paths: Paths) -> None:
    """Returns when a daemon is ready, be it a new one or one that already ran. It outlives this login."""
    with launch_lock(paths) as has_no_daemon:
        if has_no_daemon:
            daemon = _spawn(paths, "detached")
            # A console that lives longer than its daemon must not keep a zombie.
            threading.Thread(target=daemon.wait, daemon=True).start()


@contextmanager
def daemon_for_one_command(paths: Paths, *, with_sources: bool = True) -> Iterator[None]:
    """The operator API answers inside this block; if need be, from a daemon that is gone after it."""
    with launch_lock(paths) as has_no_daemon:
        if has_no_daemon:
            # The launch lock stays held, so that no other command takes this daemon for a lasting one.
            # Leaving the block closes the daemon's stdin, which ends it, and waits for it.
            with _spawn(paths, "temporary" if with_sources else "reading"):
                yield
            return
    yield


def stop_daemon(paths: Paths) -> bool:
    """Returns when the daemon's lock is free. False if no daemon ran."""
    if not _daemon_holds_lock(paths):
        return False
    with launch_lock(paths) as has_no_daemon:
        if has_no_daemon:
            return False
        with OperatorApi(paths) as api, suppress(DaemonUnavailable):
            api.stop()
        _wait_until(
            lambda: not _daemon_holds_lock(paths),
            _("The daemon has not ended. See {log}.").format(log=paths.daemon_log),
        )
    return True


@contextmanager
def launch_lock(paths: Paths) -> Iterator[bool]:
    """Gives whether the folder lacks a daemon, and until the block ends lets no other command start one."""
    paths.create()
    folder = os.open(paths.root, os.O_RDONLY)
    try:
        _wait_until(
            lambda: _try_lock(folder, fcntl.LOCK_EX),
            _("Another doorward command is at work in {folder}. Let it finish, then try again.").format(
                folder=paths.root
            ),
        )
        # A daemon that holds its lock and does not answer is starting or stopping.
        _wait_until(
            lambda: not _daemon_holds_lock(paths) or is_running(paths),
            _("A daemon holds {lock} but does not answer. See {log}.").format(lock=paths.lock, log=paths.daemon_log),
        )
        yield not _daemon_holds_lock(paths)
    finally:
        os.close(folder)


def _spawn(paths: Paths, mode: str) -> subprocess.Popen[bytes]:
    """Returns when the new daemon answers. `mode` is one of those of `doorward.daemon`."""
    if "SUDO_USER" in os.environ and paths.root.stat().st_uid != os.geteuid():  # its files would lock the owner out
        raise DoorwardError(
            _("{folder} is not this user's. Run doorward as its owner, with `sudo -u USER`.").format(folder=paths.root)
        )
    daemon = subprocess.Popen(
        [sys.executable, "-P", "-m", "doorward.daemon", mode],
        stdin=subprocess.DEVNULL if mode == "detached" else subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=paths.root,
        env={**os.environ, DATA_DIR_VARIABLE: str(paths.root)},
        start_new_session=True,
    )
    assert daemon.stdout is not None
    with daemon.stdout:
        said = daemon.stdout.read().decode(errors="replace").strip()  # the pipe closes when it is ready, or ends
    try:
        with OperatorApi(paths) as api:
            api.status()
    except DaemonUnavailable:
        silent = _("The daemon ended as it started. See {log}.").format(log=paths.daemon_log)
        with daemon:  # waits for it, so that it leaves no zombie
            raise DoorwardError(said or silent) from None
    return daemon


def _daemon_holds_lock(paths: Paths) -> bool:
    with suppress(FileNotFoundError), paths.lock.open("rb") as lock:
        return not _try_lock(lock.fileno(), fcntl.LOCK_SH)
    return False


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _wait_until(condition: Callable[[], bool], fault: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise DoorwardError(fault)
        time.sleep(_POLL_SECONDS)
