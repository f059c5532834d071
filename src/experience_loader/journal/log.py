"""One task's list of events."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from experience_loader.events import Event


class Log(Protocol):
    def exclusive(self) -> AbstractContextManager[object]:
        """Keeps other writers out. What is appended meanwhile is kept whole or not at all."""

    def read(self, start: int) -> list[Event]:
        """The events from position `start` on."""

    def append(self, event: Event) -> None: ...


class MemoryLog:
    def __init__(self) -> None:
        self._events: list[Event] = []

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        length = len(self._events)
        try:
            yield
        except BaseException:
            del self._events[length:]
            raise

    def read(self, start: int) -> list[Event]:
        return self._events[start:]

    def append(self, event: Event) -> None:
        self._events.append(event)
