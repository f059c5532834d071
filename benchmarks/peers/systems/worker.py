"""What runs in a system's own process: it takes orders as lines of JSON, and times itself."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple


class Setting(NamedTuple):
    library: Path
    home: Path
    """For everything that the system stores."""
    encoder: str
    environment: Path
    """Where the system is installed."""


class System(NamedTuple):
    searches: dict[str, Callable[[str], str]]
    """Each way to get from a query to the JSON reply, under the name of its column in the report."""
    indexers: dict[str, Callable[[], float]]
    """Each way to index the library; it returns the seconds that it took."""


def serve(opened: Callable[[Setting], AbstractContextManager[System]]) -> None:
    library, home, encoder, environment = sys.argv[1:]
    answers = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)  # Whatever the system prints goes to the log.
    with opened(Setting(Path(library), Path(home), encoder, Path(environment))) as system:
        for line in sys.stdin:
            order, arguments = json.loads(line)
            print(json.dumps(_ORDERS[order](system, *arguments)), file=answers)


def _index(system: System, way: str) -> float:
    return system.indexers[way]()


def _search(system: System, way: str, queries: Iterable[str]) -> list[tuple[float, list[str]]]:
    """For each query, the milliseconds and the distinct experiences of the reply, best first."""
    search, timed = system.searches[way], []
    for query in queries:
        started = time.perf_counter()
        reply = search(query)
        timed.append((1000 * (time.perf_counter() - started), reply))
    return [(milliseconds, _experiences(reply)) for milliseconds, reply in timed]


def _warm_up(system: System, way: str, queries: list[str], seconds: float) -> None:
    deadline = time.perf_counter() + seconds
    for query in queries:
        system.searches[way](query)
        if time.perf_counter() > deadline:
            break


def _experiences(reply: str) -> list[str]:
    found = [each for case in json.loads(reply).get("candidates", []) for each in case["experiences"]]
    if not all(each["situation"] for each in found):
        raise RuntimeError(f"An experience was not read: {reply[:500]}")
    return list(dict.fromkeys(each["name"] for each in found))


_ORDERS: dict[str, Callable[..., Any]] = {"index": _index, "search": _search, "warm_up": _warm_up}
