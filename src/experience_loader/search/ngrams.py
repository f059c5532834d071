"""TF-IDF over character n-grams, which needs no word splitter and no model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from experience_loader.search.arrays import Floats, Integers, column_products

LONGEST = 4
HASH_BITS = 20
TEXTS_AT_ONCE = 2_000  # Bounds the memory that a large library needs while it is indexed.
SMALL_LIBRARY = 200_000_000  # Texts times n-grams: about 1,200 sentences.
FIRST_UNSPACED = 0x2E80  # From here on lie the Chinese, Japanese and Korean scripts.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class NgramIndex:
    """Cosines between a query and fixed texts. An n-gram counts once in a text, weighted by its rarity."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._size = len(texts)
        chunks = [_ngrams(texts[at : at + TEXTS_AT_ONCE]) for at in range(0, len(texts) or 1, TEXTS_AT_ONCE)]
        self._ngrams = np.concatenate([ngrams for ngrams, _ in chunks])
        counts = np.concatenate([counts for _, counts in chunks])
        self._text_starts = _starts(counts)

        frequencies = np.bincount(self._ngrams, minlength=1 << HASH_BITS)
        self._rarity = np.log((1 + self._size) / (1 + frequencies), dtype=np.float32) + np.float32(1)
        squares = [
            np.bincount(_owners(counts), self._rarity[ngrams] ** 2, len(counts)) for ngrams, counts in chunks
        ]
        self._lengths = np.sqrt(np.maximum(np.concatenate(squares), 1), dtype=np.float32)
        del chunks

        # The inverted index: for each n-gram, the texts that have it.
        pairs = self._ngrams.astype(np.int64)
        pairs <<= 32
        pairs |= _owners(counts)
        pairs.sort()
        self._holders = pairs.astype(np.int32)
        self._holder_starts = _starts(frequencies)

        # A small library compares all its texts now, which halves the cost of every search.
        is_small = self._size * len(self._ngrams) < SMALL_LIBRARY
        self._all_pairs = self._compare(np.arange(self._size)) if is_small else None

    def cosines(self, query: str) -> Floats:
        """The query against every text."""
        ngrams, _ = _ngrams([query])
        squares = self._rarity[ngrams] ** 2
        holders, counts = _gather(self._holders, self._holder_starts, ngrams)
        products = np.bincount(holders, np.repeat(squares, counts), self._size)
        return np.asarray(products / (self._lengths * np.sqrt(max(squares.sum(), 1))), dtype=np.float32)

    def cosines_among(self, rows: Integers) -> Floats:
        """Some of the texts against each other."""
        return self._compare(rows) if self._all_pairs is None else self._all_pairs[rows[:, None], rows]

    def _compare(self, rows: Integers) -> Floats:
        ngrams, counts = _gather(self._ngrams, self._text_starts, rows)
        pairs = np.sort(ngrams.astype(np.int64) << 32 | _owners(counts))
        # An n-gram that only one of the texts has adds nothing, and most are such.
        repeats = np.diff(pairs >> 32, prepend=-1, append=-1) == 0
        is_shared = repeats[:-1] | repeats[1:]
        pairs, is_first = pairs[is_shared], ~repeats[:-1][is_shared]
        weights = np.zeros((is_first.sum(), len(rows)), dtype=np.float32)
        weights[np.cumsum(is_first) - 1, pairs.astype(np.int32)] = self._rarity[pairs >> 32]
        cosines: Floats = column_products(weights) / np.outer(self._lengths[rows], self._lengths[rows])
        np.fill_diagonal(cosines, 1)
        return cosines


def is_unspaced(text: str) -> bool:
    """Whether much of the text is in a script where a character says as much as a short word."""
    return not text.isascii() and 3 * sum(ord(character) >= FIRST_UNSPACED for character in text) > len(text)


def _ngrams(texts: Sequence[str]) -> tuple[NDArray[np.int32], Integers]:
    """The distinct hashed n-grams of each text, end to end, and how many each text has."""
    # No n-gram may include the NUL that ends a text.
    spaced = (text.casefold().replace("_", " ").replace("\0", " ") for text in texts)
    padded = [f" {' '.join(text.split())} \0" for text in spaced]
    points = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), dtype="<u4").astype(np.uint64)
    owners = _owners(np.array([len(text) for text in padded], dtype=np.int64)).astype(np.int64) << HASH_BITS

    found = []
    hashes, whole = points * _MIXER, points != 0
    for length in range(1, LONGEST + 1):
        if length > 1:
            hashes = (hashes[:-1] + points[length - 1 :]) * _MIXER
            whole = whole[:-1] & (points[length - 1 :] != 0)
        # One letter says nothing, but one Chinese character is often a word.
        wanted = whole if length > 1 else points >= FIRST_UNSPACED
        buckets = (hashes[wanted] >> np.uint64(64 - HASH_BITS)).astype(np.int64)
        found.append(owners[: len(wanted)][wanted] | buckets)
    pairs = np.sort(np.concatenate(found))
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    ngrams = (pairs & ((1 << HASH_BITS) - 1)).astype(np.int32)
    return ngrams, np.bincount(pairs >> HASH_BITS, minlength=len(texts))


def _starts(counts: Integers) -> Integers:
    return np.concatenate([[0], np.cumsum(counts)])


def _owners(counts: Integers) -> NDArray[np.int32]:
    """For runs of these lengths laid end to end, the number of the run at each place."""
    return np.repeat(np.arange(len(counts), dtype=np.int32), counts)


def _gather(values: Integers, starts: Integers, runs: Integers) -> tuple[Integers, Integers]:
    """The chosen runs of `values` end to end, and their lengths."""
    begins, ends = starts[runs], starts[runs + 1]
    pieces = [values[begin:end] for begin, end in zip(begins.tolist(), ends.tolist(), strict=True)]
    return np.concatenate([values[:0], *pieces]), ends - begins
