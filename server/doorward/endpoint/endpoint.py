"""Keeps the port and the bridge's socket in step with the config."""

import asyncio
import errno
import logging
import socket

from doorward.config.file import Edit
from doorward.endpoint.handlers.relay import RelayHandlers
from doorward.endpoint.handlers.subscriptions import SubscriptionHandlers
from doorward.endpoint.handlers.tools import ToolHandlers
from doorward.endpoint.notices import Notices
from doorward.endpoint.service import McpService
from doorward.endpoint.transports.admission import PassphraseCheck
from doorward.endpoint.transports.bridge import BridgeServer
from doorward.endpoint.transports.port import OpenPort
from doorward.errors import DaemonUnavailable, DoorwardError, Refusal, cause_of
from doorward.gate.caller import AccessLoss
from doorward.gate.gate import Gate
from doorward.gate.policy.settings import Settings
from doorward.paths import Paths
from doorward.sources.builtin.events import EventSubscriptions
from doorward.words import phrase

log = logging.getLogger(__name__)


class Endpoint:
    def __init__(
        self,
        gate: Gate,
        settings: Settings,
        paths: Paths,
        subscriptions: EventSubscriptions,
        passphrase: PassphraseCheck,
    ) -> None:
        self.url: str | None = None
        self.problem: str | None = None
        self._gate = gate
        self._settings = settings
        self._service = McpService(gate, Notices(gate, subscriptions))
        for handlers in ToolHandlers, SubscriptionHandlers, RelayHandlers:
            handlers(self._service)
        self._bridges = BridgeServer(self._service, paths.bridge_socket, passphrase)
        self._port: OpenPort | None = None
        self._settling = asyncio.Lock()
        self._draining: set[asyncio.Task[None]] = set()
        self._is_running = False
        gate.access_losses.listen(self._disconnect)

    async def start(self) -> None:
        await self._bridges.open()
        self._is_running = True
        await self.settle()

    async def settle(self) -> None:
        """Opens, closes or moves the port to match the config."""
        async with self._settling:
            if self._port is not None and self._port.number != self._wanted_port:
                self._close_port(self._port)
            if self._wanted_port is None:
                self._set_state(None, None)
            elif self._port is None:
                await self._open_port(self._wanted_port)

    def reserve_url(self) -> str | None:
        """Where clients will find Doorward, even while it is off. None if no port can be had."""
        if not self._settings.config.server.port:
            try:
                self._listen(0).close()
            except DoorwardError:
                return None
        return _url(self._settings.config.server.port)

    async def stop(self) -> None:
        self._is_running = False
        self._service.streams.end(lambda _: True, DaemonUnavailable("The daemon has stopped."))
        await asyncio.gather(self.settle(), self._bridges.close())
        await asyncio.gather(*self._draining)

    @property
    def _wanted_port(self) -> int | None:
        config = self._settings.config.server
        return config.port if config.enabled and self._is_running else None

    async def _open_port(self, number: int) -> None:
        try:
            listener = self._listen(number)
        except DoorwardError as error:
            self._set_state(None, error.message)
            return
        port = OpenPort(self._service, listener)
        await port.open()
        self._port = port
        self._set_state(_url(port.number), None)

    def _close_port(self, port: OpenPort) -> None:
        self._port = None
        self._set_state(None, None)
        self._service.streams.end(lambda stream: stream.is_on_port)
        port.close()
        # Requests that are still open finish in the background, so that no client can delay a lockdown.
        draining = asyncio.create_task(port.drain())
        self._draining.add(draining)
        draining.add_done_callback(self._draining.discard)

    def _listen(self, number: int) -> socket.socket:
        """Port 0 picks a free port and saves it."""
        try:
            listener = socket.create_server(("127.0.0.1", number))
        except OSError as error:
            cause = cause_of(error)
            if error.errno == errno.EADDRINUSE:
                cause = phrase("another program is using it")
            raise DoorwardError(
                phrase(
                    "Cannot listen on port {port}: {cause}. Free it, or change server.port in config.toml and run "
                    "`doorward reload`. Doorward keeps trying, and the stdio bridge works meanwhile.",
                    port=number,
                    cause=cause,
                )
            ) from error
        if not number:
            try:
                self._settings.edit([Edit(("server", "port"), listener.getsockname()[1])], lambda: None)
            except DoorwardError as error:
                if error.code != "unsaved":  # that one is in force, and the settings report it
                    listener.close()
                    raise
        return listener

    def _set_state(self, url: str | None, problem: str | None) -> None:
        if (url, problem) != (self.url, self.problem):
            self.url, self.problem = url, problem
            if problem:
                log.error("%s", problem)
            self._gate.changes.emit("status")

    def _disconnect(self, loss: AccessLoss) -> None:
        if not loss.disconnect:
            return
        cause = Refusal(phrase("The operator ended this client's access."), code="unauthorized")
        try:
            self._gate.policy.known(loss.client)  # first, so that a revoked client's bridge does not wait for a switch
            self._gate.policy.scope(loss.client)
        except Refusal as refusal:
            cause = refusal
        self._service.streams.end(lambda stream: loss.hits(stream.caller), cause)
        if self._port is not None:
            self._port.app.streamable.sessions.forget(loss)


def _url(port: int) -> str:
    return f"http://127.0.0.1:{port}/mcp"
