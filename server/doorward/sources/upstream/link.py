"""One live session with an upstream, in either era."""

import asyncio
import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx2
import mcp_types as types
from mcp.client.session import ClientSession
from mcp.client.subscriptions import SubscriptionLost, listen
from mcp.shared import inbound
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from doorward import __version__
from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, DoorwardError, OutcomeUnknown, Refusal
from doorward.gate.caller import Progress
from doorward.logs import SourceLog
from doorward.mcp_compat.dispatcher import UpstreamDispatcher
from doorward.mcp_compat.private_names import TransportStreams, negotiate_auto
from doorward.redaction.marks import TRUNCATED
from doorward.sources.upstream.remote import BadStatus
from doorward.sources.upstream.results import TooLong

MOST_TOOLS = 2000
_MOST_PAGES = 200
_MOST_LOG_MESSAGES_A_SECOND = 200
_LISTEN_AGAIN_SECONDS = 1
_LIST_CHANGES = {f"notifications/{kind}/list_changed": kind for kind in ("tools", "prompts", "resources")}
_CLIENT = {"name": "doorward", "version": __version__}
_NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
# How the SDK, ours or that of a proxy, reports a reply that it could not read or that never came. Servers also give
# these codes to ordinary errors.
_NO_PROPER_REPLY = {
    types.PARSE_ERROR: re.compile(""),
    types.INVALID_REQUEST: re.compile("202 Accepted|^Redirect to|^Unexpected content type|^Session terminated"),
    types.CONNECTION_CLOSED: re.compile("(?i)SSE stream|connection closed|HTTP request failed"),
    types.REQUEST_TIMEOUT: re.compile("(?i)timed out|timeout"),
}


class SessionEnded(Refusal):
    """The server no longer knows the session, and so did not run the request."""

    code = "upstream_restarted"


class Link:
    """It declares no capability, so the SDK declines sampling, elicitation and roots."""

    def __init__(self, streams: TransportStreams, log: SourceLog) -> None:
        # Each reason to think that its tools changed is counted. Nothing is sent until they are checked again.
        self.doubts = 1
        self.checked = 0
        self.doubted = asyncio.Event()
        self.changed_lists: set[str] = set()
        self.calls = 0
        self._log = log
        self._logged = 0, 0  # a second, and the log messages in it
        self._dispatcher = UpstreamDispatcher(streams, self.doubt)
        self._dispatcher.notify_filter = self._notice
        self.session = ClientSession(
            dispatcher=self._dispatcher, client_info=types.Implementation.model_validate(_CLIENT)
        )
        self._version = ""
        self._envelope: JsonObject | None = None

    @property
    def server(self) -> str:
        info = self.session.server_info
        name = f"{info.name} {info.version}".strip() if info else ""
        return f"{name}, MCP {self._version}".removeprefix(", ")

    def doubt(self) -> None:
        self.doubts += 1
        self.doubted.set()

    async def negotiate(self, *, probe: bool) -> None:
        await (negotiate_auto(self.session) if probe else self.session.initialize())
        self._version = self.session.protocol_version or ""
        if self._version in MODERN_PROTOCOL_VERSIONS:
            self._envelope = {
                types.PROTOCOL_VERSION_META_KEY: self._version,
                types.CLIENT_INFO_META_KEY: _CLIENT,
                types.CLIENT_CAPABILITIES_META_KEY: {},
            }

    async def listen_for_changes(self) -> None:
        """A server of the newer era tells of changes only on a stream that asks. A broken stream may be a restart."""
        offered = self.session.server_capabilities
        tools, prompts, resources = (
            bool(getattr(getattr(offered, kind, None), "list_changed", None)) for kind in _LIST_CHANGES.values()
        )
        while self._envelope and (tools or prompts or resources):
            was_open = False
            with suppress(MCPError, SubscriptionLost):
                async with listen(
                    self.session,
                    tools_list_changed=tools,
                    prompts_list_changed=prompts,
                    resources_list_changed=resources,
                ) as changes:
                    was_open = True
                    self.doubt()
                    async for _ in changes:  # `_notice` has counted it
                        pass
            if not was_open:
                return
            self.doubt()
            await asyncio.sleep(_LISTEN_AGAIN_SECONDS)

    async def list_tools(self) -> list[Any]:
        """As they came: the SDK's models would drop unknown fields, and refuse the whole list for one bad tool."""
        tools: list[Any] = []
        params: JsonObject = {}
        for _ in range(_MOST_PAGES):
            try:
                page = await self._send("tools/list", params, {}, None)
            except MCPError as error:
                if error.code == types.METHOD_NOT_FOUND and not getattr(
                    self.session.server_capabilities, "tools", None
                ):
                    return []
                raise
            if not isinstance(page.get("tools"), list):
                raise DoorwardError("Its answer to tools/list holds no list of tools.")
            tools += page["tools"]
            if len(tools) > MOST_TOOLS:
                break
            if not page.get("nextCursor"):
                return tools
            params = {"cursor": page["nextCursor"]}
        raise DoorwardError(f"It lists more than {MOST_TOOLS} tools or {_MOST_PAGES} pages.")

    async def request(
        self, method: str, params: JsonObject, headers: Mapping[str, str], progress: Progress | None
    ) -> JsonObject:
        """Sends it once. Raises `Refusal`, `CallFailed`, `OutcomeUnknown` or `TooLong`."""
        self.calls += 1
        try:
            return await self._send(method, params, headers, progress)
        except MCPError as error:
            raise self._judge(error) from None
        finally:
            self.calls -= 1

    async def _send(
        self, method: str, params: JsonObject, headers: Mapping[str, str], progress: Progress | None
    ) -> JsonObject:
        """Through the dispatcher, because the session's typed methods would copy and validate each message."""
        sent = {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version}
        if self._envelope:
            params = {**params, "_meta": self._envelope}
            sent |= {**headers, inbound.MCP_METHOD_HEADER: method}
            if key := inbound.NAME_BEARING_METHODS.get(method):
                sent[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(params[key])
        return await self._dispatcher.ask(method, params, sent, progress)

    def _judge(self, error: MCPError) -> Exception:
        cause = error.__cause__
        if isinstance(cause, TooLong):
            return TooLong()
        wording = _NO_PROPER_REPLY.get(error.code)
        if type(error) is MCPError and not (wording and wording.search(error.message)):
            details = {} if error.data is None else {"upstreamData": error.data}
            return CallFailed(error.message, code="upstream_error", upstreamCode=error.code, **details)
        self.doubt()
        if isinstance(error, SessionNotFoundError):
            return SessionEnded("The upstream had restarted, and did not run the call. Call again.")
        if isinstance(cause, _NOT_SENT):
            return Refusal(f"The upstream is down. {explain(error)}", code="upstream_down")
        if isinstance(cause, BadStatus) and cause.was_turned_away:
            return CallFailed(f"The upstream turned the call away. {explain(error)}", code="upstream_error")
        return OutcomeUnknown(f"The upstream gave no result. {explain(error)}")

    def _notice(self, notification: types.JSONRPCNotification) -> types.JSONRPCNotification | None:
        """Runs in the order of the wire, so a change counts before the reply that follows it is delivered."""
        if kind := _LIST_CHANGES.get(notification.method):
            self.changed_lists |= {kind} - {"tools"}
            self.doubt()
        elif notification.method == "notifications/message":
            self._write_log(notification.params or {})
            return None
        return notification

    def _write_log(self, message: JsonObject) -> None:
        second = int(time.monotonic())
        count = self._logged[1] + 1 if self._logged[0] == second else 1
        self._logged = second, count
        if count <= _MOST_LOG_MESSAGES_A_SECOND:
            data = message.get("data")
            self._log.write(f"[{message.get('level')}] {data if isinstance(data, str) else json.dumps(data)}")
        elif count == _MOST_LOG_MESSAGES_A_SECOND + 1:
            self._log.write(f"{TRUNCATED} Further log messages of this second were left out.")


def explain(error: BaseException) -> str:
    """A fault of a link, as a sentence."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError):
        error = error.__cause__ or error
    if isinstance(error, httpx2.HTTPStatusError):
        error = BadStatus(error.response.status_code)
    if isinstance(error, TimeoutError):
        return "It does not answer."
    if isinstance(error, SessionNotFoundError):
        return "It has ended the session."
    if isinstance(error, _NOT_SENT):
        return f"Cannot connect to it: {str(error) or 'no answer'}. Check `url`, and that the server runs."
    return f"{str(error).rstrip('.') or type(error).__name__}."
