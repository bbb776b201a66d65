"""The system keyring, behind a deadline."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress
from pathlib import Path
from typing import cast

from doorward.errors import KeyringError
from doorward.words import phrase

_TIMEOUT_SECONDS = 10
_SCRIPT = Path(__file__).with_name("keyring_process.py")


class Keyring:
    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir

    def entry(self, name: str) -> str:
        """Two data folders may use the same names."""
        return f"{name} in {self._data_dir}"

    async def works(self) -> bool:
        try:
            await self._ask("probe", self.entry("probe"), "probe")
        except KeyringError:
            return False
        return True

    async def get(self, entry: str) -> str | None:
        return await self._ask("get", entry)

    async def set(self, entry: str, value: str) -> None:
        await self._ask("set", entry, value)

    async def discard(self, entry: str) -> None:
        with suppress(KeyringError):
            await self._ask("delete", entry)

    async def _ask(self, verb: str, entry: str, value: str = "") -> str | None:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                answer = json.loads(await _run_script(json.dumps([verb, entry, value]).encode()))
        except TimeoutError:
            raise KeyringError(
                phrase("The keyring did not answer in {seconds} s; it may be locked.", seconds=_TIMEOUT_SECONDS)
            ) from None
        except (ValueError, OSError):
            raise KeyringError(phrase("The keyring library crashed.")) from None
        if "fault" in answer:
            raise KeyringError(phrase("The keyring cannot be used: {cause}.", cause=answer["fault"]))
        return cast(str | None, answer["value"])


async def _run_script(request: bytes) -> bytes:
    """Not in a worker thread: a frozen keyring would take those that the record needs."""
    process = await asyncio.create_subprocess_exec(sys.executable, "-P", _SCRIPT, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    try:
        return (await process.communicate(request))[0]
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
