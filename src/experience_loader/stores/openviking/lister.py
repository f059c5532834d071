"""Lists the server's folders in full, and as cheaply as it can be done."""

import time
from collections.abc import Iterator
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx2

from experience_loader.errors import ExperienceError
from experience_loader.stores.layout import is_hidden, stays_inside
from experience_loader.stores.openviking.connection import Connection, Refusal, fields_of

PAGE = 5_000
MANY = 100  # From here on, a listing costs the server much more than asking whether it has changed.
RELIST_SECONDS = 300  # Only a full listing shows a file that was replaced with an older one on its disk.
_TICK_SECONDS = 2  # Times are cut to whole seconds, those of files as well as the server's own.
_TRIES = 5


class Entry(NamedTuple):
    name: str
    is_folder: bool
    size: int
    modified: float
    is_settled: bool
    """Any later edit will show in `modified`."""


class _Listing(NamedTuple):
    entries: list[Entry]
    made_at: float


class Lister:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._long_listings: dict[str, _Listing] = {}

    def files(self, uri: str, prefix: str = "") -> Iterator[tuple[str, Entry]]:
        """Each visible file below a folder, with its path. The server's own recursion stops at depth 3."""
        for entry in self._entries(uri):
            if is_hidden(entry.name) or not stays_inside(entry.name):
                continue
            if entry.is_folder:
                yield from self.files(f"{uri}/{entry.name}", f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, entry

    def _entries(self, uri: str) -> list[Entry]:
        try:
            known = self._long_listings.pop(uri, None)
            if known and time.monotonic() - known.made_at < RELIST_SECONDS and self._is_current(uri, known):
                self._long_listings[uri] = known
                return known.entries
            return self._list(uri)
        except Refusal as refusal:
            if refusal.code != "NOT_FOUND":
                raise
            return []  # A folder is made by its first write.

    def _is_current(self, uri: str, known: _Listing) -> bool:
        """One short reply shows that there are as many entries as before, and that no file is newer."""
        last, _ = self._page(uri, sort_by="mtime", offset=len(known.entries) - 1, limit=2)
        newest = max((entry.modified for entry in known.entries if not entry.is_folder), default=None)
        return [entry.modified for entry in last] == [newest]

    def _list(self, uri: str) -> list[Entry]:
        for _ in range(_TRIES):
            entries, has_more = self._page(uri, sort_by="name", limit=PAGE)
            if has_more is None:
                return self._without_offsets(uri, entries)
            while has_more:
                # Pages overlap by one entry. If that differs, the folder has shifted and one could be missed.
                page, has_more = self._page(uri, sort_by="name", offset=len(entries) - 1, limit=PAGE)
                if len(page) < 2 or page[0].name != entries[-1].name:
                    break
                entries += page[1:]
            else:
                if len(entries) > MANY and all(entry.is_settled for entry in entries):
                    self._long_listings[uri] = _Listing(entries, time.monotonic())
                return entries
        raise ExperienceError(self._connection.say(f"kept changing {uri} while it was listed. Try again."))

    def _without_offsets(self, uri: str, entries: list[Entry]) -> list[Entry]:
        """Release 0.4 ignores an offset, so it is asked for more until there is room to spare."""
        limit = PAGE
        while len(entries) >= limit:
            limit *= 4
            entries, _ = self._page(uri, limit=limit)
        return entries

    def _page(self, uri: str, **which: object) -> tuple[list[Entry], bool | None]:
        response = self._connection.get("fs/ls", uri=uri, output="original", show_all_hidden=True, **which)
        fields, now = fields_of(response), _server_time(response)
        try:
            return [_entry(listed, now) for listed in fields["result"]], fields.get("has_more")
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._connection.not_understood() from None


def _entry(listed: dict[str, Any], now: float) -> Entry:
    try:
        modified = datetime.fromisoformat(listed["modTime"]).timestamp()
    except (KeyError, TypeError, ValueError):
        modified = now
    name, size = listed["uri"].rstrip("/").rpartition("/")[2], int(listed.get("size") or 0)
    return Entry(name, bool(listed["isDir"]), size, modified, now - modified >= _TICK_SECONDS)


def _server_time(response: httpx2.Response) -> float:
    try:
        return parsedate_to_datetime(response.headers["Date"]).timestamp()
    except (KeyError, ValueError):
        return time.time()
