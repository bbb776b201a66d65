"""Tells listeners that something changed, without ever waiting for one."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Signal(Generic[T]):
    """Used on the event loop only. A listener must be quick and must not raise."""

    def __init__(self) -> None:
        self._listeners: tuple[Callable[[T], None], ...] = ()

    def listen(self, listener: Callable[[T], None]) -> Callable[[], None]:
        """Returns the function that stops it."""
        self._listeners += (listener,)

        def stop() -> None:
            self._listeners = tuple(other for other in self._listeners if other is not listener)

        return stop

    def emit(self, news: T) -> None:
        for listener in self._listeners:
            listener(news)
