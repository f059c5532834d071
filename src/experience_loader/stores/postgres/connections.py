"""A pool of connections that fails quickly while the server is down, and resumes as soon as it is up."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from experience_loader.errors import Unavailable
from experience_loader.stores.postgres.address import Address
from experience_loader.stores.postgres.migrations import migrate

MOST_CONNECTIONS = 10
WAIT_SECONDS = 20  # For a connection or a lock that others are using.
ANSWER_SECONDS = 30


class Lost(Unavailable):
    """The connection broke. The server may be back already."""


class Connection(psycopg.Connection[Any]):
    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """A server that hangs still acknowledges packets, so no setting of libpq's would end the wait."""
        return super().wait(gen, interval, ANSWER_SECONDS if timeout is None else timeout)


class _Pool(ConnectionPool[Connection]):
    def __del__(self) -> None:
        """The pool would wait for its threads, which no longer run at exit or after a fork."""


class Connections:
    """psycopg's pool reconnects in the background, ever more slowly, and tells its clients only of a time-out.

    So a pool lasts until its first broken connection. The next one starts only after a caller has connected
    directly, which gives her the server's own error.
    """

    def __init__(self, address: Address) -> None:
        self._address = address
        self._lock = threading.Lock()
        self._pool: _Pool | None = None
        self._failure, self._retry_at = "", 0.0

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        pool = self._current_pool()
        try:
            connection = pool.getconn()
        except PoolClosed:
            raise Lost(f"The database {self._address.shown} takes no connections just now.") from None
        except PoolTimeout:
            raise self.busy() from None
        try:
            yield connection
        finally:
            if connection.info.transaction_status != TransactionStatus.IDLE:
                connection.close()
                self._retire(pool)
            pool.putconn(connection)

    def busy(self) -> Unavailable:
        return Unavailable(f"The database {self._address.shown} is too busy. Try again in a moment.")

    def explain(self, error: Exception, connection: Connection) -> Unavailable:
        if connection.info.transaction_status in (TransactionStatus.UNKNOWN, TransactionStatus.ACTIVE):
            kind = Lost if connection.closed else Unavailable
            return kind(f"The database {self._address.shown} stopped answering. Try again once it is back.")
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return self.busy()
        return Unavailable(f"The database {self._address.shown} failed: {_cause(error)}.")

    def _current_pool(self) -> _Pool:
        with self._lock:
            if self._pool is None:
                self._connect_directly()
                self._pool = _Pool(
                    self._address.conninfo,
                    connection_class=Connection,
                    # Prepared statements would not pass through every connection pooler.
                    kwargs={"autocommit": True, "prepare_threshold": None},
                    name=self._address.shown,
                    min_size=1,
                    max_size=MOST_CONNECTIONS,
                    timeout=WAIT_SECONDS,
                    reconnect_timeout=0,
                    reconnect_failed=self._retire_if_empty,
                    num_workers=1,
                    open=True,
                )
            return self._pool

    def _connect_directly(self) -> None:
        started = time.monotonic()
        if started < self._retry_at:
            raise Unavailable(self._failure)
        try:
            with Connection.connect(self._address.conninfo, autocommit=True) as connection:
                migrate(connection, self._address.shown)
        except (psycopg.Error, UnicodeError) as error:
            self._failure = (
                f"The database {self._address.shown} cannot be reached: {_cause(error)}. "
                "Check that it is running, and the URL."
            )
            # Callers who queued behind a time-out share it, rather than each wait for their own.
            self._retry_at = time.monotonic() + min(time.monotonic() - started, 1)
            raise Unavailable(self._failure) from None

    def _retire_if_empty(self, pool: Any) -> None:
        """A server that is merely out of connections goes on serving those that we have."""
        if not pool.get_stats()["pool_size"]:
            self._retire(pool)

    def _retire(self, pool: _Pool) -> None:
        with self._lock:
            if self._pool is not pool:
                return
            self._pool = None
        # Closing waits for the pool's own thread, which may be this one.
        threading.Thread(target=pool.close, daemon=True).start()


def _cause(error: Exception) -> str:
    """Without the server's details, which may quote a row."""
    primary = error.diag.message_primary if isinstance(error, psycopg.Error) else None
    line = (primary or str(error)).partition("\n")[0]
    return line.rpartition("failed: ")[2].removeprefix("FATAL:").strip(" .")
