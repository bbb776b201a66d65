"""The last list of tools that a client was given, kept for a bridge that starts with no daemon.

Codex and Cline ask for the list once and ignore later announcements, so an empty one would be all that they ever have.
The list permits nothing: the daemon checks each call.
"""

import json
from contextlib import suppress
from urllib.parse import quote

from doorward.bridge.connection import BridgeLogin
from doorward.bridge.stand_in import Message
from doorward.errors import StorageError
from doorward.paths import Paths, write_private


class LastTools:
    def __init__(self, paths: Paths, login: BridgeLogin) -> None:
        name = login.client
        if login.account is not None:
            name += f"@{login.account}"
        self._file = paths.tool_lists / f"{quote(name, safe='')}.json"

    def read(self) -> list[Message]:
        try:
            tools: list[Message] = json.loads(self._file.read_bytes())
        except (OSError, ValueError):
            return []
        return tools

    def keep(self, tools: list[Message]) -> None:
        if tools != self.read():
            with suppress(StorageError):  # a full disk must not keep the client from its list
                write_private(self._file, json.dumps(tools))
