"""Knows whether a store's cases may have changed, mostly without making a search wait for the answer."""

import math
import time

from experience_loader.search.jobs import Job
from experience_loader.stores.catalog import FRESH_SECONDS
from experience_loader.stores.folder import FolderStore
from experience_loader.stores.protocol import Store

WATCH_SECONDS = 60.0  # After the last search. An idle process does nothing.
PAUSE_SECONDS = 0.35
SLOWEST_LOOK_SECONDS = 0.1  # Repeating a slower look would take too much of a core.


class Watch:
    """Repeats the listing in the background until it differs. It only reads; a search acts on the change."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._stamps: dict[str, str] = {}
        self._looked_at = self._asked_at = -math.inf
        self._watching: Job[None] | None = None

    def stamps(self, *, fresh: bool) -> dict[str, str]:
        """The listing of cases as it was a moment ago: the same object until it changes."""
        self._asked_at = time.monotonic()
        if fresh or self._asked_at - self._looked_at > FRESH_SECONDS:
            if (stamps := self._store.listing("cases")) != self._stamps:
                self._stamps = stamps
            self._looked_at = time.monotonic()
            # Only a folder is watched: a server should not be polled for nothing.
            cheap = (
                isinstance(self._store, FolderStore)
                and self._looked_at - self._asked_at < SLOWEST_LOOK_SECONDS
            )
            if cheap and (self._watching is None or self._watching.is_done_within(0)):
                self._watching = Job(self._watch)
        return self._stamps

    def _watch(self) -> None:
        while time.monotonic() - self._asked_at < WATCH_SECONDS:
            time.sleep(PAUSE_SECONDS)
            started = time.monotonic()
            if self._store.listing("cases") != self._stamps:
                return
            self._looked_at = max(self._looked_at, started)
