"""Upstreams' resources and prompts. Each request is a redacted and recorded read through the gate."""

import asyncio
import json
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import mcp_types as types
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from doorward.api.messages import JsonObject
from doorward.endpoint.jsonrpc import Rejection, busy
from doorward.endpoint.service import HandlerContext, McpService, exchange_of
from doorward.gate.caller import Caller, LiveRequest, Reply
from doorward.mcp_compat.wire import COMPLETION, LISTS
from doorward.sources.upstream import UpstreamSource

_COMPLETE = {"resultType": "complete"}
_UNCACHED = {**_COMPLETE, "ttlMs": 0, "cacheScope": "private"}
_RESOURCE_NOT_FOUND = -32002  # the handshake era's code for it
_SHARED_LIST_SECONDS = 5
_MOST_REMEMBERED = 100_000


class RelayHandlers:
    def __init__(self, service: McpService) -> None:
        self._gate = service.gate
        # The hash of each URI that an upstream has listed, and of each template's scheme.
        self._listed: WeakKeyDictionary[UpstreamSource, set[int]] = WeakKeyDictionary()
        add = service.server.add_request_handler
        for method in LISTS:
            add(method, types.PaginatedRequestParams, partial(self._list, method))
        add("resources/read", types.ReadResourceRequestParams, self._read)
        add("prompts/get", types.GetPromptRequestParams, self._get_prompt)
        add(COMPLETION, types.CompleteRequestParams, self._complete)
        for kind in "resources", "prompts":
            service.notices.lists[kind] = partial(self._revisions, kind)

    async def _list(self, method: str, context: HandlerContext, params: types.PaginatedRequestParams) -> JsonObject:
        """A page of each upstream. One that is down or slow is left out, unless none answers."""
        sources, key = self._sources(exchange_of(context).caller, method), LISTS[method]
        cursors = _cursors(params.cursor) if params.cursor else {}
        sources = [source for source in sources if not cursors or source.name in cursors]

        async def page_of(source: UpstreamSource) -> Reply:
            arguments = {"cursor": cursors[source.name]} if cursors else {}
            try:
                async with asyncio.timeout(_SHARED_LIST_SECONDS if len(sources) > 1 else None):
                    return await self._call(context, source, method, arguments)
            except TimeoutError:
                return Reply({"message": f"The upstream {source.name} does not answer."}, is_error=True)

        replies = await asyncio.gather(*map(page_of, sources))
        if replies and all(reply.is_error for reply in replies):
            raise _rejection(replies[0], context)
        items, following = [], {}
        for source, reply in zip(sources, replies, strict=True):
            if not reply.is_error:
                items += [self._published(source, item, key) for item in reply.body[key]]
                cursor = reply.body.get("nextCursor")
                if isinstance(cursor, str):
                    following[source.name] = cursor
        result = {**_UNCACHED, key: items}
        if following:
            result["nextCursor"] = json.dumps(following)
        return result

    async def _read(self, context: HandlerContext, params: types.ReadResourceRequestParams) -> JsonObject:
        owners = self._owners(self._sources(exchange_of(context).caller, "resources/read"), params.uri)
        tries = [(source, {"uri": params.uri}) for source in owners]
        return {**await self._first_answer(context, "resources/read", tries, {"uri": params.uri}), **_UNCACHED}

    async def _get_prompt(self, context: HandlerContext, params: types.GetPromptRequestParams) -> JsonObject:
        arguments = {"arguments": params.arguments} if params.arguments else {}
        tries = [(source, {"name": name, **arguments}) for source, name in self._prompts(context, params.name)]
        return {**await self._first_answer(context, "prompts/get", tries, {"name": params.name}), **_COMPLETE}

    async def _complete(self, context: HandlerContext, params: types.CompleteRequestParams) -> JsonObject:
        asked = params.model_dump(by_alias=True, exclude_none=True, include={"ref", "argument", "context"})
        if isinstance(params.ref, types.PromptReference):
            prompts = self._prompts(context, params.ref.name)
            tries = [(source, {**asked, "ref": {"type": params.ref.type, "name": name}}) for source, name in prompts]
        else:
            sources = self._sources(exchange_of(context).caller, "resources/read")
            tries = [(source, asked) for source in self._owners(sources, params.ref.uri)]
        return {**await self._first_answer(context, COMPLETION, tries, asked["ref"]), **_COMPLETE}

    async def _first_answer(
        self, context: HandlerContext, method: str, tries: list[tuple[UpstreamSource, JsonObject]], wanted: JsonObject
    ) -> JsonObject:
        failures = []
        for source, arguments in tries:
            reply = await self._call(context, source, method, arguments)
            if not reply.is_error:
                return reply.body
            failures.append(reply)
            if not str(reply.body.get("error")).startswith("upstream_"):  # the gate's own word is final
                raise _rejection(reply, context)
        missing = {"message": "No upstream of this client has that.", "upstreamCode": _RESOURCE_NOT_FOUND}
        raise _rejection(failures[0] if failures else Reply({**missing, "upstreamData": wanted}), context, method)

    async def _call(self, context: HandlerContext, source: UpstreamSource, method: str, arguments: JsonObject) -> Reply:
        exchange = exchange_of(context)
        live_request = exchange.live_request
        if method in LISTS:  # several upstreams answer it, and their progress cannot be merged
            live_request = LiveRequest(live_request.lost)
        caller = exchange.caller._replace(only_source=source.name)
        return await self._gate.call(caller, method, arguments, live_request)

    def _sources(self, caller: Caller, method: str) -> list[UpstreamSource]:
        self._gate.policy.scope(caller.name)
        offers = self._gate.catalog.usable(caller, method)
        return [offer.source for offer in offers if isinstance(offer.source, UpstreamSource)]

    def _revisions(self, kind: str, caller: Caller) -> list[tuple[str, int]]:
        return [(source.prefix, source.list_changes[kind]) for source in self._sources(caller, f"{kind}/list")]

    def _prompts(self, context: HandlerContext, name: str) -> list[tuple[UpstreamSource, str]]:
        """Who may have a prompt, each with its own name for it."""
        sources = self._sources(exchange_of(context).caller, "prompts/get")
        sources.sort(key=lambda source: -len(source.prefix))
        return [(source, name.removeprefix(source.prefix)) for source in sources if name.startswith(source.prefix)]

    def _published(self, source: UpstreamSource, item: JsonObject, key: str) -> JsonObject:
        if key == "prompts":
            return {**item, "name": f"{source.prefix}{item.get('name')}"}
        address = str(item.get("uri") or item.get("uriTemplate"))
        listed = self._listed.setdefault(source, set())
        if len(listed) >= _MOST_REMEMBERED:
            listed.clear()
        listed.add(hash(address if key == "resources" else _scheme(address)))
        return item

    def _owners(self, sources: list[UpstreamSource], uri: str) -> list[UpstreamSource]:
        """The first that listed the URI, else those with a template of its scheme, else all."""
        listers = [source for source in sources if hash(uri) in self._listed.get(source, ())]
        templated = [source for source in sources if hash(_scheme(uri)) in self._listed.get(source, ())]
        return listers[:1] or templated or sources


def _scheme(uri: str) -> str:
    return uri.partition(":")[0]


def _cursors(cursor: str) -> dict[str, Any]:
    try:
        cursors = json.loads(cursor)
    except (ValueError, RecursionError):
        cursors = None
    if not isinstance(cursors, dict) or not cursors:
        raise Rejection(200, "That is not a cursor from this list. List again from the start.", types.INVALID_PARAMS)
    return cursors


def _rejection(reply: Reply, context: HandlerContext, method: str = "") -> Rejection:
    details = {key: value for key, value in reply.body.items() if key != "message"}
    message, code = reply.body["message"], details.get("upstreamCode")
    if details.get("error") == "busy":
        return busy(message)
    if code in (_RESOURCE_NOT_FOUND, types.INVALID_PARAMS):
        has_own_code = method == "resources/read" and context.protocol_version not in MODERN_PROTOCOL_VERSIONS
        return Rejection(200, message, code if has_own_code else types.INVALID_PARAMS, details.get("upstreamData"))
    is_ours = not str(details.get("error", "upstream_")).startswith("upstream_")
    return Rejection(200, message, 403 if is_ours else types.INTERNAL_ERROR, details)
