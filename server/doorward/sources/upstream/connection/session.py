"""One live session with an upstream, in either era."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import mcp_types as types
from mcp.client import oauth
from mcp.client.session import ClientSession
from mcp.client.subscriptions import SubscriptionLost, listen
from mcp.shared import inbound
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from doorward import __version__
from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, DoorwardError, OutcomeUnknown, Refusal
from doorward.gate.caller import Progress
from doorward.mcp_compat.dispatcher import UpstreamDispatcher
from doorward.mcp_compat.private_names import TransportStreams, negotiate_auto
from doorward.sources.upstream.connection.http import BadHttpStatus
from doorward.sources.upstream.connection.messages import ReplyTooLong
from doorward.sources.upstream.connection.server_log import UpstreamLog
from doorward.sources.upstream.connection.sign_in import asks_for_sign_in, is_oauth_error
from doorward.words import phrase

MOST_TOOLS = 2000
_MOST_PAGES = 200
_LARGEST_LIST = 64 << 20
_BYTES_PER_VALUE = 64
_LONGEST_SERVER_NAME = 200
_LONGEST_CAUSE = 2000
_LISTEN_AGAIN_SECONDS = 1
_MOST_ROUNDS = 10
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2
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


class UpstreamSession:
    """It declares no capability but the operator's `roots`, so the SDK declines sampling and elicitation."""

    def __init__(
        self,
        streams: TransportStreams,
        log: UpstreamLog,
        roots: Sequence[Path],
        on_sign_in_needed: Callable[["oauth.AuthorizationRequiredError"], None],
    ) -> None:
        # Each sign that its tools may have changed is counted. No call is sent until a check has caught up.
        self.possible_changes = 1
        self.changes_checked = 0
        self.needs_listing = asyncio.Event()
        self.changed_lists: set[str] = set()  # "resources" and "prompts", since the last check
        self.open_calls = 0
        self._log = log
        self._roots = [{"uri": folder.as_uri(), "name": folder.name} for folder in roots]
        self._on_sign_in_needed = on_sign_in_needed
        self._dispatcher = UpstreamDispatcher(streams, self.note_possible_change)
        self._dispatcher.notify_filter = self._on_notification
        self.sdk_session = ClientSession(
            dispatcher=self._dispatcher,
            client_info=types.Implementation.model_validate(_CLIENT),
            list_roots_callback=self._list_roots if roots else None,
        )
        self._version = ""
        self._envelope: JsonObject | None = None  # the `_meta` that each request carries in the newer era

    @property
    def server(self) -> str:
        info = self.sdk_session.server_info
        name = f"{info.name} {info.version}".strip() if info else ""
        if name and len(name) <= _LONGEST_SERVER_NAME:
            return f"{name}, MCP {self._version}"
        return f"MCP {self._version}"

    def note_possible_change(self) -> None:
        self.possible_changes += 1
        self.needs_listing.set()

    async def negotiate(self, *, probe: bool) -> None:
        await (negotiate_auto(self.sdk_session) if probe else self.sdk_session.initialize())
        self._version = self.sdk_session.protocol_version or ""
        if self._version in MODERN_PROTOCOL_VERSIONS:
            self._envelope = {
                types.PROTOCOL_VERSION_META_KEY: self._version,
                types.CLIENT_INFO_META_KEY: _CLIENT,
                types.CLIENT_CAPABILITIES_META_KEY: {"roots": {}} if self._roots else {},
            }

    async def listen_for_changes(self) -> None:
        """A server of the newer era tells of changes only on a stream that asks. A broken stream may be a restart."""
        offered = self.sdk_session.server_capabilities
        tools, prompts, resources = (
            bool(getattr(getattr(offered, kind, None), "list_changed", None)) for kind in _LIST_CHANGES.values()
        )
        while self._envelope and (tools or prompts or resources):
            was_open = False
            try:
                async with listen(
                    self.sdk_session,
                    tools_list_changed=tools,
                    prompts_list_changed=prompts,
                    resources_list_changed=resources,
                ) as changes:
                    was_open = True
                    self.note_possible_change()
                    async for _ in changes:  # `_on_notification` has counted it
                        pass
            except Exception as error:
                if not isinstance(error, MCPError | SubscriptionLost) and not is_oauth_error(error):
                    raise
            if not was_open:
                return
            self.note_possible_change()
            await asyncio.sleep(_LISTEN_AGAIN_SECONDS)

    async def list_tools(self) -> list[Any]:
        """As they came: the SDK's models would drop unknown fields, and refuse the whole list for one bad tool."""
        tools: list[Any] = []
        params: JsonObject = {}
        size = 0
        for _ in range(_MOST_PAGES):
            try:
                page = await self._send("tools/list", params, {}, None)
            except MCPError as error:
                claims_tools = getattr(self.sdk_session.server_capabilities, "tools", None)
                if error.code == types.METHOD_NOT_FOUND and not claims_tools:
                    return []
                if params.get("cursor") == "" and error.code == types.INVALID_PARAMS:
                    return tools
                raise
            if not isinstance(page.get("tools"), list):
                raise DoorwardError(phrase("Its answer to tools/list holds no list of tools."))
            if params.get("cursor") == "" and page["tools"] == tools[: len(page["tools"])]:
                return tools  # it meant "no more" by the empty cursor, and has begun again
            tools += page["tools"]
            if len(tools) > MOST_TOOLS:
                break
            cursor = page.get("nextCursor")
            if not cursor and not self._is_cursor(cursor):
                return tools
            params = {"cursor": cursor}
            size += await asyncio.to_thread(_size_in_memory, page)  # one page is bounded as any message is
            if size > _LARGEST_LIST:
                raise DoorwardError(phrase("Its list of tools is over {size} MiB.", size=_LARGEST_LIST >> 20))
        raise DoorwardError(
            phrase("It lists more than {tools} tools or {pages} pages.", tools=MOST_TOOLS, pages=_MOST_PAGES)
        )

    def _is_cursor(self, value: Any) -> bool:
        """Older servers end a list with an empty one. Since 2026-07-28 it leads to a page like any other."""
        return isinstance(value, str) and bool(value or self._envelope)

    async def request(
        self, method: str, params: JsonObject, headers: Mapping[str, str], progress: Progress | None
    ) -> JsonObject:
        """Sends it once. Raises `Refusal`, `CallFailed`, `OutcomeUnknown` or `ReplyTooLong`."""
        self.open_calls += 1
        try:
            result = await self._send(method, params, headers, progress)
            if result.get("resultType") == "input_required":
                result = await self._carry_on(result, method, params, headers, progress)
            if result.get("nextCursor") == "" and (params.get("cursor") == "" or not self._is_cursor("")):
                del result["nextCursor"]
            return result
        except MCPError as error:
            raise self._as_doorward_error(error) from None
        finally:
            self.open_calls -= 1

    async def _carry_on(
        self, result: JsonObject, method: str, params: JsonObject, headers: Mapping[str, str], progress: Progress | None
    ) -> JsonObject:
        """Takes the same call through its further rounds, for as long as they need no model and no person."""
        for round_number in range(_MOST_ROUNDS):
            answers = self._answers_to(result)
            if not answers:
                return result
            if "inputResponses" not in answers:  # it is still at work
                await asyncio.sleep(min(_FIRST_PAUSE_SECONDS * 2**round_number, _LONGEST_PAUSE_SECONDS))
            try:
                result = await self._send(method, params | answers, headers, progress)
            except MCPError as error:
                fault = self._as_doorward_error(error)
                if type(error) is MCPError and error.__cause__ is None:
                    raise fault from None
                # This round may have been turned away, but the first was not.
                raise OutcomeUnknown(phrase("The upstream gave no result. {cause}", cause=explain(error))) from None
            if result.get("resultType") != "input_required":
                return result
        raise OutcomeUnknown(f"The upstream gave no result in {_MOST_ROUNDS} rounds.")

    def _answers_to(self, result: JsonObject) -> JsonObject:
        """Empty if it asks for anything but roots."""
        questions = result.get("inputRequests") or {}
        answers: JsonObject = {}
        if questions:
            if not self._roots or not isinstance(questions, dict) or len(questions) > _MOST_ROUNDS:
                return {}
            if not all(isinstance(each, dict) and each.get("method") == "roots/list" for each in questions.values()):
                return {}
            answers["inputResponses"] = {key: {"roots": self._roots} for key in questions}
        if isinstance(result.get("requestState"), str):
            answers["requestState"] = result["requestState"]
        return answers

    async def _list_roots(self, context: Any) -> types.ListRootsResult:
        return types.ListRootsResult.model_validate({"roots": self._roots})

    def _send(
        self, method: str, params: JsonObject, headers: Mapping[str, str], progress: Progress | None
    ) -> Awaitable[JsonObject]:
        """Through the dispatcher, because the session's typed methods would copy and validate each message."""
        if self._envelope:
            params = {**params, "_meta": self._envelope}
        return self._dispatcher.ask(method, params, partial(self._http_headers, method, params, headers), progress)

    def _http_headers(self, method: str, params: JsonObject, of_arguments: Mapping[str, str]) -> dict[str, str]:
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version}
        if self._envelope:
            headers |= {**of_arguments, inbound.MCP_METHOD_HEADER: method}
            if method in inbound.NAME_BEARING_METHODS:
                key = inbound.NAME_BEARING_METHODS[method]
                headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(params[key])
        return headers

    def _as_doorward_error(self, error: MCPError) -> Exception:
        cause = error.__cause__
        if isinstance(cause, ReplyTooLong):
            return ReplyTooLong()
        if asks_for_sign_in(cause):
            self._on_sign_in_needed(cause)
            return Refusal(
                phrase("The operator must sign in to the upstream first. Nothing ran."), code="upstream_down"
            )
        wording = _NO_PROPER_REPLY.get(error.code)
        if type(error) is MCPError and not (wording and wording.search(error.message)):
            details = {} if error.data is None else {"upstreamData": error.data}
            return CallFailed(error.message, code="upstream_error", upstreamCode=error.code, **details)
        self.note_possible_change()
        if isinstance(error, SessionNotFoundError):
            return SessionEnded("The upstream had restarted, and did not run the call. Call again.")
        if isinstance(cause, _NOT_SENT):
            return Refusal(phrase("The upstream is down. {cause}", cause=explain(error)), code="upstream_down")
        if is_oauth_error(cause) or (isinstance(cause, BadHttpStatus) and cause.was_turned_away):
            return CallFailed(
                phrase("The upstream turned the call away. {cause}", cause=explain(error)), code="upstream_error"
            )
        return OutcomeUnknown(phrase("The upstream gave no result. {cause}", cause=explain(error)))

    def _on_notification(self, notification: types.JSONRPCNotification) -> types.JSONRPCNotification | None:
        """Runs in the order of the wire, so a change counts before the reply that follows it is delivered."""
        if notification.method in _LIST_CHANGES:
            self.changed_lists |= {_LIST_CHANGES[notification.method]} - {"tools"}
            self.note_possible_change()
        elif notification.method == "notifications/message":
            self._log.write_message(notification.params or {})
            return None
        return notification


def _size_in_memory(value: Any) -> int:
    size, waiting = 0, [value]
    while waiting:
        value = waiting.pop()
        size += _BYTES_PER_VALUE
        if isinstance(value, str):
            size += len(value)
        elif isinstance(value, dict):
            waiting += [*value, *value.values()]
        elif isinstance(value, list):
            waiting += value
    return size


def root_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError) or is_oauth_error(error.__cause__):
        return error.__cause__ or error
    return error


def explain(error: BaseException) -> str:
    """A fault of a connection, as a sentence."""
    error = root_cause(error)
    if isinstance(error, httpx2.HTTPStatusError):
        error = BadHttpStatus(error.response.status_code)
    if isinstance(error, BadHttpStatus):
        return error.sentence
    if isinstance(error, TimeoutError):
        return phrase("It does not answer.")
    if isinstance(error, SessionNotFoundError):
        return phrase("It has ended the session.")
    if isinstance(error, _NOT_SENT):
        detail = str(error) or phrase("no answer")
        return phrase("Cannot connect to it: {detail}. Check `url`, and that the server runs.", detail=detail)
    if isinstance(error, DoorwardError):
        return error.message
    if len(str(error)) > _LONGEST_CAUSE:  # a cause is redacted for each status, and a cut could halve a secret
        return phrase("It failed with a very long error message.")
    return f"{str(error).rstrip('.') or type(error).__name__}."
