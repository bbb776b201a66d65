"""The stdio bridge: pumps bytes between a client's pipes and the daemon's socket, and parses none of them.

On the socket, the bridge first sends its `BridgeLogin` as one JSON line. After that every line is an MCP message,
unless it starts with `SIGNAL`, which JSON cannot.

- From the daemon, a bare signal means "admitted" and later "all is answered". With an error, it says why it is closing.
- From the bridge, it means that the input has ended.

That leaves the end of the socket to mean one thing: the other side is gone.
"""

import json
import os
import select
import socket
import threading
from contextlib import suppress
from typing import NamedTuple

from doorward.errors import DaemonUnavailable, DoorwardError, Refusal
from doorward.paths import Paths

SIGNAL = b"\x04"
_ADMISSION_SECONDS = 30
_STDIN, _STDOUT = 0, 1


class BridgeLogin(NamedTuple):
    """While the operator has a passphrase set, it needs `token` or `passphrase`."""

    client: str
    account: str | None = None  # the one bot to offer
    token: str | None = None
    passphrase: str | None = None

    def __repr__(self) -> str:
        return f"BridgeLogin({self.client!r})"  # keeps the secrets out of tracebacks and logs


def run_bridge(paths: Paths, login: BridgeLogin) -> None:
    """Returns when the input has ended and all of it is answered, or when nobody reads the output any more."""
    with connect(paths, login) as daemon, daemon.makefile("rb") as replies:
        client_left = threading.Event()
        threading.Thread(target=_forward_input, args=(daemon,), daemon=True).start()
        threading.Thread(target=_watch_output, args=(daemon, client_left), daemon=True).start()
        line = b""
        with suppress(ConnectionError):
            while (line := replies.readline()).endswith(b"\n") and not line.startswith(SIGNAL):
                if not _write_output(line):
                    return
        if not client_left.is_set():
            _check_signal(line)


def connect(paths: Paths, login: BridgeLogin) -> socket.socket:
    """A socket on which the daemon has admitted this client."""
    daemon = socket.socket(socket.AF_UNIX)
    try:
        daemon.settimeout(_ADMISSION_SECONDS)
        daemon.connect(os.fspath(paths.bridge_socket))
        daemon.sendall(json.dumps(login._asdict()).encode() + b"\n")
        with daemon.makefile("rb", buffering=0) as answer:
            _check_signal(answer.readline())
        daemon.settimeout(None)
    except (FileNotFoundError, ConnectionRefusedError):
        daemon.close()
        raise DaemonUnavailable(f"No daemon is running for {paths.root}. Start it with `doorward start`.") from None
    except OSError as error:
        daemon.close()
        raise DaemonUnavailable(f"Cannot reach the daemon for {paths.root}: {error.strerror or error}.") from error
    except DoorwardError:
        daemon.close()
        raise
    return daemon


def _check_signal(line: bytes) -> None:
    if not (line.startswith(SIGNAL) and line.endswith(b"\n")):
        raise DaemonUnavailable(
            "The daemon went away. Calls without a reply may have run, and none is sent again: see `doorward history`."
        )
    farewell = line.removeprefix(SIGNAL).strip()
    if farewell:
        error = json.loads(farewell)
        kind = DaemonUnavailable if error["code"] == DaemonUnavailable.code else Refusal
        raise kind(error["message"], code=error["code"])


def _forward_input(daemon: socket.socket) -> None:
    with suppress(OSError):  # the main thread reports a daemon that is gone
        while chunk := _read_input():
            daemon.sendall(chunk)
        daemon.sendall(b"\n" + SIGNAL + b"\n")


def _read_input() -> bytes:
    try:
        select.select([_STDIN], [], [])  # a parent may have left its pipes non-blocking
        return os.read(_STDIN, 65536)
    except OSError:
        return b""


def _write_output(line: bytes) -> bool:
    rest = memoryview(line)
    while rest:
        try:
            rest = rest[os.write(_STDOUT, rest) :]
        except BlockingIOError:
            select.select([], [_STDOUT], [])
        except ConnectionError:
            return False
    return True


def _watch_output(daemon: socket.socket, client_left: threading.Event) -> None:
    """A client that has died must not look as if it still waited for a held call."""
    closed = select.POLLERR | select.POLLHUP
    watcher = select.poll()
    watcher.register(_STDOUT, closed)
    if any(events & closed for _, events in watcher.poll()):
        client_left.set()
        with suppress(OSError):
            daemon.shutdown(socket.SHUT_RDWR)
