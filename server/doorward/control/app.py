"""Turns `POST /NAME` into a call of the operation of that name."""

import asyncio
import inspect
import json
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import cache
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from doorward.api.messages import PULSE_SECONDS, SESSION_HEADER
from doorward.config.parse import key_name
from doorward.control import bots, clients, decisions, lifecycle, live, permissions, records, upstreams, workbench
from doorward.control.parts import Desk, Parts
from doorward.errors import DoorwardError, InvalidInput, NotFound

log = logging.getLogger(__name__)

_MODULES = bots, clients, decisions, lifecycle, live, permissions, records, upstreams, workbench
_OPERATIONS: dict[str, Callable[..., Any]] = {each.__name__: each for module in _MODULES for each in module.OPERATIONS}


@cache
def _request_model(name: str) -> type[BaseModel]:
    operation = _OPERATIONS[name]
    hints, (_, *parameters) = get_type_hints(operation), inspect.signature(operation).parameters.values()
    fields: dict[str, Any] = {
        each.name: (hints[each.name], ... if each.default is each.empty else each.default) for each in parameters
    }
    return create_model(name, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **fields)


class ControlApp:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            answer = await self._start(request)
            if isinstance(answer, AsyncGenerator):
                return await _stream(answer, await anext(answer, None), receive, send)
            response = Response(json.dumps(await answer))
        except ClientDisconnect:
            return None
        except DoorwardError as error:
            response = _fault(error)
        except Exception:
            log.exception("The operation %s failed unexpectedly", request.url.path)
            response = _fault(DoorwardError("The daemon met an internal error. See `doorward logs`.", code="internal"))
        return await response(scope, receive, send)

    async def _start(self, request: Request) -> Any:
        name = request.scope["path"].removeprefix("/")
        if name not in _OPERATIONS or request.method != "POST":
            raise NotFound(f"The daemon has no operation {name}. If Doorward was upgraded, stop and start it.")
        try:
            arguments = _request_model(name).model_validate_json(await request.body() or b"{}")
        except ValidationError as error:
            faults = (f"{key_name(fault['loc']) or 'request'}: {fault['msg']}" for fault in error.errors()[:5])
            raise InvalidInput("; ".join(faults) + ".") from None
        return _OPERATIONS[name](Desk(self._parts, request.headers.get(SESSION_HEADER)), **dict(arguments))


def _fault(error: DoorwardError) -> Response:
    return Response(json.dumps({"error": error.code, "message": error.message}), status_code=400)


async def _stream(items: AsyncGenerator[object, None], first: object, receive: Receive, send: Send) -> None:
    """One JSON value a line. A fault midway leaves the body unfinished, which the client reports."""

    async def write() -> None:
        item = first
        while item is not None:
            await send({"type": "http.response.body", "body": f"{json.dumps(item)}\n".encode(), "more_body": True})
            item = await anext(items, None)
        await send({"type": "http.response.body"})

    async def pulse() -> None:
        while True:
            await asyncio.sleep(PULSE_SECONDS)
            await send({"type": "http.response.body", "body": b"\n", "more_body": True})

    async with aclosing(items):
        await send({"type": "http.response.start", "status": 200, "headers": []})
        writer, leaving = asyncio.create_task(write()), asyncio.ensure_future(receive())
        pulsing = asyncio.create_task(pulse())
        try:
            await asyncio.wait([writer, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in writer, leaving, pulsing:
                task.cancel()
            await asyncio.wait([writer])
    if not writer.cancelled() and writer.exception():
        log.error("A stream to the operator broke off", exc_info=writer.exception())
