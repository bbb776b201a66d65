"""Decodes clients' messages so that large ones, from however many connections, never hold the event loop for long."""

import asyncio
import gc
from collections import defaultdict

from doorward.endpoint.jsonrpc import RpcMessage, decode
from doorward.gate.caller import Caller
from doorward.turns import Turns

_SMALL_MESSAGE_BYTES = 2048  # every connection can send one at once, and together they still take little time


def _decode_large(data: bytes | bytearray) -> RpcMessage:
    # Each list that is parsed counts towards a full collection, which takes 0.1 s in a daemon with thousands of tools.
    gc.disable()
    try:
        return decode(data)
    finally:
        gc.enable()


class MessageReader:
    def __init__(self) -> None:
        self.turns = Turns()
        self._queues: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def queue_of(self, caller: Caller) -> asyncio.Lock:
        """Hold it while taking turns. A client then waits for one piece of each other client's work, not for all."""
        return self._queues[caller.name]

    async def read(self, caller: Caller, data: bytes | bytearray) -> RpcMessage:
        """Raises `Rejection`."""
        if len(data) > _SMALL_MESSAGE_BYTES:
            async with self.queue_of(caller):
                await self.turns.take()
                message = _decode_large(data)
                await self.turns.take()  # for what the caller does next: validating it, and the gate's first checks
            return message
        message = decode(data)
        if message.method == "notifications/cancelled":
            # The request that it names may still wait for its turn, and a cancel that came first would be lost.
            async with self.queue_of(caller):
                pass
        return message
