"""Knows whether a store's cases may have changed, mostly without making a search wait for the answer."""

import math
import time

from experience_loader.search.jobs import Job
from experience_loader.search.notices import Notices
from experience_loader.stores.catalog import FRESH_SECONDS
from experience_loader.stores.folder import FolderStore
from experience_loader.stores.protocol import Store

MANY_FILES = 2_000  # Listing these again and again would take too much of a core.
POLL_SECONDS = 60.0  # After the last search. An idle process does nothing.
PAUSE_SECONDS = 0.35
RECHECK_SECONDS = 30.0


class Watch:
    """A server is asked when a search needs it. A small folder is polled, and a large one sends notices.

    The background only reads; it is a search that acts on a change.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._folder = store.root / "cases" if isinstance(store, FolderStore) else None
        self._stamps: dict[str, str] = {}
        self._current_at = self._listed_at = self._asked_at = -math.inf
        self._background: Job[None] | None = None
        self._notices: Notices | None = None

    def stamps(self, *, fresh: bool) -> dict[str, str]:
        """The listing of cases as it was a moment ago: the same object until it changes."""
        self._asked_at = now = time.monotonic()
        if not fresh and now - self._current_at <= FRESH_SECONDS:
            return self._stamps
        if self._notices is None or self._notices.have_come():
            self._list()
        self._current_at = time.monotonic()
        if self._background is None or self._background.is_done_within(0):
            if self._folder and len(self._stamps) < MANY_FILES:
                self._background = Job(self._poll)
            elif self._notices and now - self._listed_at > RECHECK_SECONDS:
                self._background = Job(self._recheck)
        return self._stamps

    def _list(self) -> None:
        self._notices = None
        # Notices are asked for first, so that no change falls between them and the listing.
        notices = Notices.about(self._folder, if_more_than=MANY_FILES) if self._folder else None
        if (stamps := self._store.listing("cases")) != self._stamps:
            self._stamps = stamps
        self._notices, self._listed_at = notices, time.monotonic()

    def _poll(self) -> None:
        while time.monotonic() - self._asked_at < POLL_SECONDS and len(self._stamps) < MANY_FILES:
            time.sleep(PAUSE_SECONDS)
            started = time.monotonic()
            if self._store.listing("cases") != self._stamps:
                return
            self._current_at = max(self._current_at, started)

    def _recheck(self) -> None:
        """A network drive sends no notice of what another machine changed."""
        self._listed_at = time.monotonic()
        is_same = False
        try:
            is_same = self._store.listing("cases") == self._stamps
        finally:
            if not is_same:
                self._notices = None
