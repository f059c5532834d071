"""Cuts a long list into blocks that stay the same when another part of it changes.

The index is kept in blocks, since a few large values are read far faster than many small ones.
"""

import zlib
from collections.abc import Sequence

from experience_loader.search.cache import digest

USUAL_SIZE = 1_024
LARGEST_SIZE = 4_000  # A segment numbers its rows with 12 bits.


def blocks_of(texts: Sequence[str]) -> list[tuple[str, slice]]:
    """Each block's key and place. Where a block ends depends on its last text, not on its position."""
    blocks, start = [], 0
    for end, text in enumerate(texts, 1):
        is_last = zlib.crc32(text.encode(errors="surrogatepass")) % USUAL_SIZE == 0
        if is_last or end - start == LARGEST_SIZE or end == len(texts):
            blocks.append((digest("\n".join(texts[start:end])), slice(start, end)))
            start = end
    return blocks
