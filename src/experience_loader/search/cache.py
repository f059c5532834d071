"""The index on disk. It only saves time, so no fault in it reaches the caller."""

import hashlib
import sqlite3
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from typing import Any, Protocol, TypeVar

from experience_loader.folders import cache_folder

T = TypeVar("T")

VERSION = 1
KEYS_AT_ONCE = 500
MANY_KEYS = 2_000  # Reading every row is then faster than looking each key up.
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class VectorCache(Protocol):
    """One encoder's vectors, as 32-bit floats, by the `digest` of their text."""

    def read(self, keys: Sequence[str]) -> Iterator[tuple[str, bytes]]: ...

    def write(self, items: Mapping[str, bytes]) -> None: ...

    def keep_only(self, keys: Collection[str]) -> None: ...


VectorCaches = Callable[[str], VectorCache]
"""A library's cache for each encoder's identity."""


class Cache:
    """Bytes by key, in an SQLite file that any number of processes may share, damage or delete."""

    def __init__(self, library: str, kind: str, maker: str) -> None:
        """`maker` identifies what computes the values: another parser or encoder gets another file."""
        name = f"{kind}-{digest(maker)}.sqlite"
        self._file = cache_folder() / f"index-v{VERSION}" / digest(library) / name

    def read(self, keys: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """Those of `keys` that are present and intact, with their values."""
        wanted = set(keys)
        for key, value, checksum in self._look_up(keys) if len(keys) < MANY_KEYS else self._scan():
            if key in wanted and isinstance(value, bytes) and checksum == _checksum(key, value):
                wanted.remove(key)
                yield key, value

    def write(self, items: Mapping[str, bytes]) -> None:
        rows = ((key, value, _checksum(key, value)) for key, value in items.items())
        with self._open() as database:
            database.executemany("INSERT OR REPLACE INTO items VALUES (?, ?, ?)", rows)

    def keep_only(self, keys: Collection[str]) -> None:
        with self._open() as database:
            if database.execute("SELECT count(*) FROM items").fetchone()[0] > len(keys):
                unused = [row for row in database.execute("SELECT key FROM items") if row[0] not in keys]
                database.executemany("DELETE FROM items WHERE key = ?", unused)

    def _look_up(self, keys: Sequence[str]) -> Iterator[Any]:
        for some in batches(keys, KEYS_AT_ONCE):
            marks = ",".join("?" * len(some))
            yield from self._select(f"SELECT key, value, checksum FROM items WHERE key IN ({marks})", *some)

    def _scan(self) -> Iterator[Any]:
        """Every row, a few at a time so that no writer has to wait."""
        query, last = (
            "SELECT rowid, key, value, checksum FROM items WHERE rowid > ? ORDER BY rowid LIMIT ?",
            0,
        )
        while (rows := self._select(query, last, MANY_KEYS)) and rows[-1][0] > last:
            yield from (row[1:] for row in rows)
            last = rows[-1][0]

    def _select(self, query: str, *parameters: object) -> list[Any]:
        with self._open() as database:
            return database.execute(query, parameters).fetchall()
        return []

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """One transaction, whose errors are swallowed. No connection is kept, as the file may be replaced."""
        try:
            with closing(self._connect()) as database, database:
                yield database
        except (sqlite3.Error, UnicodeError) as error:
            self._discard_if_damaged(error)

    def _connect(self) -> sqlite3.Connection:
        for _ in range(2):  # The second try follows the removal of a damaged file.
            try:
                self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                return _connect(str(self._file))
            except (OSError, sqlite3.Error, UnicodeError) as error:
                if not self._discard_if_damaged(error):
                    break
        return _connect(":memory:")

    def _discard_if_damaged(self, error: Exception) -> bool:
        # A busy, full or read-only file is still good. Errors without a code come from garbled text.
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if isinstance(error, OSError) or code not in _DAMAGED:
            return False
        with suppress(OSError):
            self._file.unlink()
        return True


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def _connect(file: str) -> sqlite3.Connection:
    database = sqlite3.connect(file, timeout=2)
    try:
        database.execute("PRAGMA synchronous = OFF")  # Checksums catch what a power cut leaves.
        database.execute("CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, value BLOB, checksum INT)")
    except BaseException:
        database.close()
        raise
    return database


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))
