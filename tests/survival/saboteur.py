"""Runs the real command in a process of its own, and sabotages its n-th change to a file or a database."""

import errno
import io
import multiprocessing
import os
import random
import sqlite3
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import NamedTuple

KILLED = 99
IS_THOROUGH = os.environ.get("SURVIVAL") == "all"  # Every job at every step, which takes minutes.
_WRITING_SQL = ("INSERT", "UPDATE", "DELETE", "COMMIT", "CREATE", "WITH")

# Hundreds of processes are started, so they are forked from one that has done the imports.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    ["pytest", "filelock", "experience_loader.stores.postgres", "experience_loader.search"]
    + [
        f"experience_loader.cli.{name}"
        for name in ("learn", "exchange", "review", "history", "copy", "browse")
    ]
)


class Result(NamedTuple):
    code: int
    output: str
    was_harmed: bool


class Command:
    """The faults:

    kill   ends the process just before the change
    full   fails it, and each later one that needs room
    pause  waits before it, until `finish`
    limit  has the system refuse to let any file grow beyond `step` bytes
    """

    def __init__(self, *arguments, fault=None, step=0):
        self._line, theirs = _processes.Pipe()
        job = list(map(str, arguments)), dict(os.environ), _Saboteur(fault, step, theirs)
        self._process = _processes.Process(target=_run, args=job, daemon=True)
        self._process.start()
        theirs.close()
        self._result, self._is_paused = None, False

    def reaches_pause(self):
        self._result = self._receive()
        self._is_paused = self._result is None
        return self._is_paused

    def is_done_within(self, seconds):
        return self._line.poll(seconds)

    def finish(self):
        if self._is_paused:
            self._line.send("go on")
        result = self._result or self._receive()
        self._process.join()
        return result

    def _receive(self):
        assert self._line.poll(240), "The command hangs."
        try:
            return self._line.recv()
        except EOFError:
            self._process.join()
            assert self._process.exitcode == KILLED, "The command crashed. Its traceback is on stderr."
            return Result(KILLED, "", True)


def run(*arguments, **sabotage):
    return Command(*arguments, **sabotage).finish()


def run_with_read_only(folder, *arguments):
    """Root may write anywhere, unless it gives up that right."""
    modes = {path: path.stat().st_mode for path in (Path(folder), *Path(folder).rglob("*"))}
    powerless = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    try:
        for path, mode in modes.items():
            path.chmod(mode & ~0o222)
        command = [*powerless, sys.executable, "-m", "experience_loader", *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def some_steps(seed):
    """About one in six, and the same each time."""
    chance, step = random.Random(seed), 0
    while True:
        yield step
        step += 1 if IS_THOROUGH else chance.randint(3, 9)


def _run(arguments, environment, saboteur):
    from experience_loader.cli import main

    os.environ.clear()
    os.environ.update(environment)
    sys.dont_write_bytecode = True
    saboteur.begin()
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
        code = main(arguments)
    saboteur.line.send(Result(code, output.getvalue(), saboteur.steps_left < 0))


class _Saboteur:
    def __init__(self, fault, step, line):
        self.fault, self.steps_left, self.line = fault, step, line

    def begin(self):
        if self.fault == "limit":
            import resource

            resource.setrlimit(resource.RLIMIT_FSIZE, (self.steps_left, self.steps_left))
        elif self.fault:
            sys.addaudithook(self._audit)
            watched = type(
                "Watched", (sqlite3.Connection,), {"execute": self._watching(sqlite3.Connection.execute)}
            )
            sqlite3.connect = partial(sqlite3.connect, factory=watched)
            if psycopg := sys.modules.get("psycopg"):
                psycopg.Cursor.execute = self._watching(psycopg.Cursor.execute)
                psycopg.Cursor.executemany = self._watching(psycopg.Cursor.executemany)

    def _audit(self, event, arguments):
        if event == "open" and isinstance(arguments[1], str) and arguments[1][0] in "wxa":
            self._step(needs_room=True)
        elif event == "os.rename" or (event == "os.remove" and os.path.lexists(arguments[0])):
            self._step(needs_room=False)

    def _watching(self, execute):
        def watched(target, statement, *parameters, **options):
            if str(statement).lstrip().startswith(_WRITING_SQL):
                self._step(needs_room=False)
            return execute(target, statement, *parameters, **options)

        return watched

    def _step(self, *, needs_room):
        self.steps_left -= 1
        if self.steps_left >= 0:
            return
        if self.fault == "kill":
            os._exit(KILLED)
        if self.fault == "full" and needs_room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if self.fault == "pause" and self.steps_left == -1:
            self.line.send(None)
            self.line.recv()
