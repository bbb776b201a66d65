"""The console's connection to the daemon, and its copy of what the daemon last said."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from doorward.api.client import OperatorApi, Stream
from doorward.api.messages import Absence, Alert, Card, Permissions, Status, Topic
from doorward.errors import DoorwardError
from doorward.paths import Paths

T = TypeVar("T")

RETRY_SECONDS = 1.0
UNSAVED = "unsaved"  # the code of a tightening that is in force, though config.toml could not be written


async def in_thread(work: Callable[[], T]) -> T:
    """Runs `work` in a daemon thread. With asyncio's own threads, quitting would wait for a slow request."""
    result: Future[T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)


async def follow(stream: Stream[T], take: Callable[[T], None]) -> None:
    """Reads on only when an item has been taken, so news waits in the daemon, which coalesces it."""
    items = iter(stream)
    try:
        while True:
            item = await in_thread(lambda: next(items, None))
            if item is None:
                return
            take(item)
    finally:
        stream.close()


class DaemonLink:
    """Views read these attributes as they draw, and make their requests through `api`."""

    def __init__(self, paths: Paths) -> None:
        self.api = OperatorApi(paths)
        self.status: Status | None = None  # None while there is no daemon
        self.is_lost = False  # an attempt to attach has failed, or the stream has ended
        self.cards: list[Card] = []
        self.permissions: Permissions = {"clients": [], "grants": [], "rules": [], "limits": []}
        self.while_away: Absence | None = None  # what happened since a console was last attached
        self.alert: Alert | None = None
        self._watch: Stream[tuple[Topic, Any]] | None = None  # None once it has been closed in order to be opened again

    @property
    def undecided_cards(self) -> list[Card]:
        return [card for card in self.cards if not card["approved_by"]]

    @property
    def source_names(self) -> list[str]:
        return [source["name"] for source in self.status["sources"]] if self.status else []

    @property
    def client_names(self) -> list[str]:
        return [client["name"] for client in self.permissions["clients"]]

    async def stay_attached(self, tell: Callable[[Topic], None]) -> None:
        """Runs as long as the console does, and attaches again whenever the daemon is back."""

        def take(item: tuple[Topic, Any]) -> None:
            self._store(*item)
            tell(item[0])

        while True:
            with suppress(DoorwardError):
                await in_thread(self._attach)
                self._watch = None
                while self._watch is None:
                    self._watch = self.api.watch(console=True)
                    await follow(self._watch, take)
            if not self.is_lost:
                self.is_lost = True
                self.status = None
                self.cards = []
                tell("status")
                tell("pending")
            await asyncio.sleep(RETRY_SECONDS)

    def watch_afresh(self) -> None:
        """Has the daemon send its whole state again."""
        watch, self._watch = self._watch, None
        if watch is not None:
            watch.close()

    def _attach(self) -> None:
        # A damaged record cannot say what happened, and the console is needed most then.
        with suppress(DoorwardError):
            self.while_away = self.api.attach()
            self.while_away["calls"].pop("pending", None)  # those have cards, and the count would soon be wrong

    def _store(self, topic: Topic, news: Any) -> None:
        if topic == "status":
            self.is_lost = False
            self.status = news
        elif topic == "permissions":
            self.permissions = news
        elif topic == "alert":
            self.alert = news
        elif topic == "pending":
            # Only the cards that changed are sent, and many large ones may come over several messages.
            known = {card["id"]: card for card in [*self.cards, *news["cards"]]}
            self.cards = [known[id] for id in news["order"] if id in known]
