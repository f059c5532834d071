"""Writing files so that being killed leaves each of them whole."""

import errno
import os
import shutil
import stat
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from experience_loader.errors import ExperienceError, Unavailable
from experience_loader.format.filenames import is_safe_name
from experience_loader.stores.protocol import Unwritable

_IS_WINDOWS = os.name == "nt"
_LOCK_SECONDS = 120
_PAUSES_FOR_READERS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2)
_FAULTS_OF_THE_NAME = (
    errno.ENAMETOOLONG,
    errno.EINVAL,
    errno.EILSEQ,
    errno.EISDIR,
    errno.ENOTDIR,
    errno.EEXIST,
)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system frees the lock of a process that dies."""
    lock = FileLock(path, timeout=_LOCK_SECONDS)
    try:
        path.parent.mkdir(exist_ok=True)
        lock.acquire()
    except Timeout:
        raise Unavailable(f"Another process has held {path} for too long. Try again when it ends.") from None
    except OSError as error:
        raise Unwritable(f"{path.parent} cannot be written to: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def put(path: Path, data: bytes | None, *, aside: str = ".unfinished") -> None:
    """Replace a file in one step, or delete it.

    It is first written under the name `aside`. Under a lock one name will do for all files, and a killed
    writer's leftover then goes with the next write.
    """
    # Windows would take `a:b` for a hidden stream of `a`, and `nul` for a device, with no error.
    if _IS_WINDOWS and not is_safe_name(unicodedata.normalize("NFC", path.name.lstrip("."))):
        raise ExperienceError(f"Windows cannot hold a file named {path.name!r}. Rename it.")
    try:
        if data is None:
            _once_readers_let_go(lambda: path.unlink(missing_ok=True))
        else:
            _replace(path, data, path.with_name(aside))
    except OSError as error:
        sort = ExperienceError if error.errno in _FAULTS_OF_THE_NAME else Unwritable
        raise sort(f"{path} cannot be written: {error.strerror}.") from None


def _replace(path: Path, data: bytes, aside: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _discard(aside)
    try:
        with aside.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # The file is new, or the file system has no modes.
            shutil.copymode(path, aside)
        _once_readers_let_go(lambda: aside.replace(path))
    except BaseException:
        with suppress(OSError):
            _discard(aside)
        raise


def _discard(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        if not _IS_WINDOWS:
            raise
        path.chmod(stat.S_IWRITE)  # Windows deletes no file that is marked read-only.
        path.unlink()


def _once_readers_let_go(change: Callable[[], object]) -> None:
    """Windows neither replaces nor deletes a file that is open, as in a search or a virus scanner."""
    for pause in _PAUSES_FOR_READERS if _IS_WINDOWS else ():
        with suppress(PermissionError):
            change()
            return
        time.sleep(pause)
    change()
