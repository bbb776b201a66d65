"""Doorward for programs: the official MCP client, and a call that waits for its confirmation.

async with connect_stdio("scripts") as doorward:
    outcome = await doorward.call("send_message", {"scene_type": "group", "scene_id": 30001, "message": "Hi"})
"""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import anyio
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.message import SessionMessage
from mcp_types import CallToolResult, TextContent, Tool, jsonrpc_message_adapter
from pydantic_core import to_json

from doorward import bridge
from doorward.errors import DaemonUnavailable, DoorwardError, InvalidArguments, InvalidInput, OutcomeUnknown, Refusal
from doorward.mcp_compat.private_names import Transport, TransportStreams
from doorward.paths import Paths

__all__ = ["Challenge", "Connection", "Outcome", "connect_http", "connect_stdio"]

T = TypeVar("T")

_REPLAY_SECONDS = 1  # the least time between replays, for when the daemon does not hold them
_WITHDRAW_SECONDS = 2
_LONGEST_REPLY = 64 * 1024 * 1024


@dataclass(frozen=True)
class Challenge:
    """A call that has not run, and waits for consent."""

    tool: str
    arguments: Mapping[str, Any]
    confirmed_by: Literal["operator", "token"]
    expires_in: float
    possible_repeat: bool  # an identical call may already have taken effect
    message: str


@dataclass(frozen=True)
class Outcome:
    result: CallToolResult

    @property
    def ok(self) -> bool:
        return not self.result.is_error

    @property
    def body(self) -> dict[str, Any]:
        """The structured content; empty for an upstream tool that has none."""
        content = self.result.structured_content
        return content if isinstance(content, dict) else {}

    @property
    def data(self) -> Any:
        """What a bot tool gave."""
        return self.body.get("data")

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.result.content if isinstance(block, TextContent))

    @property
    def error(self) -> str | None:
        """A stable code, unless `ok`. With `outcome_unknown` the action may have run."""
        if self.ok:
            return None
        return OutcomeUnknown.code if self.body.get("interrupted") else str(self.body.get("error", "call_failed"))

    @property
    def message(self) -> str:
        """The cause and the remedy, unless `ok`."""
        return "" if self.ok else str(self.body.get("message", self.text))


Confirm = Callable[[Challenge], bool | Awaitable[bool]]
OnPending = Callable[[Challenge], object]


class Connection:
    def __init__(self, mcp: Client, confirm: Confirm | None) -> None:
        self.mcp = mcp
        self._confirm = confirm

    async def list_tools(self) -> list[Tool]:
        try:
            return (await self.mcp.list_tools()).tools
        except MCPError as error:
            raise _as_doorward_error(error) from error

    async def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | None = None,
        on_pending: OnPending | None = None,
        *,
        wait: bool = True,
        on_progress: ProgressFnT | None = None,
    ) -> Outcome:
        """Waits until the call has run, or is refused, denied or expired. A refusal is an outcome, not an exception.

        `on_pending` is told once when the call is found to be waiting for the operator. A challenge that this client
        confirms itself goes ahead only if `confirm` returns True. Raises `OutcomeUnknown` if the connection breaks.
        With `wait=False`, a call that is queued for the operator is left there, and `body["callId"]` names it.
        `on_progress` gets the daemon's reports on a call that it holds for an operator, and a source's own.
        """
        arguments = dict(arguments or {})
        try:
            to_json([tool, arguments])
        except ValueError as error:  # in the SDK's own task, it would end the whole connection
            return _refused(InvalidArguments.code, f"Invalid arguments: they cannot be sent as JSON. {error}")
        outcome = await self._send(tool, arguments, on_progress)
        challenge = _challenge(tool, arguments, outcome)
        if challenge is None:
            return outcome
        if challenge.confirmed_by == "operator" and not wait:
            return outcome
        try:
            return await self._follow(challenge, outcome, on_pending, on_progress)
        except anyio.get_cancelled_exc_class():
            # Between two replays no request is open for a cancel to reach, and the call would stay queued.
            with anyio.move_on_after(_WITHDRAW_SECONDS, shield=True), suppress(OutcomeUnknown):
                await self._send("cancel_call", {"id": outcome.body["callId"]})
            raise

    async def _follow(
        self, challenge: Challenge, outcome: Outcome, on_pending: OnPending | None, on_progress: ProgressFnT | None
    ) -> Outcome:
        """Replays the call until it has ended."""
        tool, arguments = challenge.tool, challenge.arguments
        if challenge.confirmed_by == "token":
            if self._confirm is None or await _awaited(self._confirm(challenge)) is not True:
                return _refused("not_confirmed", "Nothing ran: the call needs confirmation, and it was not given.")
        elif on_pending is not None:
            await _awaited(on_pending(challenge))
        replay = {**arguments, "confirm_token": outcome.body["confirmToken"]}
        while True:
            next_replay = anyio.current_time() + _REPLAY_SECONDS
            outcome = await self._send(tool, replay, on_progress)
            if _challenge(tool, arguments, outcome) is None:
                return outcome
            await anyio.sleep_until(next_replay)

    async def _send(self, tool: str, arguments: dict[str, Any], on_progress: ProgressFnT | None = None) -> Outcome:
        try:
            return Outcome(await self.mcp.call_tool(tool, arguments, progress_callback=on_progress))
        except ConnectionClosedError as error:
            raise OutcomeUnknown(
                "The connection to Doorward ended before the reply. The call may have run: see `doorward history`."
            ) from error
        except MCPError as error:
            return _refused(_code(error), error.error.message)


@asynccontextmanager
async def connect_http(url: str, token: str, confirm: Confirm | None = None) -> AsyncIterator[Connection]:
    """`url` ends in /mcp. Raises `DoorwardError` if Doorward cannot be reached or refuses the token."""
    token = token.strip()
    if not url.startswith(("http://", "https://")):
        raise InvalidInput("The URL must be like http://127.0.0.1:PORT/mcp. `doorward status` shows it.")
    if not (token and token.isascii() and token.isprintable()):
        raise InvalidInput("That is not a client token. `doorward client add` and `rotate` issue one.")
    # A proxy from the environment must not be shown the token. A call has no time limit here: the daemon sets it.
    headers, timeout = {"Authorization": f"Bearer {token}"}, httpx2.Timeout(10, read=None, pool=None)
    async with httpx2.AsyncClient(headers=headers, timeout=timeout, trust_env=False) as http:
        transport = streamable_http_client(
            url, http_client=http, max_sse_event_size=_LONGEST_REPLY, keep_open_on_network_error=True
        )
        async with _connected(transport, confirm) as connection:
            yield connection


@asynccontextmanager
async def connect_stdio(
    client: str,
    data_dir: str | Path | None = None,
    account: str | None = None,
    confirm: Confirm | None = None,
    *,
    token: str | None = None,
    passphrase: str | None = None,
) -> AsyncIterator[Connection]:
    """What `doorward mcp --client CLIENT` offers, without its process. Raises `DoorwardError` as that does.

    While the operator has a passphrase set, it needs the client's `token` or that `passphrase`.
    """
    if token is not None:
        token = token.strip()
    login = bridge.BridgeLogin(client, account, token, passphrase)
    async with _connected(_bridge_transport(Paths(data_dir), login), confirm) as connection:
        yield connection


@asynccontextmanager
async def _connected(transport: Transport, confirm: Confirm | None) -> AsyncIterator[Connection]:
    mcp = Client(transport, validate_tool_results=False)
    try:
        await mcp.__aenter__()
    except Exception as error:
        raise _as_doorward_error(error) from None
    try:
        yield Connection(mcp, confirm)
    finally:
        # Kept from the SDK's task groups, the caller's own exception is not wrapped in an ExceptionGroup.
        await mcp.__aexit__(None, None, None)


@asynccontextmanager
async def _bridge_transport(paths: Paths, login: bridge.BridgeLogin) -> AsyncIterator[TransportStreams]:
    daemon = await asyncio.to_thread(bridge.connect, paths, login)
    reader, writer = await asyncio.open_unix_connection(sock=daemon, limit=_LONGEST_REPLY)
    to_session, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_session = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with to_session, suppress(OSError, anyio.BrokenResourceError):
            while (line := await reader.readline()).endswith(b"\n") and not line.startswith(bridge.SIGNAL):
                await to_session.send(SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False)))

    async def write() -> None:
        with from_session, suppress(OSError):
            async for item in from_session:
                writer.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
                await writer.drain()

    try:
        with to_session, incoming, outgoing, from_session:
            async with anyio.create_task_group() as pumps:
                pumps.start_soon(read)
                pumps.start_soon(write)
                yield incoming, outgoing
                pumps.cancel_scope.cancel()
    finally:
        writer.close()


def _as_doorward_error(error: Exception) -> Exception:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError | httpx2.RequestError):
        return DaemonUnavailable(f"Cannot reach Doorward: {error.__cause__ or error}. Check `doorward status`.")
    return Refusal(error.error.message, code=_code(error)) if isinstance(error, MCPError) else error


def _code(error: MCPError) -> str:
    data = error.error.data
    return str(data["error"]) if isinstance(data, dict) and "error" in data else DoorwardError.code


def _refused(code: str, message: str) -> Outcome:
    body = {"error": code, "message": message}
    return Outcome(CallToolResult(content=[TextContent(text=message)], structured_content=body, is_error=True))


def _challenge(tool: str, arguments: Mapping[str, Any], outcome: Outcome) -> Challenge | None:
    match outcome.body:
        case {
            "requireConfirmation": True,
            "confirmToken": str(),
            "confirmedBy": "operator" | "token" as confirmed_by,
            "expiresInSec": seconds,
            "message": message,
        } if not outcome.ok:
            return Challenge(tool, arguments, confirmed_by, seconds, "possibleRepeat" in outcome.body, message)
    return None


async def _awaited(answer: T | Awaitable[T]) -> T:
    return await answer if inspect.isawaitable(answer) else answer
