"""A library in PostgreSQL: search quality beside the folder's, and how soon replicas follow a change or a crash.

Starts and stops a server from POSTGRES_BIN (`.ci/postgres` prints one).
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from search_data import Example, parser, read_examples, scratch_folder, write_library

from experience_loader import Library
from experience_loader.stores import open_store
from experience_loader.stores.copy import copy_library

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from postgres_server import Postgres, find_programs, running
from server.serving import add_key, ok, serving

TOPICS = ["luggage", "volcanoes", "knitting", "telescopes", "penguins", "violins", "asparagus", "submarines"]
CRASHES = 3


def compare_quality(
    folder: Path, url: str, intents: dict[str, str], queries: list[Example], encoder: str | None
) -> None:
    print("| Store | First search, s | Top-1 | Top-3 | Same three as the folder |\n|---|--:|--:|--:|--:|")
    on_folder: list[list[str]] = []
    for number, (title, location) in enumerate(
        [("Folder", folder), ("PostgreSQL", url), ("A new replica", url)]
    ):
        os.environ["EXPERIENCE_CACHE"] = str(folder.parent / f"cache{number}")
        started = time.monotonic()
        library = Library(location, encoder=encoder)
        library.search("warm up")
        first_search = time.monotonic() - started
        if (
            title == "PostgreSQL"
        ):  # It has embedded the library. The replica ranks by what pgvector gives back.
            print(f"| {title} | {first_search:.1f} | | | |", flush=True)
            continue
        answers = [
            [
                intents[found["name"]]
                for each in library.search(text, 3).candidates
                for found in each["experiences"]
            ]
            for text, _ in queries
        ]
        on_folder = on_folder or answers
        outcomes = [
            (answer[0] == query.intent, query.intent in answer, answer == other)
            for answer, other, query in zip(answers, on_folder, queries, strict=True)
        ]
        shares = " | ".join(f"{100 * statistics.mean(column):.1f}" for column in zip(*outcomes, strict=True))
        print(f"| {title} | {first_search:.1f} | {shares} |", flush=True)


def time_replicas(postgres: Postgres, url: str, scratch: Path, encoder: str | None) -> None:
    key, flags = add_key(url, role="reviewer"), ["--encoder", encoder] if encoder else []
    with ExitStack() as stack:
        clients = [
            stack.enter_context(serving(url, *flags, env={"EXPERIENCE_CACHE": str(scratch / name)})).client(
                key
            )
            for name in ("one", "two")
        ]

        def search(query: str) -> list[dict[str, Any]]:
            return [
                client.post("/v1/tools/search_experience", json={"query": query}).json() for client in clients
            ]

        seconds_until(lambda: encoder == "none" or not any(reply["notes"] for reply in search("warm up")))
        shown = []
        for topic in TOPICS:
            lesson = {"name": topic, "situation": [topic], "approach": [f"See to {topic}."], "cases": [topic]}
            proposed = ok(clients[0].post("/v1/tools/propose_experience", json=lesson))
            search(topic)  # The worst moment for a change is just after a look.
            ok(clients[0].post(f"/v1/proposals/{proposed['proposal_id']}/accept"))
            wanted = f"experiences/{proposed['name']}.md"
            shown.append(seconds_until(lambda: all(wanted in str(each) for each in search(topic))))  # noqa: B023
        report("From accepting a change until both replicas find it", shown)

        resumed = []
        for _ in range(CRASHES):
            with postgres.down():
                search("while it is down")
            resumed.append(seconds_until(lambda: all(each.post("/v1/tasks").is_success for each in clients)))
        report("From the database's return until both replicas start a task", resumed)


def seconds_until(condition: Callable[[], bool]) -> float:
    started = time.monotonic()
    while not condition():
        if time.monotonic() - started > 120:
            raise TimeoutError
        time.sleep(0.02)
    return time.monotonic() - started


def report(what: str, seconds: list[float]) -> None:
    print(
        f"{what}: median {statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s of {len(seconds)}"
    )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth query")
    options = arguments.parse_args()
    cases, queries = (read_examples(options.data, f"banking77/{part}") for part in ("cases", "queries"))
    if not (programs := find_programs()):
        sys.exit("No PostgreSQL with pgvector was found: export POSTGRES_BIN=$(.ci/postgres)")
    with scratch_folder() as scratch, running(programs, fsync=True) as postgres:
        folder, intents = write_library(scratch, cases)
        url, queries = postgres.new_database(), queries[:: options.every]
        copy_library(open_store(folder, None), open_store(url, None))
        print(f"Banking77: {len(cases)} cases, {len(queries)} queries\n")
        compare_quality(folder, url, intents, queries, options.encoder)
        print()
        time_replicas(postgres, url, scratch, options.encoder)


if __name__ == "__main__":
    main()
