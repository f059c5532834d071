"""The operating system's notices of changes in a folder."""

import os
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

_FLOOD = 1_000


class Notices:
    def __init__(self, folder: Path, changes: Iterator[Collection[tuple[object, str]]]) -> None:
        self._folder, self._changes = folder, changes
        self._watched = folder.stat()
        self._process = os.getpid()

    @classmethod
    def about(cls, folder: Path, *, if_at_least: int) -> "Notices | None":
        """None for a folder with few files, since a user may have only so many watches, or if none is left."""
        if next(islice(_entries(str(folder)), if_at_least - 1, None), None) is None:
            return None
        from watchfiles import watch

        # Notices gather in the library's own thread, and each `next` takes them within a millisecond.
        changes = watch(
            folder,
            watch_filter=None,
            debounce=0,
            step=1,
            rust_timeout=1,
            yield_on_timeout=True,
            force_polling=False,
        )
        try:
            notices = cls(folder, changes)
            next(changes)  # Starts the watch.
        except (OSError, RuntimeError, ValueError):
            return None
        return notices

    def changed_paths(self) -> list[str] | None:
        """What has changed since the last call. None if that is not known."""
        try:
            # A fork gets no notices, and none comes when a folder above this one is swapped for another.
            if os.getpid() == self._process and os.path.samestat(self._folder.stat(), self._watched):
                changes = next(self._changes)
                # The system drops notices when they come faster than they are taken.
                return [path for _, path in changes] if len(changes) < _FLOOD else None
        except (OSError, RuntimeError, StopIteration):
            pass
        return None


def _entries(folder: str) -> Iterator[str]:
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                yield from _entries(entry.path) if entry.is_dir(follow_symlinks=False) else [entry.name]
    except OSError:
        return  # The listing that follows names the cause.
