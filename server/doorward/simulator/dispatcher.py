"""Takes each request from a socket, applies the planned faults, runs it, and sends replies and events."""

import asyncio
import re
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import parse_qs

from pydantic_core import from_json, to_json

from doorward.errors import CallFailed, DoorwardError
from doorward.simulator.profiles import Json
from doorward.simulator.protocol import SimulatedProtocol

Fault = Literal["timeout", "error", "no_effect", "no_reply", "drop"]

_TIMEOUT = (
    "Timeout: NTEvent serviceAndMethod:NodeIKernelMsgService/sendMsg "
    "ListenerName:NodeIKernelMsgListener/onMsgInfoListUpdate EventRet:\n{}\n"
)
_STACK_TRACE = (
    "Error: sample failure\n"
    "    at handle (file:///opt/QQ/resources/app/app_launcher/napcat/napcat.mjs:100:10)\n"
    "    at async dispatch (/opt/QQ/resources/app/app_launcher/napcat/napcat.mjs:200:20)"
)


@dataclass(frozen=True)
class ReceivedCall:
    action: str
    params: Json
    path: str


class HeldReplies:
    """Replies that are being kept back. Their actions have run."""

    def __init__(self, lock: threading.Condition) -> None:
        self.released = False
        self.replies: list[Callable[[], object]] = []
        self._lock = lock

    def wait(self, count: int = 1, timeout: float = 30) -> None:
        """Block until that many calls have arrived."""
        with self._lock:
            if not self._lock.wait_for(lambda: len(self.replies) >= count, timeout):
                raise TimeoutError(f"{len(self.replies)} of {count} calls arrived")

    def release(self, *, newest_first: bool = False) -> None:
        """Send the replies, and hold no more."""
        with self._lock:
            if not self.released:
                self.released = True
                for send in reversed(self.replies) if newest_first else self.replies:
                    send()


class _IgnoringProtocol(asyncio.Protocol):
    """Swallows whatever arrives, pings included, yet lets the real protocol learn that the peer has gone."""

    def __init__(self, replaced: asyncio.BaseProtocol) -> None:
        self._replaced = replaced

    def connection_lost(self, exc: Exception | None) -> None:
        self._replaced.connection_lost(exc)


class SimulatedSocket:
    """One open socket. Used on the simulator's loop only."""

    def __init__(self, transport: asyncio.Transport, write: Callable[[str | bytes], None]) -> None:
        self.transport = transport
        self.path = ""
        self.carries_events = False
        self.frozen = False
        self._write = write

    @property
    def live(self) -> bool:
        return not self.frozen and not self.transport.is_closing()

    def send(self, frame: str | bytes) -> None:
        if self.live:
            self._write(frame)

    def freeze(self) -> None:
        self.frozen = True
        self.transport.set_protocol(_IgnoringProtocol(self.transport.get_protocol()))


def encode(value: Any) -> str:
    return to_json(value).decode()


class SimulatorDispatcher:
    def __init__(self, protocol: SimulatedProtocol, token: str, heartbeat_seconds: float) -> None:
        self.protocol = protocol
        self.profile = protocol.profile
        self.token = token
        self.heartbeat_seconds = heartbeat_seconds
        self.lock = threading.Condition()  # guards the world and the fields below
        self.loop: asyncio.AbstractEventLoop | None = None
        self.links: set[SimulatedSocket] = set()
        self.received: list[ReceivedCall] = []
        self.faults: defaultdict[str, deque[Fault]] = defaultdict(deque)
        self.holds: dict[str, HeldReplies] = {}
        self.connections = 0
        self.rejections = 0
        self._polls: list[Callable[[], None]] = []

    def run_soon(self, work: Callable[[], object]) -> None:
        """From any thread, in order. While the bot is stopped there is nobody to tell."""
        with self.lock:
            if self.loop:
                self.loop.call_soon_threadsafe(work)

    def rejection_status(self, header: str | None, query: str, statuses: tuple[int, int]) -> int | None:
        """The first status for a missing token, the second for a wrong one, and None for the right one."""
        in_header = re.fullmatch(self.profile.authorization, header or "")
        header_token = in_header[1] if in_header else header
        query_token = parse_qs(query).get("access_token", [""])[0]
        if self.profile.query_token_wins:
            offered = query_token or header_token
        else:
            offered = header_token or query_token
        if not self.token or offered == self.token:
            return None
        self.rejections += 1
        return statuses[bool(offered)]

    def publish(self, event: Json) -> None:
        with self.lock:
            if self.profile.protocol == 12 and event.get("type") != "meta":
                self.protocol.unpolled.append(event)
            self.broadcast(encode(event))

    def broadcast(self, frame: str | bytes) -> None:
        def deliver() -> None:
            for link in self.links:
                if link.carries_events:
                    link.send(frame)
            while self._polls and self.protocol.unpolled:
                self._polls.pop(0)()

        self.run_soon(deliver)

    def send_heartbeats(self, link: SimulatedSocket, seconds: float) -> None:
        """Send heartbeats for as long as the link lives."""

        def send_and_repeat() -> None:
            if link.live:
                link.send(encode(self.protocol.heartbeat(seconds)))
                self.send_heartbeats(link, seconds)

        if seconds:
            asyncio.get_running_loop().call_later(seconds, send_and_repeat)

    def take_frame(self, link: SimulatedSocket, frame: str | bytes) -> None:
        try:
            request = from_json(frame)
        except ValueError:
            request = None
        self.take(link, request, lambda reply: link.send(encode(reply)), over_http=False)

    def take(self, link: SimulatedSocket, request: Any, send: Callable[[Json], None], *, over_http: bool) -> None:
        request = request if isinstance(request, dict) else {}
        echo = {"echo": request["echo"]} if "echo" in request else {}
        try:
            self.protocol.check(request)
        except DoorwardError as error:
            if self.profile.answers_malformed:
                send(self.protocol.failure("", error, over_http=over_http) | echo)
            return
        call = ReceivedCall(request["action"], request.get("params", {}), link.path)
        with self.lock:
            self.received.append(call)

        def answer() -> None:
            self._answer(link, call, lambda reply: send(reply | echo), over_http)

        wait = call.params.get("timeout")
        if call.action == "get_latest_events" and isinstance(wait, int) and wait > 0 and not self.protocol.unpolled:
            self._await_events(link, answer, wait)
        else:
            answer()

    def _await_events(self, link: SimulatedSocket, answer: Callable[[], None], seconds: int) -> None:
        def finish() -> None:
            timer.cancel()
            if finish in self._polls:
                self._polls.remove(finish)
            if link.live:  # a poller that has gone must not take events with it
                answer()

        timer = asyncio.get_running_loop().call_later(seconds, finish)
        self._polls.append(finish)

    def _answer(self, link: SimulatedSocket, call: ReceivedCall, send: Callable[[Json], None], over_http: bool) -> None:
        with self.lock:
            planned = self.faults.get(call.action)
            fault = planned.popleft() if planned else None
            try:
                reply = self.protocol.success(call.action, self._run(call, fault))
            except DoorwardError as error:
                reply = self.protocol.failure(call.action, error, over_http=over_http)

            def finish() -> None:
                if fault == "drop":
                    link.transport.abort()
                elif fault != "no_reply":
                    send(reply)

            hold = self.holds.get(call.action)
            if hold and not hold.released:
                hold.replies.append(lambda: self.run_soon(finish))
                self.lock.notify_all()
                return
        finish()

    def _run(self, call: ReceivedCall, fault: Fault | None) -> Any:
        if fault == "error":
            raise CallFailed(_STACK_TRACE, code="INTERNAL_ERROR")
        data = None if fault == "no_effect" else self.protocol.run(call.action, call.params)
        if fault == "timeout":
            raise CallFailed(_TIMEOUT, code="timeout")
        return data
