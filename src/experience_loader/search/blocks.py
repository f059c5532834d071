"""Cuts a long list into blocks that stay the same when another part of it changes.

The index is kept in blocks, since a few large values are read far faster than many small ones.
"""

import zlib
from collections.abc import Sequence
from itertools import pairwise

from experience_loader.search.cache import digest

USUAL_SIZE = 1_024
LARGEST_SIZE = 4_000  # A segment numbers its rows with 12 bits.


def blocks_of(texts: Sequence[str]) -> list[tuple[str, slice]]:
    """Each block's key and place. Where a block ends depends on its last text, not on its position."""
    checksums = (zlib.crc32(text.encode("utf-8", "surrogatepass")) for text in texts)
    ends = [end for end, checksum in enumerate(checksums, 1) if not checksum % USUAL_SIZE]
    places = [
        slice(at, min(at + LARGEST_SIZE, end))
        for start, end in pairwise([0, *ends, len(texts)])
        for at in range(start, end, LARGEST_SIZE)
    ]
    return [(digest("\n".join(texts[place])), place) for place in places]
