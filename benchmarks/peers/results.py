"""The figures as JSON, saved at every step. Runs of other sizes or systems merge into the same file."""

import json
import os
import platform
import re
import sys
from datetime import date
from pathlib import Path
from typing import Any

Results = dict[str, Any]
"""`machine`, `encoder`, `installed_mb` by system, and `sizes`: by size and then by way, the figures."""


class ResultFile:
    def __init__(self, file: Path) -> None:
        self._file = file
        self.results: Results = json.loads(file.read_bytes()) if file.exists() else {}

    def begin(self, encoder: str) -> None:
        setting = {"machine": _machine(), "encoder": encoder}
        if any(self.results.get(key, value) != value for key, value in setting.items()):
            sys.exit(f"{self._file} is of another machine or encoder. Delete it, or name another --docs.")
        self.results = (
            {"installed_mb": {}, "sizes": {}} | self.results | setting | {"date": str(date.today())}
        )

    def record_install(self, system: str, megabytes: float) -> None:
        self.results["installed_mb"][system] = round(megabytes)
        self._save()

    def forget(self, size: int, ways: list[str]) -> None:
        self.results["sizes"].setdefault(str(size), {}).update({way: {} for way in ways})

    def record(self, size: int, ways: list[str], **figures: object) -> None:
        figures = {key: round(each, 3) if isinstance(each, float) else each for key, each in figures.items()}
        for way in ways:
            self.results["sizes"][str(size)][way] |= figures
        self._save()
        print(f"{size:,} {ways[-1]}:", *(f"{key}={each}" for key, each in figures.items()), file=sys.stderr)

    def _save(self) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        partial = self._file.with_suffix(".partial")
        partial.write_text(json.dumps(self.results, indent=1) + "\n", encoding="utf-8")
        partial.replace(self._file)


def _machine() -> str:
    named = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text("utf-8"))
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = named[1] if named else platform.machine()
    return (
        f"{os.cpu_count()} cores ({processor}), {gigabytes:.0f} GB, Linux, Python {platform.python_version()}"
    )
