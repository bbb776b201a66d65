"""Friend and join requests that nobody has answered yet. A bot reports each only once, so they are kept on disk."""

import asyncio
import logging
import time
from bisect import insort
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from doorward.errors import StorageError
from doorward.expiring import ExpiringDict
from doorward.signals import Signal
from doorward.sources.bots.messages import Chat
from doorward.stored import StoredFile

log = logging.getLogger(__name__)

MOST_REQUESTS = 2000
_KEPT_SECONDS = 30 * 86400
_REPEAT_SECONDS = 600
_SAVE_GAP_SECONDS = 0.2
_LIST_LAG_SECONDS = 60
_CLOSED_SECONDS = 86400


@dataclass(frozen=True)
class OpenRequest:
    account: str
    flag: str
    user_id: str
    group_id: str  # empty for a friend request
    is_invitation: bool  # the user invites the bot, instead of asking to join
    comment: str  # redacted
    time: float
    inviter_id: str = ""  # a member who invites someone whom the bot does not name; `user_id` is then empty

    @property
    def chat(self) -> Chat:
        return Chat("group", self.group_id) if self.group_id else Chat("private", self.user_id)

    @property
    def subject(self) -> tuple[object, ...]:
        """Who asks for what. It is the same when someone asks again."""
        return self.account, self.user_id, self.group_id, self.is_invitation, self.inviter_id


class ListedRequest(NamedTuple):
    """An open request in the bot's own list."""

    flag: str
    user_id: str
    nickname: str
    group_id: str
    group_name: str
    is_invitation: bool
    comment: str
    time: float  # 0 if it is not known


class RequestReport(NamedTuple):
    states: dict[str, bool]  # whether a request is open, by `Dialect.request_key`; one that is missing may be either
    unanswered: list[ListedRequest]


class OpenRequestStore:
    def __init__(self, path: Path) -> None:
        self.problem: str | None = None
        self.added: Signal[OpenRequest] = Signal()
        self.just_answered: ExpiringDict[bool] = ExpiringDict(_LIST_LAG_SECONDS)  # by `Dialect.request_key`
        self._closed: ExpiringDict[OpenRequest] = ExpiringDict(_CLOSED_SECONDS, MOST_REQUESTS)
        self._file = StoredFile(path, list[OpenRequest])
        self._open: list[OpenRequest] = []
        self._saving: asyncio.Task[None] | None = None
        self._is_changed = self._is_loaded = False

    def load(self) -> None:
        """A damaged file is left alone, and new requests stay in memory until it can be read."""
        if self._is_loaded:
            return
        try:
            self._open = (self._file.read() or []) + self._open
        except StorageError as error:
            self.problem = error.message
            return
        self._is_loaded = True
        if self.problem:
            # Requests may have come while the file could not be read.
            self.problem = None
            self._save_soon()

    def of(self, account: str) -> list[OpenRequest]:
        """Oldest first. Flags belong to one account; before the bot has said which it is, all are given."""
        oldest = time.time() - _KEPT_SECONDS
        return [each for each in self._open if each.time > oldest and account in ("", each.account)]

    def with_flag(self, account: str, flag: str, *, to_group: bool) -> OpenRequest | None:
        """Some bots use a request's time as its flag, so two may share one. Then neither can be named."""
        found = [each for each in self.of(account) if each.flag == flag and bool(each.group_id) == to_group]
        return found[0] if len(found) == 1 else None

    def closed_with_flag(self, account: str, flag: str, *, to_group: bool) -> OpenRequest | None:
        """So that a call which still waits can say whom it concerned."""
        return self._closed.get((account, flag, to_group))

    def earlier_ones(self, request: OpenRequest) -> list[OpenRequest]:
        return [each for each in self._open if each.user_id == request.user_id and each.subject == request.subject]

    def add(self, request: OpenRequest) -> None:
        """Unless it was just reported. Asking again replaces the earlier request, and may reuse its flag."""
        earlier = self.earlier_ones(request)
        recent = (each for each in earlier if request.time - each.time < _REPEAT_SECONDS)
        if any(replace(each, time=request.time) == request for each in recent):
            return
        if request.time < time.time() - _KEPT_SECONDS:
            return
        for each in earlier:
            self._open.remove(each)
        insort(self._open, request, key=lambda each: each.time)
        del self._open[:-MOST_REQUESTS]
        self._save_soon()
        self.added.emit(request)

    def correct(self, wrong: OpenRequest, right: OpenRequest) -> None:
        self._open = [right if each == wrong else each for each in self._open]
        self._save_soon()

    def close(self, is_answered: Callable[[OpenRequest], bool]) -> None:
        answered = {each for each in self._open if is_answered(each)}
        if not answered:
            return
        for each in answered:
            self._closed.put((each.account, each.flag, bool(each.group_id)), each)
        self._open = [each for each in self._open if each not in answered]
        self._save_soon()

    async def flush(self) -> None:
        if self._saving is not None:
            await self._saving

    def _save_soon(self) -> None:
        self._is_changed = True
        if self._is_loaded and (self._saving is None or self._saving.done()):
            self._saving = asyncio.create_task(self._save())

    async def _save(self) -> None:
        while self._is_changed:
            self._is_changed = False
            try:
                await asyncio.to_thread(self._file.write, self.of(""))
            except StorageError as error:
                log.error("Open requests are kept in memory only: %s", error)
                return
            await asyncio.sleep(_SAVE_GAP_SECONDS)
