"""The sessions of Streamable HTTP in the handshake era.

Several apps never initialize again after a 404, so a session must outlive a restart and a lockdown. Nothing is stored
for that: its id holds its version of MCP and a check value that fits one token, and it is rebuilt from the id.
"""

import hashlib
import secrets

from mcp_types import INVALID_REQUEST
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from doorward.endpoint.jsonrpc import Rejection, busy
from doorward.endpoint.service import McpService
from doorward.endpoint.transports.connection import ClientConnection
from doorward.endpoint.transports.session import ClientSession
from doorward.gate.caller import AccessLoss, Caller

_MOST_SESSIONS = 128  # in memory for each client, so that none can crowd out another


class HttpSession(ClientSession):
    def __init__(self, service: McpService, caller: Caller, version: str) -> None:
        super().__init__(service, caller, version)
        self.connections: list[ClientConnection] = []  # those that wait for the reply to a request
        self.has_ended = False

    def end(self) -> None:
        """This is no cancel: an app ends its session when it exits, and its queued calls stay queued."""
        self.has_ended = True
        for connection in self.connections:
            connection.drop()
        if self.stream is not None:
            self.stream.end()


class HttpSessions:
    def __init__(self, service: McpService) -> None:
        self._service = service
        self._sessions: dict[str, dict[str, HttpSession]] = {}  # by client and id, the least recently used first

    def add(self, session: HttpSession) -> str:
        """Gives its id. Call it after the handshake. Raises `Rejection`."""
        session_id = _session_id(session.caller, secrets.token_hex(16), session.runner.connection.protocol_version)
        self._keep(session_id, session)
        return session_id

    def find(self, session_id: str | None, caller: Caller) -> HttpSession:
        """Raises `Rejection`."""
        if session_id is None:
            message = "The Mcp-Session-Id header is missing. Send initialize first, and use the id from its reply."
            raise Rejection(400, message, INVALID_REQUEST)
        session = self._sessions.get(caller.name, {}).get(session_id) or self._rebuild(session_id, caller)
        if session is None or session.caller != caller or session.has_ended:
            raise Rejection(404, "Session not found. Send initialize again.", INVALID_REQUEST)
        self._keep(session_id, session)
        return session

    def forget(self, loss: AccessLoss) -> None:
        sessions = self._sessions.pop(loss.client, {})
        kept = {key: session for key, session in sessions.items() if not loss.hits(session.caller)}
        if kept:
            self._sessions[loss.client] = kept

    def _rebuild(self, session_id: str, caller: Caller) -> HttpSession | None:
        random_part, _, rest = session_id.partition(".")
        version = rest.partition(".")[0]
        if version not in HANDSHAKE_PROTOCOL_VERSIONS or session_id != _session_id(caller, random_part, version):
            return None
        session = HttpSession(self._service, caller, version)
        session.announce_lists_again()
        return session

    def _keep(self, session_id: str, session: HttpSession) -> None:
        """As the most recently used. An idle one that has to make room is rebuilt if its client comes back."""
        sessions = self._sessions.setdefault(session.caller.name, {})
        sessions.pop(session_id, None)
        if len(sessions) >= _MOST_SESSIONS:
            idle = next((key for key, each in sessions.items() if not each.open_requests and not each.stream), None)
            if idle is None:
                raise busy(f"This client has {_MOST_SESSIONS} sessions in use. Close one first.")
            del sessions[idle]
        sessions[session_id] = session


def _session_id(caller: Caller, random_part: str, version: str) -> str:
    """The check needs no secret: an id opens nothing without its token, and whoever has that may start a session."""
    check = hashlib.sha256(f"{caller.fingerprint}.{random_part}.{version}".encode()).hexdigest()[:16]
    return f"{random_part[:32]}.{version}.{check}"
