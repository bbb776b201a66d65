"""What the bridge remembers of its client's conversation, so that it can go on with another daemon or with none."""

import json
import re
import threading

from doorward.bridge import stand_in
from doorward.bridge.last_tools import LastTools
from doorward.bridge.stand_in import ACKNOWLEDGED, LISTEN, SUBSCRIPTION_ID, ClientMessage, Message, encode
from doorward.errors import DoorwardError

# The daemon writes the id first, so a long reply need not be parsed.
_REPLY_START = re.compile(rb'\{"jsonrpc":"2\.0","id":(-?\d+|"(?:[^"\\]|\\.)*"),"(result|error)"')
_ACKNOWLEDGEMENT_START = b'{"jsonrpc":"2.0","method":"%b"' % ACKNOWLEDGED.encode()
_OWN_ID = "doorward-bridge-handshake"
_MOST_LISTENS = 64  # as many streams as the daemon lets one client hold


class Conversation:
    """Its methods give the lines to write, and write none. Two threads may use it at once."""

    def __init__(self, last_tools: LastTools) -> None:
        self._last_tools = last_tools
        self._lock = threading.Lock()
        self._unanswered: dict[str | int, ClientMessage] = {}
        self._listens: dict[str | int, ClientMessage] = {}  # acknowledged, and open until the client cancels them
        self._handshake: ClientMessage | None = None
        self._version: str | None = None

    def note_sent(self, message: ClientMessage | None) -> None:
        if message is not None:
            with self._lock:
                self._note(message)
                if message.id is not None:
                    self._unanswered[message.id] = message

    def answer_unsent(self, message: ClientMessage | None, cause: DoorwardError) -> list[bytes]:
        with self._lock:
            if message is None:
                return [encode(stand_in.unreadable(self._version))]
            self._note(message)
            if message.id is None:
                return []
            return [self._stand_in(message, cause, was_sent=False)]

    def answer_unanswered(self, cause: DoorwardError) -> list[bytes]:
        """For when the daemon has gone."""
        with self._lock:
            requests, self._unanswered = self._unanswered, {}
            return [self._stand_in(request, cause, was_sent=True) for request in requests.values()]

    def note_received(self, line: bytes) -> bool:
        """Whether the client should get this line from the daemon."""
        if line.startswith(_ACKNOWLEDGEMENT_START):
            return self._note_acknowledged(json.loads(line)["params"]["_meta"][SUBSCRIPTION_ID])
        start = _REPLY_START.match(line)
        if start is None:
            return True
        request_id, is_result = json.loads(start[1]), start[2] == b"result"
        with self._lock:
            if request_id in self._listens:
                if is_result:  # the daemon is closing, and the next one will take the stream over
                    return False
                del self._listens[request_id]
            request = self._unanswered.pop(request_id, None)
            if request is not None and is_result:
                self._note_answered(request)
                if request.method == "tools/list":
                    self._last_tools.keep(json.loads(line)["result"]["tools"])
        return bool(request_id != _OWN_ID)

    def resume(self) -> tuple[list[bytes], list[bytes]]:
        """What a new daemon must be told, and then the client. None of it is a call."""
        with self._lock:
            openings = list(self._listens.values())
            if self._handshake is not None:
                openings.insert(0, self._handshake._replace(id=_OWN_ID))
        for_daemon = [encode(opening._asdict()) for opening in openings]
        for_client = [encode(change) for opening in openings for change in stand_in.list_changes(opening)]
        return for_daemon, for_client

    def _note(self, message: ClientMessage) -> None:
        self._version = message.version or self._version
        cancelled = message.params.get("requestId")
        if message.method == "notifications/cancelled" and isinstance(cancelled, str | int):
            self._unanswered.pop(cancelled, None)
            self._listens.pop(cancelled, None)

    def _note_answered(self, request: ClientMessage) -> None:
        if request.method == "initialize":
            self._handshake = request

    def _note_acknowledged(self, request_id: str | int) -> bool:
        """Whether it is the first acknowledgement. Each daemon sends one, and the client expects only that."""
        with self._lock:
            request = self._unanswered.pop(request_id, None)
            if request is not None:
                self._listens[request_id] = request
            return request is not None

    def _stand_in(self, request: ClientMessage, cause: DoorwardError, *, was_sent: bool) -> bytes:
        assert request.id is not None
        if request.method == LISTEN and len(self._listens) < _MOST_LISTENS:
            self._listens[request.id] = request
            return encode(stand_in.acknowledgement(request))
        tools: list[Message] = []
        if request.method == "tools/list":
            tools = self._last_tools.read()
        self._note_answered(request)
        return encode(stand_in.answer(request, cause, tools, was_sent=was_sent))
