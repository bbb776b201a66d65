"""The workbench's drafts and favourites, kept per author."""

import secrets
import time
from pathlib import Path

from pydantic_core import to_json

from doorward.api.messages import SavedRequest
from doorward.errors import InvalidArguments, NotFound, Refusal
from doorward.gate.call import CheckedCall
from doorward.stored import StoredFile
from doorward.words import phrase

_MOST_PER_AUTHOR = 100
_LARGEST_BYTES = 64 * 1024


class SavedRequests:
    def __init__(self, path: Path) -> None:
        self._file = StoredFile(path, list[SavedRequest])

    def requests(self) -> list[SavedRequest]:
        """Favourites first, then the newest."""
        return sorted(self._file.read() or [], key=lambda saved: (not saved["favourite"], -saved["saved_at"]))

    def save(self, checked: CheckedCall, name: str, *, favourite: bool) -> SavedRequest:
        """Replaces the author's request of the same name."""
        check_size(checked)
        others = [saved for saved in self.requests() if (saved["author"], saved["name"]) != (checked.client, name)]
        if sum(saved["author"] == checked.client for saved in others) >= _MOST_PER_AUTHOR:
            raise Refusal(f"An author keeps at most {_MOST_PER_AUTHOR} requests. Reuse a name, or have some deleted.")
        request: SavedRequest = {
            "id": secrets.token_hex(4),
            "author": checked.client,
            "name": name,
            "favourite": favourite,
            "source": checked.source.name,
            "tool": checked.tool.name,
            "arguments": {
                key: value for key, value in checked.call.arguments.items() if key != checked.source.selector
            },
            "saved_at": time.time(),
        }
        self._file.write([*others, request])
        return request

    def delete(self, id: str) -> None:
        requests = self.requests()
        kept = [saved for saved in requests if saved["id"] != id]
        if len(kept) == len(requests):
            raise NotFound(phrase("That saved request is gone already."))
        self._file.write(kept)


def check_size(checked: CheckedCall) -> None:
    if len(to_json(checked.call.arguments)) > _LARGEST_BYTES:
        raise InvalidArguments(f"A saved request holds at most {_LARGEST_BYTES // 1024} KiB of arguments.")
