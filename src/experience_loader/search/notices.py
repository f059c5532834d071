"""The operating system's notices of changes in a folder."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path


class Notices:
    def __init__(self, changes: Iterator[object]) -> None:
        self._changes = changes
        self._process = os.getpid()

    @classmethod
    def about(cls, folder: Path, *, if_more_than: int) -> "Notices | None":
        """None for a folder with few files, since a user may have only so many watches, or if none is left."""
        if next(islice(_entries(str(folder)), if_more_than, None), None) is None:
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
            next(changes)
        except (OSError, RuntimeError, ValueError):
            return None
        return cls(changes)

    def have_come(self) -> bool:
        """Whether anything may have changed since the last call."""
        try:
            return os.getpid() != self._process or bool(next(self._changes, True))  # A fork gets none.
        except (OSError, RuntimeError):
            return True


def _entries(folder: str) -> Iterator[str]:
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                yield from _entries(entry.path) if entry.is_dir(follow_symlinks=False) else [entry.name]
    except OSError:
        return  # The listing that follows names the cause.
