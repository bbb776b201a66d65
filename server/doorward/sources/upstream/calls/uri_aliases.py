"""Lets a client read a resource whose URI it has seen only masked."""

import hmac
import secrets
import threading
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from doorward.api.messages import JsonObject
from doorward.redaction import Cleaned

_MOST_CHARACTERS = 8 << 20
_TAG_LENGTH = 12


class UriAliases:
    """Only whole URIs are mapped: a client that could add to one could send its masked part to another host."""

    def __init__(self) -> None:
        self._key = secrets.token_bytes(32)  # without a key, a tag would confirm a guess at what was masked
        self._real: OrderedDict[str, str] = OrderedDict()  # the least recently shown first
        self._size = 0
        self._lock = threading.Lock()  # a large result is cleaned in a thread

    def real(self, uri: str) -> str:
        return self._real.get(uri, uri)

    def tag_masked_uris(self, result: JsonObject, cleaned: Cleaned) -> None:
        """Makes each masked URI in `cleaned` unique, in place."""
        # A cut shortens a list of resources from its end, but may take any block out of the others.
        keys = ("resources",) if cleaned.cut else ("resources", "contents", "content", "messages")
        for key in keys:
            for sent, shown in zip(_uri_holders(result.get(key)), _uri_holders(cleaned.value.get(key)), strict=False):
                if sent["uri"] != shown["uri"]:
                    shown["uri"] = self._remember(sent["uri"], shown["uri"])

    def _remember(self, real: str, masked: str) -> str:
        tag = hmac.digest(self._key, real.encode(errors="surrogatepass"), "sha256").hex()[:_TAG_LENGTH]
        separator = "-" if "#" in masked else "#"  # a URI has only one fragment
        alias = masked + separator + tag
        with self._lock:
            if self._real.pop(alias, None) is None:
                self._size += len(alias) + len(real)
            self._real[alias] = real
            while self._size > _MOST_CHARACTERS:
                self._size -= sum(map(len, self._real.popitem(last=False)))
        return alias


def _uri_holders(items: Any) -> Iterator[JsonObject]:
    """A prompt message wraps a block, and a block may wrap a resource."""
    for item in items if isinstance(items, list) else ():
        for wrapper in "content", "resource":
            if isinstance(item, dict) and isinstance(item.get(wrapper), dict):
                item = item[wrapper]
        if isinstance(item, dict) and isinstance(item.get("uri"), str):
            yield item
