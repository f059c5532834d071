"""What the fuzz tests share: seeded settings, caps on time and memory, and mutated samples."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

TIMES = int(os.environ.get("FUZZ_TIMES", "0"))
"""Set it to try that many times as many inputs, and new ones in every run."""

CPU_SECONDS, MEGABYTES = 20, 1_000


class Target(NamedTuple):
    """`check` takes any bytes, and raises only when the product is at fault."""

    check: Callable[[bytes], object]
    samples: Sequence[bytes]
    words: Sequence[str] = ()
    """Pieces of syntax, for mutations to insert."""


def seeded(examples):
    """Settings for a Hypothesis test: the same few inputs in every run, unless FUZZ_TIMES is set."""
    return settings(
        max_examples=examples * (TIMES or 1),
        derandomize=not TIMES,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


class OverCap(BaseException):
    """No `except Exception` in the product can swallow it."""


@contextmanager
def capped():
    """Fails on a hang or runaway memory. The caps are far above any sound run, so they measure no speed."""
    if sys.platform != "linux":
        yield
        return
    import resource

    def stop(*_):
        raise OverCap(f"over {CPU_SECONDS} s of CPU time")

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    earlier = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, earlier)
    if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak > MEGABYTES * 1024:
        raise OverCap(f"over {MEGABYTES} MB of memory")


def mutated(random, target):
    """One of the samples, with a few stretches cut, repeated or replaced."""
    data = random.choice(target.samples)
    for _ in range(random.randint(1, 6)):
        start = random.randint(0, len(data))
        end = start + random.choice((0, 0, 1, 3, 12, 80))
        other = random.choice(target.samples)
        word = random.choice(target.words or " ").encode(errors="surrogatepass")
        piece = random.choice(
            [
                b"",
                word,
                word,
                word * random.choice((2, 3, 50)),
                data[start:end] * 2,
                other[random.randint(0, len(other)) :][:40],
                random.randbytes(1),
            ]
        )
        data = data[:start] + piece + data[end:]
    return data


def try_mutations(target, examples):
    """The body of a quick test of a target."""

    @seeded(examples)
    @given(st.randoms(use_true_random=True).map(lambda random: mutated(random, target)))
    def run(data):
        with capped():
            target.check(data)

    for sample in target.samples:
        target.check(sample)
    run()
