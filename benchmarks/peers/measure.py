"""One library, measured in every system."""

import os
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing

from benchmarks.peers.process import Failed, Process
from benchmarks.search_data import Example

# Each system's ways to search, its fastest last. The report has a column for those that are not encoders.
WAYS = {
    "encoder": ["encoder"],
    "ours": ["ours"],
    "chroma": ["chroma"],
    "openviking": ["encoder_over_http", "openviking", "openviking_fastest"],
}
STARTS, ROUNDS = 3, 15
PAUSE_SECONDS, PAUSE_EVERY = 1, 3
SMALL = 1_000  # Up to this many cases, there is time for every query and for OpenViking's slower way in.

Record = Callable[..., None]


class Trial:
    """Takes the systems through each step together, so that a slow minute of the machine hits them all."""

    def __init__(
        self, start: Callable[[str, str], Process], record: Record, size: int, intents: dict[str, str]
    ) -> None:
        """`start(system, home)` starts a system. `record(ways, **figures)` saves figures for those ways."""
        self._start, self._record, self._size, self._intents = start, record, size, intents
        self._systems: list[str] = []
        self._open = ExitStack()
        self._serving: dict[str, Process] = {}
        self._milliseconds: dict[str, list[float]] = defaultdict(list)
        self._after_pause: dict[str, list[float]] = defaultdict(list)
        self._found: dict[str, list[list[str]]] = defaultdict(list)
        self._starts: dict[str, list[float]] = defaultdict(list)
        self._chance = random.Random(0)

    def run(self, systems: list[str], queries: list[Example], timed: int) -> None:
        self._systems = list(systems)
        queries = self._chance.sample(queries, len(queries))
        texts = [query.text for query in queries]
        self._each(self._index)
        self._systems.insert(0, "encoder")
        with self._open:
            for _ in range(STARTS):
                self._each(self._restart, texts[-1])
            self._each(self._settle, texts[timed:])
            for number in range(ROUNDS):
                self._chance.shuffle(self._systems)
                share = texts[timed * number // ROUNDS : timed * (number + 1) // ROUNDS]
                self._each(self._round, share, texts[timed:], number % PAUSE_EVERY == 0)
            self._each(self._record_times)
            self._each(self._score, queries if self._size <= SMALL else queries[:timed])

    def _each(self, step: Callable[..., None], *arguments: object) -> None:
        """A system that fails is left out from then on."""
        for system in list(self._systems):
            try:
                step(system, *arguments)
            except Failed as failure:
                self._systems.remove(system)
                self._record(WAYS[system], failed=str(failure))

    def _index(self, system: str) -> None:
        fastest = WAYS[system][-1]
        os.sync()  # So that nobody pays for writing out what came before.
        with closing(self._start(system, system)) as process:
            rate = self._size / process.ask("index", fastest)
            self._record([fastest], cases_a_second=rate, indexing_mb=process.peak_megabytes())
        if system == "openviking" and self._size <= SMALL:
            with closing(self._start(system, "written")) as process:
                rate = self._size / process.ask("index", system)
                self._record([system], cases_a_second=rate, indexing_mb=process.peak_megabytes())
        os.sync()

    def _restart(self, system: str, query: str) -> None:
        if system in self._serving:
            self._serving[system].close()
        started = time.perf_counter()
        process = self._serving[system] = self._open.enter_context(closing(self._start(system, system)))
        process.ask("search", WAYS[system][-1], [query])
        self._starts[system].append(time.perf_counter() - started)
        process.freeze()
        self._record(WAYS[system], start_seconds=statistics.median(self._starts[system]))

    def _settle(self, system: str, spare: list[str]) -> None:
        """Time to finish whatever a start leaves for later."""
        with self._serving[system].turn():
            for way in WAYS[system]:
                self._serving[system].ask("warm_up", way, spare, 1)

    def _round(self, system: str, queries: list[str], spare: list[str], with_pause: bool) -> None:
        process = self._serving[system]
        with process.turn():
            # Of random length, so that work which a system does at intervals falls among the timed queries
            # as often as it would anywhere.
            seconds = self._chance.uniform(0.1, 0.6)
            process.ask("warm_up", WAYS[system][-1], self._chance.sample(spare, len(spare)), seconds)
            for way in WAYS[system]:
                for milliseconds, found in process.ask("search", way, queries):
                    self._milliseconds[way].append(milliseconds)
                    self._found[way].append(found)
                if with_pause and way != "encoder_over_http":
                    time.sleep(PAUSE_SECONDS)
                    self._after_pause[way].append(
                        process.ask("search", way, [self._chance.choice(spare)])[0][0]
                    )

    def _record_times(self, system: str) -> None:
        self._record(WAYS[system], serving_mb=self._serving[system].peak_megabytes())
        for way in WAYS[system]:
            times = self._milliseconds[way]
            above = [whole - part for whole, part in zip(times, self._milliseconds["encoder"], strict=False)]
            self._record(
                [way],
                timed_queries=len(times),
                p50_ms=statistics.median(times),
                p99_ms=statistics.quantiles(times, n=100, method="inclusive")[-1],
                above_encoder_ms=statistics.median(above) if above else None,
                after_pause_ms=statistics.median(self._after_pause[way]) if self._after_pause[way] else None,
            )

    def _score(self, system: str, queries: list[Example]) -> None:
        if system == "encoder":
            return
        process, way = self._serving[system], WAYS[system][-1]
        rest = [query.text for query in queries[len(self._found[way]) :]]
        with process.turn():
            replies = self._found[way] + [found for _, found in process.ask("search", way, rest)]
        ranked = [[self._intents[name] for name in found] for found in replies]

        def share(first: int) -> float:
            return 100 * statistics.mean(
                query.intent in found[:first] for query, found in zip(queries, ranked, strict=True)
            )

        self._record(WAYS[system], scored_queries=len(queries), top_1=share(1), top_3=share(3))
