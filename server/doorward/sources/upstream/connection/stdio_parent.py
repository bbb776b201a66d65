"""The parent of one stdio server. It ends the server and all its descendants when the daemon asks, or dies.

It runs as a script, on the standard library alone. Its argument is a socket: the daemon sends the launch on it, and is
told why the server ended. However the daemon ends, that socket closes.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_AFTER_END_OF_INPUT = 0.5
_SECONDS_AFTER_A_SIGNAL = 1.5


def main(daemon_socket: int) -> None:
    with open(daemon_socket, "rb", closefd=False) as stream:
        launch = json.loads(stream.readline())
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans become ours, and so can be found
    stopping, exited = threading.Event(), threading.Event()

    def report(*cause: object) -> None:
        with suppress(OSError):
            os.write(daemon_socket, "\0".join(map(str, cause)).encode(errors="replace"))

    def watch_daemon() -> None:
        with suppress(OSError):
            os.read(daemon_socket, 1)
        stopping.set()

    def reap(server_id: int) -> None:
        with suppress(ChildProcessError):
            while True:
                child, status = os.wait()
                if child == server_id:
                    code = os.waitstatus_to_exitcode(status)
                    report("exited" if code >= 0 else "signalled", abs(code))
                    exited.set()
                    stopping.set()

    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        signal.signal(number, lambda *_: stopping.set())
    try:
        server = subprocess.Popen(launch["argv"], env=launch["env"], cwd=launch["cwd"])
    except (OSError, ValueError) as error:
        report("cannot run", getattr(error, "strerror", error), launch["argv"][0])
        return
    for descriptor in 0, 1:  # the server alone must hold the pipes, or their closing would go unseen
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    threading.Thread(target=watch_daemon, daemon=True).start()
    threading.Thread(target=reap, args=[server.pid], daemon=True).start()
    stopping.wait()
    members = _descendants(set())  # taken now, because on macOS an orphan leaves no trace of its parent
    exited.wait(_SECONDS_AFTER_END_OF_INPUT)
    _end(members)


def _end(members: set[int]) -> None:
    for number in signal.SIGTERM, signal.SIGKILL:
        deadline = time.monotonic() + _SECONDS_AFTER_A_SIGNAL
        signalled: set[int] = set()
        while (members := _descendants(members)) and time.monotonic() < deadline:
            for member in members - signalled:
                with suppress(OSError):
                    os.kill(member, number)
            signalled |= members
            time.sleep(0.02)


def _descendants(known: set[int]) -> set[int]:
    """The living processes that are in `known` or in our group, or that descend from one of them."""
    me, table = os.getpid(), _processes()
    members = {process for process, _, group in table if group == me or process in known}
    while children := {process for process, parent, _ in table if parent in members} - members:
        members |= children
    return members - {me}


def _processes() -> list[tuple[int, int, int]]:
    """The id, parent and group of each process that is not a zombie."""
    rows = []
    if sys.platform == "linux":
        for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 - pathlib would slow each start
            with suppress(OSError), open(f"/proc/{name}/stat", "rb") as file:  # noqa: PTH123
                rows.append([name.encode(), *file.read().rpartition(b")")[2].split()[:3]])
    else:
        with subprocess.Popen(["/bin/ps", "-Ao", "pid=,state=,ppid=,pgid="], stdout=subprocess.PIPE) as ps:
            rows = [row for row in map(bytes.split, ps.communicate()[0].splitlines()) if int(row[0]) != ps.pid]
    return [(int(row[0]), int(row[2]), int(row[3])) for row in rows if len(row) == 4 and not row[1].startswith(b"Z")]


if __name__ == "__main__":
    main(int(sys.argv[1]))
