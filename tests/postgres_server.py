"""A real PostgreSQL with pgvector, on loopback in a temporary folder."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "s3cret-Zq9"


def find_programs():
    """The bin folder of a PostgreSQL that has pgvector, if there is one."""
    if named := os.environ.get("POSTGRES_BIN"):
        return Path(named)
    on_path = [Path(found).resolve().parent for found in [shutil.which("initdb")] if found]
    for folder in [*on_path, *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)]:
        if (folder / "pg_config").exists():
            shared = subprocess.check_output([folder / "pg_config", "--sharedir"], text=True).strip()
            if Path(shared, "extension", "vector.control").exists():
                return folder
    return None


class Postgres:
    def __init__(self, programs, folder, fsync):
        self._programs, self._folder, self._numbers = programs, folder, itertools.count()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        (folder / "password").write_text(PASSWORD)
        for path in (folder, folder / "password") if self._user else ():
            shutil.chown(path, self._user)
        self._run(
            "initdb", "-U", "admin", "-A", "scram-sha-256", "--pwfile=password", "-EUTF8", "--no-locale", "-N"
        )
        with (folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '127.0.0.1'\nport = {self.port}\nunix_socket_directories = ''\n"
            )
            settings.write(f"fsync = {fsync}\n")

    def url(self, database="postgres", role="admin"):
        return f"postgresql://{role}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"library_{next(self._numbers)}"
        sql(self.url(), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", "log")

    def crash(self):
        """No checkpoint and no goodbye: the next start has to recover."""
        self._run("pg_ctl", "stop", "--wait", "--mode", "immediate")

    @contextmanager
    def down(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "-D", "data"]
        done = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def running(programs, *, fsync=False):
    """`fsync` matters only when the machine fails, and makes each recovery take many seconds."""
    # Not under pytest's folder, which only its owner can enter.
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = Postgres(programs, Path(folder), fsync)
        server.start()
        try:
            yield server
        finally:
            server.crash()


def sql(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []
