"""Writing files so that being killed leaves each of them whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from experience_loader.errors import ExperienceError

_WAIT_SECONDS = 120
# One name will do, since there is one writer at a time; so a killed writer's leftover goes with the next write.
_UNFINISHED = ".unfinished"


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system frees the lock of a process that dies."""
    lock = FileLock(path, timeout=_WAIT_SECONDS)
    try:
        path.parent.mkdir(exist_ok=True)
        lock.acquire()
    except Timeout:
        raise ExperienceError(
            f"Another process has held {path} for too long. Try again when it ends."
        ) from None
    except OSError as error:
        raise ExperienceError(f"{path.parent} cannot be written to: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def put(path: Path, data: bytes | None) -> None:
    """Replace a file in one step, or delete it."""
    unfinished = path.with_name(_UNFINISHED)
    try:
        if data is None:
            path.unlink(missing_ok=True)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.unlink(missing_ok=True)
        with unfinished.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, unfinished)
        unfinished.replace(path)
    except OSError as error:
        with suppress(OSError):
            unfinished.unlink()
        raise ExperienceError(f"{path} cannot be written: {error.strerror}.") from None
