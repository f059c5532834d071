"""A library opened from what an earlier hook process parsed, which saves loading the Markdown parser."""

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from experience_loader import format as format_package
from experience_loader.folders import cache_folder
from experience_loader.format.experience import Experience
from experience_loader.format.problems import Problem
from experience_loader.format.situation import Clause
from experience_loader.library import Library, library_around
from experience_loader.source import Source
from experience_loader.stores import open_store


def open_library(location: str | Path, user: str | None, encoder: str | None) -> Library:
    """The cache only saves time, so no fault in it reaches the caller."""
    store = open_store(location, user)
    source = Source(store, encoder)
    file = cache_folder() / "experiences-v1" / f"{zlib.crc32(os.fsencode(store.identity)):08x}.json"
    origin, known = [store.identity, _parser_version()], {}
    with suppress(OSError, ValueError, TypeError, LookupError):
        cached = json.loads(file.read_bytes())
        if cached["origin"] == origin:
            known = {each["name"]: (stamp, _revived(each)) for stamp, each in cached["experiences"]}
    source.catalog.remember(known)
    source.catalog.shelf()
    if (parsed := source.catalog.parsed()) != known:
        with suppress(OSError):
            _write(file, {"origin": origin, "experiences": [[s, e._asdict()] for s, e in parsed.values()]})
    return library_around(source)


def _parser_version() -> list[int]:
    """Changes with the parser's files, as at an upgrade. Hashing them would cost more than it is worth."""
    files = sorted(Path(format_package.__file__).parent.glob("*.py"))
    return [status.st_mtime_ns + status.st_size for status in map(Path.stat, files)]


def _revived(plain: dict[str, Any]) -> Experience:
    values: dict[str, Any] = {
        name: tuple(value) if type(value) is list else value for name, value in plain.items()
    }
    values["clauses"] = tuple(Clause(*clause) for clause in plain["clauses"])
    values["problems"] = tuple(Problem(*problem) for problem in plain["problems"])
    return Experience(**values)


def _write(file: Path, content: object) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = file.with_suffix(f".{os.getpid()}")
    partial.write_text(json.dumps(content), encoding="ascii")
    partial.replace(file)
