"""A system's processes, seen from outside: ordered about, frozen between turns, and weighed. Linux only."""

import json
import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from benchmarks.peers.environments import ROOT, site_packages
from benchmarks.peers.systems.worker import Setting

STOP_SECONDS = 60
WEIGH_EVERY_SECONDS = 0.5


class Failed(Exception):
    """One system went wrong; the others go on."""


class Process:
    def __init__(self, system: str, setting: Setting, ours: Path, patience: float) -> None:
        """`ours` is our environment, which has the encoder. `patience` is the most seconds for one order."""
        self._patience = patience
        self._log = setting.home / "log"
        self._peak = 0.0
        setting.home.mkdir(parents=True, exist_ok=True)
        # OpenViking is a server, so the process that we start is only its client and its encoder.
        python = (ours if system == "openviking" else setting.environment) / "bin" / "python"
        variables = os.environ | {
            "EXPERIENCE_CACHE": str(setting.home / "cache"),
            "EXPERIENCE_STATE": str(setting.home / "state"),
            "OUR_SITE_PACKAGES": str(site_packages(ours)),
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [python, "-m", f"benchmarks.peers.systems.{system}", *setting],
                cwd=ROOT,
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                process_group=0,
            )

    def ask(self, order: str, *arguments: object) -> Any:
        assert self._process.stdin and self._process.stdout
        deadline, answer = time.monotonic() + self._patience, b""
        with suppress(BrokenPipeError):  # The log will say why.
            self._process.stdin.write(f"{json.dumps([order, arguments])}\n".encode())
        while not answer.endswith(b"\n"):
            if time.monotonic() > deadline:
                raise self._failure(f"`{order}` took over {self._patience:.0f} s")
            if select.select([self._process.stdout], [], [], WEIGH_EVERY_SECONDS)[0]:
                if not (more := self._process.stdout.read(1 << 20)):
                    raise self._failure(f"It ended during `{order}`")
                answer += more
            elif order == "index":  # A helper process may be gone by the end.
                self.peak_megabytes()
        return json.loads(answer)

    def peak_megabytes(self) -> float:
        """The kernel's high-water marks of resident memory, summed over the processes."""
        total = 0
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.getpgid(int(folder.name)) == self._process.pid:
                    total += sum(map(int, re.findall(rb"VmHWM:\s*(\d+)", (folder / "status").read_bytes())))
        self._peak = max(self._peak, total * 1024 / 1e6)
        return self._peak

    def freeze(self) -> None:
        self._signal(signal.SIGSTOP)

    @contextmanager
    def turn(self) -> Iterator[None]:
        self._signal(signal.SIGCONT)
        try:
            yield
        finally:
            self.freeze()

    def close(self) -> None:
        """The end of its input tells it to shut down in good order."""
        if self._process.returncode is None:
            self._signal(signal.SIGCONT)
            with suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=STOP_SECONDS)
            self.kill()

    def kill(self) -> None:
        self._signal(signal.SIGKILL)
        self._process.wait()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    def _failure(self, what: str) -> Failed:
        self.kill()
        return Failed(f"{what}. Its log ends:\n{self._log.read_text('utf-8', 'replace')[-2000:]}")
