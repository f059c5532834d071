"""What a masking rule returns, and how its patterns are compiled."""

import re
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int
    placeholder: str


def pattern(source: str) -> re.Pattern[str]:
    """ASCII classes, so that `\\b` also falls between a Chinese character and a Latin letter.

    To stay linear, a pattern starts only at the edge of a run, and its repeats are possessive or bounded.
    """
    return re.compile(source, re.ASCII)
