"""Sends requests on the operator's socket, and gives their answers in this process's language."""

import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Generic, Self, TypeVar

import httpx

from doorward.api.messages import JsonObject
from doorward.api.protocol import SESSION_HEADER, SSH_ADDRESS_HEADER, WORDINGS_HEADER
from doorward.errors import DaemonUnavailable, DoorwardError, PassphraseRequired
from doorward.paths import Paths
from doorward.words import ENGLISH, _, current_language, render

_TIMEOUT_SECONDS = 120

T = TypeVar("T")


class ControlConnection:
    """Blocking and thread-safe. Raises `DaemonUnavailable`, `PassphraseRequired` or another `DoorwardError`."""

    def __init__(self, paths: Paths, ask_passphrase: Callable[[], str] | None = None) -> None:
        """With `ask_passphrase`, a call that needs the passphrase asks for it and is made again."""
        self.paths = paths
        self._ask_passphrase = ask_passphrase
        # Nothing here uses TLS, and loading certificates would double a command's time.
        transport = httpx.HTTPTransport(uds=str(paths.control_socket), verify=False, trust_env=False)
        self._http = httpx.Client(transport=transport, base_url="http://doorward", trust_env=False)
        ssh_address = os.environ.get("SSH_CONNECTION", "").partition(" ")[0]
        if ssh_address and ssh_address.isascii() and ssh_address.isprintable():
            self._http.headers[SSH_ADDRESS_HEADER] = ssh_address

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def unlock(self, passphrase: str) -> None:
        """Lets this connection approve and loosen, until the daemon ends or the passphrase changes."""
        self._keep_session(self._answer("unlock", {"passphrase": passphrase}, _TIMEOUT_SECONDS))

    @contextmanager
    def respond(self, name: str, arguments: JsonObject, timeout: float | None) -> Iterator[httpx.Response]:
        headers = {}
        if current_language() != ENGLISH:
            headers[WORDINGS_HEADER] = "1"
        body = json.dumps(arguments)
        try:
            with self._http.stream("POST", f"/{name}", content=body, headers=headers, timeout=timeout) as response:
                if self._http.is_closed:
                    # Another thread closed the client while this one was connecting, which httpx does not notice.
                    response.extensions["network_stream"].close()
                    raise httpx.ReadError("The connection is closed.")
                if response.is_error:
                    fault = _decode(response.read(), response)
                    kind = PassphraseRequired if fault["error"] == PassphraseRequired.code else DoorwardError
                    raise kind(fault["message"], code=fault["error"])
                yield response
        except httpx.ConnectError as error:
            message = _("No daemon is running in {folder}. Run `doorward start`.").format(folder=self.paths.root)
            raise DaemonUnavailable(message) from error
        except httpx.TransportError as error:
            message = _("The daemon stopped answering. See {log}.").format(log=self.paths.daemon_log)
            raise DaemonUnavailable(message) from error

    def _keep_session(self, session: str) -> None:
        self._http.headers[SESSION_HEADER] = session

    def _call(self, operation: str, timeout: float | None = _TIMEOUT_SECONDS, /, **arguments: Any) -> Any:
        try:
            return self._answer(operation, arguments, timeout)
        except PassphraseRequired:
            if self._ask_passphrase is None:
                raise
            self.unlock(self._ask_passphrase())
            return self._answer(operation, arguments, timeout)

    def _answer(self, operation: str, arguments: JsonObject, timeout: float | None) -> Any:
        with self.respond(operation, arguments, timeout) as response:
            return _decode(response.read(), response)


class Stream(Generic[T]):
    """Items as the daemon sends them. Iterating blocks; `close` ends it from any thread."""

    def __init__(self, api: ControlConnection, name: str, arguments: JsonObject, timeout: float | None = None) -> None:
        self._request = api, name, arguments, timeout
        self._socket: socket.socket | None = None
        self._closed = False

    def __iter__(self) -> Iterator[T]:
        api, name, arguments, timeout = self._request
        try:
            with api.respond(name, arguments, timeout) as response:
                self._socket = response.extensions["network_stream"].get_extra_info("socket")
                if not self._closed:
                    yield from (_decode(line, response) for line in _lines(response) if line)
        except DaemonUnavailable:
            if not self._closed:
                raise

    def close(self) -> None:
        self._closed = True
        if self._socket is not None:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)


def _lines(response: httpx.Response) -> Iterator[bytes]:
    # httpx's own iter_lines also splits at U+2028 and its kin, which JSON may hold unescaped.
    parts: list[bytes] = []
    for chunk in response.iter_bytes():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join([*parts, end])
            parts.clear()
        parts.append(rest)


def _decode(data: bytes, response: httpx.Response) -> Any:
    """Where wordings came with the answer, each one's translation takes the place of its English text."""
    # Decoding holds every thread up, but for the moments when it calls Python. The hook gives a console's keys a turn.
    value = json.loads(data, object_hook=lambda decoded: decoded)
    if WORDINGS_HEADER not in response.headers:
        return value
    for path, wording in value["wordings"]:
        steps: list[str | int] = ["answer", *path]
        container = value
        for step in steps[:-1]:
            container = container[step]
        # A translation with a wrong place in it must not keep a card from the operator: the English stays.
        with suppress(LookupError, ValueError):
            container[steps[-1]] = render(wording)
    return value["answer"]
