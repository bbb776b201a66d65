"""The simulator as its user sees it: a synchronous handle on a bot that runs on its own thread."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, Self, get_args

from websockets.uri import parse_uri

from doorward.errors import InvalidInput
from doorward.simulator import samples, websocket_port
from doorward.simulator.dispatcher import Fault, HeldReplies, ReceivedCall, SimulatedSocket, SimulatorDispatcher, encode
from doorward.simulator.http_port import SimulatedHttpConnection
from doorward.simulator.log_file import NapCatLogFile
from doorward.simulator.onebot11 import SimulatedOneBot11
from doorward.simulator.onebot12 import SimulatedOneBot12
from doorward.simulator.profiles import PROFILES, Json
from doorward.simulator.world import SimulatedChat, SimulatedMessage, segment


class Simulator:
    """`port` is the WebSocket port. `heartbeat_seconds` defaults to the implementation's own; 0 turns them off."""

    def __init__(
        self,
        implementation: str = "napcat",
        *,
        token: str = "",
        heartbeat_seconds: float | None = None,
        log_file: Path | None = None,
        port: int = 0,
    ) -> None:
        if implementation not in PROFILES:
            raise InvalidInput(f"The simulator cannot imitate {implementation!r}. Choose from {', '.join(PROFILES)}.")
        profile = PROFILES[implementation]
        self.implementation = implementation
        self.protocol = profile.protocol
        self.world = samples.sample_world(profile)
        self.world.listener = self._report
        self.files_read = self.world.files_read
        protocol = (SimulatedOneBot11 if self.protocol == 11 else SimulatedOneBot12)(profile, self.world)
        self.requests = protocol.requests
        heartbeat = profile.heartbeat_seconds if heartbeat_seconds is None else heartbeat_seconds
        self._dispatcher = SimulatorDispatcher(protocol, token, heartbeat)
        self.received: list[ReceivedCall] = self._dispatcher.received
        self._lock = self._dispatcher.lock
        self._log_file = NapCatLogFile(log_file, self.world) if log_file else None
        self._ws_port, self._http_port = port, 0
        self._dials: list[tuple[str, str]] = []
        self._dialling: list[asyncio.Task[None]] = []
        self._servers: list[asyncio.Server] = []
        self._start_stop_lock = threading.RLock()  # held while starting, stopping, or waiting on the loop

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        with self._start_stop_lock:
            if self._dispatcher.loop:
                return
            if self._log_file:
                self._log_file.start()
            loop = asyncio.SelectorEventLoop()
            self._thread = threading.Thread(target=loop.run_forever, name="simulator", daemon=True)
            self._thread.start()
            self._dispatcher.loop = loop
            try:
                self._wait_for(self._open)
            except OSError:
                self.stop()
                raise

    def stop(self) -> None:
        with self._start_stop_lock:
            loop = self._dispatcher.loop
            if loop is None:
                return
            self._wait_for(self._close)
            with self._lock:
                self._dispatcher.loop = None
            loop.call_soon_threadsafe(loop.stop)
            self._thread.join()
            loop.close()

    @property
    def ws_url(self) -> str:
        return f"ws://127.0.0.1:{self._ws_port}{self._dispatcher.profile.base_path}"

    @property
    def http_url(self) -> str:
        return f"http://127.0.0.1:{self._http_port}{self._dispatcher.profile.base_path}"

    @property
    def token(self) -> str:
        return self._dispatcher.token

    @token.setter
    def token(self, token: str) -> None:
        self._dispatcher.token = token

    def dial(self, url: str, token: str | None = None) -> None:
        """Keep a reverse WebSocket open to `url`, with the bot's own token unless given another."""
        parse_uri(url)  # fail here, not silently on every redial
        target = (url, self.token if token is None else token)
        with self._start_stop_lock:
            self._dials.append(target)
            self._dispatcher.run_soon(lambda: self._begin_dialling(*target))

    # What the bot has seen

    @property
    def connections(self) -> int:
        return self._dispatcher.connections

    @property
    def rejections(self) -> int:
        return self._dispatcher.rejections

    @property
    def listeners(self) -> int:
        return sum(link.carries_events and link.live for link in self._dispatcher.links.copy())

    def calls(self, *actions: str) -> list[Json]:
        """The parameters of each request for one of these actions, or for any when none is named."""
        with self._lock:
            return [call.params for call in self.received if call.action in actions or not actions]

    # What people do

    def say(self, user_id: int, text: str | list[Json], group_id: int | None = None) -> int | str:
        """Post plain text or OneBot 11 segments. Returns the message's id as the protocol writes it."""
        chat = SimulatedChat("group", group_id) if group_id else SimulatedChat("private", user_id)
        with self._lock:
            self.world.meet(user_id)
            message = self.world.post(chat, user_id, [segment("text", text=text)] if isinstance(text, str) else text)
        return message.id if self.protocol == 11 else str(message.id)

    def request_join(self, user_id: int, group_id: int, comment: str = "") -> str:
        with self._lock:
            return self.requests.add("join", user_id, group_id, comment=comment)

    def request_friend(self, user_id: int, comment: str = "") -> str:
        with self._lock:
            return self.requests.add("friend", user_id, comment=comment)

    def invite(self, inviter_id: int, user_id: int, group_id: int) -> str:
        """Someone invites the bot to a new group, or a member invites someone to one of the bot's."""
        with self._lock:
            if user_id == self.world.account:
                return self.requests.add("bot_invited", user_id, group_id, inviter_id)
            return self.requests.add("member_invites", user_id, group_id, inviter_id)

    def admin_refuses(self, flag: str) -> None:
        """No bot reports this."""
        with self._lock:
            self.requests.answer(self.requests.find(flag, to_group=True), approve=False)

    def admin_kicks(self, operator_id: int, user_id: int, group_id: int) -> None:
        with self._lock:
            self.world.remove_member(group_id, user_id, operator_id)

    def log_out(self) -> None:
        self._set_online(False)

    def log_in(self) -> None:
        self._set_online(True)

    def emit(self, raw_event: Json) -> None:
        self._dispatcher.publish(raw_event)

    def add_members(self, group_id: int, count: int) -> None:
        with self._lock:
            samples.add_members(self.world, group_id, count)

    def add_history(self, group_id: int, count: int) -> None:
        """Append `message 1`, `message 2` and so on, three to a second and ending now, without events."""
        with self._lock:
            samples.add_history(self.world, group_id, count)

    # Faults

    def fail_next(self, action: str, kind: Fault) -> None:
        if kind not in get_args(Fault):
            raise InvalidInput(f"{kind!r} is not a fault. Choose from {', '.join(get_args(Fault))}.")
        with self._lock:
            self._dispatcher.faults[action].append(kind)

    def hold(self, action: str) -> HeldReplies:
        with self._lock:
            hold = self._dispatcher.holds[action] = HeldReplies(self._lock)
        return hold

    def freeze(self) -> None:
        """Open sockets stay open but go silent, even to pings. New ones work."""
        self._for_each_link(SimulatedSocket.freeze)

    def drop_connections(self) -> None:
        self._for_each_link(lambda link: link.transport.abort())

    def send_raw(self, frame: str | bytes | Json) -> None:
        """Send a frame as it is on every link that carries events."""
        self._dispatcher.broadcast(frame if isinstance(frame, str | bytes) else encode(frame))

    def _set_online(self, online: bool) -> None:
        with self._lock:
            self.world.online = online
            event = self._dispatcher.protocol.login_event()
            if event:
                self.emit(event)

    def _report(self, happening: SimulatedMessage | Json) -> None:
        if isinstance(happening, SimulatedMessage):
            if self._log_file:
                self._log_file.chat(happening)
            if happening.user_id == self.world.account:  # real bots report their own messages only when told to
                return
        event = self._dispatcher.protocol.event(happening)
        if event:
            self.emit(event)

    def _wait_for(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        with self._start_stop_lock:
            if self._dispatcher.loop:
                asyncio.run_coroutine_threadsafe(work(), self._dispatcher.loop).result()

    def _for_each_link(self, change: Callable[[SimulatedSocket], None]) -> None:
        async def apply() -> None:
            for link in self._dispatcher.links.copy():
                change(link)

        self._wait_for(apply)

    def _begin_dialling(self, url: str, token: str) -> None:
        self._dialling.append(asyncio.create_task(websocket_port.dial(self._dispatcher, url, token)))

    async def _open(self) -> None:
        self._servers.append((await websocket_port.listen(self._dispatcher, self._ws_port)).server)
        loop = asyncio.get_running_loop()
        self._servers.append(
            await loop.create_server(lambda: SimulatedHttpConnection(self._dispatcher), "127.0.0.1", self._http_port)
        )
        self._ws_port, self._http_port = (server.sockets[0].getsockname()[1] for server in self._servers)
        for target in self._dials:
            self._begin_dialling(*target)

    async def _close(self) -> None:
        loop = asyncio.get_running_loop()
        for server in self._servers:
            loop.remove_reader(server.sockets[0].fileno())
        for task in self._dialling:
            task.cancel()
        # A socket accepted a moment ago needs a few turns of the loop to become a link; closing sooner would leak it.
        while asyncio.all_tasks() - {asyncio.current_task()} or self._dispatcher.links:
            for link in self._dispatcher.links.copy():
                link.transport.abort()
            await asyncio.sleep(0)
        for server in self._servers:
            server.close()
        self._servers.clear()
        self._dialling.clear()
        await asyncio.sleep(0)
