"""What a search costs: warm, after a pause, after an edit, and in a new process."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from search_data import distinct_cases, parser, read_examples, scratch_folder, write_library

from experience_loader import Library
from experience_loader.search.encoders import NONE, choose_encoder, encoders_of, open_encoder

PAUSE_SECONDS = 0.7  # Long enough that the next search looks for changed files.
COMMAND = "from experience_loader.__main__ import main; main()"
PEAK = (
    "import atexit, sys; atexit.register(lambda: print(*[line for line in open('/proc/self/status') "
    "if 'VmHWM' in line], file=sys.stderr)); "
)


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def report_warm(
    title: str, library: Library, encode: Callable[..., object], queries: list[str], pause: float
) -> None:
    """Each query is searched and, separately, only encoded; the overhead is the difference."""
    searches, overheads = [], []
    for query in queries:
        time.sleep(pause)
        encoding = seconds(partial(encode, [query]))
        time.sleep(pause)
        searches.append(1000 * seconds(lambda query=query: library.search(query).to_dict()))
        overheads.append(searches[-1] - 1000 * encoding)
    median, slow = statistics.median(searches), statistics.quantiles(searches, n=20)[-1]
    overhead = statistics.median(overheads)
    print(f"{title}: median {median:.1f} ms, p95 {slow:.1f} ms, {overhead:.1f} ms over encoding")


def report_cold(root: Path, encoder: str, query: str) -> None:
    code = PEAK + COMMAND if sys.platform == "linux" else COMMAND
    command = [sys.executable, "-c", code, "search", "--library", str(root), query]
    environment = os.environ | {"EXPERIENCE_ENCODER": encoder}
    run = partial(subprocess.run, command, env=environment, check=True, capture_output=True, text=True)
    peak = run().stderr.partition("VmHWM:")[2].split()
    memory = f", peak {int(peak[0]) / 1000:.0f} MB" if peak else ""
    print(f"Cold command: median {statistics.median(seconds(run) for _ in range(5)):.2f} s{memory}")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--cases", type=int, default=770, help="the size of the library")
    options = arguments.parse_args()
    name = choose_encoder(options.encoder)
    queries = [example.text for example in read_examples(options.data, "banking77/queries")]
    with scratch_folder() as scratch:
        root, _ = write_library(scratch, distinct_cases(options.data, options.cases))
        encode = len if name == NONE else open_encoder(encoders_of(name)[0]).encode
        library = Library(root, encoder=name)
        print(f"{options.cases} cases, encoder {name}")
        print(f"First search, with indexing: {seconds(partial(library.search, queries[0])):.1f} s")
        report_warm("Warm", library, encode, queries[::10], pause=0)
        report_warm("After a pause", library, encode, queries[::100], pause=PAUSE_SECONDS)

        edited = root / "cases" / "c000000.md"
        edited.write_text(edited.read_text("utf-8").replace("Signature\n", "Signature\nHello. "), "utf-8")
        time.sleep(PAUSE_SECONDS)
        print(f"After an edit: {1000 * seconds(partial(library.search, queries[0])):.0f} ms")
        report_cold(root, name, queries[0])


if __name__ == "__main__":
    main()
