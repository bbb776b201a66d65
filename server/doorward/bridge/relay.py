"""Passes lines between the client and whichever daemon is running now.

One thread reads the client, and one reads the daemon for as long as that connection lasts. The main thread tries to
reconnect, and ends the process.
"""

import socket
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress

from doorward.bridge import pipes
from doorward.bridge.connection import SIGNAL, BridgeLogin, cause_of_signal, connect
from doorward.bridge.conversation import Conversation
from doorward.bridge.last_tools import LastTools
from doorward.bridge.stand_in import ClientMessage
from doorward.errors import DaemonUnavailable, DoorwardError
from doorward.paths import Paths

_RETRY_SECONDS = 1
# These pass by themselves. Any other refusal means that this client is not let in.
_PASSING_CAUSES = (DaemonUnavailable.code, "disabled")


def run_bridge(paths: Paths, login: BridgeLogin) -> None:
    """Returns when the input has ended and all of it is answered, or when nobody reads the output any more.

    Raises `DoorwardError` when the client is not let in, or if there is no daemon at the end of the input.
    """
    _Relay(paths, login).run()


class _Relay:
    def __init__(self, paths: Paths, login: BridgeLogin) -> None:
        self._paths = paths
        self._login = login
        self._conversation = Conversation(LastTools(paths, login))
        self._ending: Future[None] = Future()
        # Held while the connection changes or a line is given to it, so that each request is answered exactly once.
        self._lock = threading.Lock()
        self._daemon: socket.socket | None = None
        self._cause: DoorwardError | None = None  # why there is no connection
        self._has_input_ended = False

    def run(self) -> None:
        self._try_to_connect()
        self._start(self._read_client)
        self._start(self._watch_client)
        while not wait([self._ending], _RETRY_SECONDS).done:
            self._try_to_connect()
        self._ending.result()

    def _read_client(self) -> None:
        for line in pipes.input_lines():
            if line.isspace():
                continue
            self._try_to_connect()  # the first call after a start must not wait for the next retry
            self._pass_on(line)
        with self._lock:
            self._has_input_ended = True
            if self._daemon is None:
                self._end(self._cause)
            else:
                _send(self._daemon, [SIGNAL + b"\n"])

    def _pass_on(self, line: bytes) -> None:
        message = ClientMessage.parse(line)
        with self._lock:
            if self._daemon is not None:
                self._conversation.note_sent(message)
                _send(self._daemon, [line])
            elif self._cause is not None:
                _write(self._conversation.answer_unsent(message, self._cause))

    def _read_daemon(self, daemon: socket.socket) -> None:
        line = b""
        with suppress(ConnectionError), daemon.makefile("rb") as replies:
            while (line := replies.readline()).endswith(b"\n") and not line.startswith(SIGNAL):
                if self._conversation.note_received(line):
                    pipes.write_output(line)
        cause = cause_of_signal(line)
        with suppress(OSError):
            daemon.shutdown(socket.SHUT_RDWR)  # wakes a send that holds the lock
        with self._lock, daemon:
            self._daemon = None
            if cause is None:
                self._end(None)
            else:
                _write(self._conversation.answer_unanswered(cause))
                self._note_absence(cause)

    def _watch_client(self) -> None:
        """A client that has died must not look as if it still waited for a held call."""
        if pipes.wait_until_output_closes():
            self._end(None)

    def _try_to_connect(self) -> None:
        if self._daemon is not None:  # without the lock, which a send to a busy daemon may hold for long
            return
        with self._lock:
            if self._daemon is not None or self._ending.done():
                return
            try:
                self._daemon = daemon = connect(self._paths, self._login)
            except DoorwardError as cause:
                self._note_absence(cause)
                return
            for_daemon, for_client = self._conversation.resume()
            self._start(lambda: self._read_daemon(daemon))
            _send(daemon, for_daemon)
            _write(for_client)
            if self._cause is not None:
                _tell("Connected to Doorward.")
            self._cause = None

    def _note_absence(self, cause: DoorwardError) -> None:
        if cause.code not in _PASSING_CAUSES or self._has_input_ended:
            self._end(cause)
            return
        if self._cause is None or self._cause.message != cause.message:
            _tell(f"{cause.message} The bridge stays up, and connects when it can.")
        self._cause = cause

    def _start(self, job: Callable[[], None]) -> None:
        def run() -> None:
            try:
                job()
            except Exception as error:  # a bridge without one of its threads would only hang
                self._end(error)

        threading.Thread(target=run, daemon=True).start()

    def _end(self, error: Exception | None) -> None:
        with suppress(InvalidStateError):  # the first ending counts
            if error is None:
                self._ending.set_result(None)
            else:
                self._ending.set_exception(error)


def _send(daemon: socket.socket, lines: Iterable[bytes]) -> None:
    with suppress(OSError):  # the thread that reads this socket finds out why, and answers what was sent
        daemon.sendall(b"".join(lines))


def _write(lines: Iterable[bytes]) -> None:
    for line in lines:
        pipes.write_output(line)


def _tell(news: str) -> None:
    with suppress(OSError):
        print(news, file=sys.stderr, flush=True)
