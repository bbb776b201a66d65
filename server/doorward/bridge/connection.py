"""The socket between a bridge and the daemon.

On the socket, the bridge first sends its `BridgeLogin` as one JSON line. After that every line is an MCP message,
unless it starts with `SIGNAL`, which JSON cannot.

- From the daemon, a bare signal means "admitted" and later "all is answered". With an error, it says why it is closing.
- From the bridge, it means that the input has ended.

That leaves the end of the socket to mean one thing: the other side is gone.
"""

import json
import os
import socket
from typing import NamedTuple

from doorward.errors import DaemonUnavailable, DoorwardError, Refusal
from doorward.paths import Paths

SIGNAL = b"\x04"
_ADMISSION_SECONDS = 30


class BridgeLogin(NamedTuple):
    """While the operator has a passphrase set, it needs `token` or `passphrase`."""

    client: str
    account: str | None = None  # the one bot to offer
    token: str | None = None
    passphrase: str | None = None

    def __repr__(self) -> str:
        return f"BridgeLogin({self.client!r})"  # keeps the secrets out of tracebacks and logs


def connect(paths: Paths, login: BridgeLogin) -> socket.socket:
    """A socket on which the daemon has admitted this client."""
    daemon = socket.socket(socket.AF_UNIX)
    try:
        daemon.settimeout(_ADMISSION_SECONDS)
        daemon.connect(os.fspath(paths.bridge_socket))
        daemon.sendall(json.dumps(login._asdict()).encode() + b"\n")
        with daemon.makefile("rb", buffering=0) as answer:
            refusal = cause_of_signal(answer.readline())
        if refusal is not None:
            raise refusal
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


def cause_of_signal(line: bytes) -> DoorwardError | None:
    """None for a bare signal. Anything that is not a whole signal means that the daemon has gone."""
    if not (line.startswith(SIGNAL) and line.endswith(b"\n")):
        return DaemonUnavailable("The daemon went away.")
    farewell = line.removeprefix(SIGNAL).strip()
    if not farewell:
        return None
    error = json.loads(farewell)
    if error["code"] == DaemonUnavailable.code:
        return DaemonUnavailable(error["message"])
    return Refusal(error["message"], code=error["code"])
