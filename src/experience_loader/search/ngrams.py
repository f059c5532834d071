"""TF-IDF over character n-grams, which needs no word splitter and no model."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from experience_loader.search.arrays import Floats, Integers, Similarities, column_products, rows_in
from experience_loader.search.runs import Runs, owners_of

LONGEST = 4
HASH_BITS = 20
ROW_BITS = 32 - HASH_BITS  # An n-gram and a row make one 32-bit number, which sorts very fast.
TEXTS_AT_ONCE = 1 << ROW_BITS
SMALL_LIBRARY = 200_000_000  # Texts times n-grams: about 1,200 sentences.
HOLDERS_AT_MOST = 60_000  # For one query. Past this its commonest n-grams, which say least, are put off.
FIRST_UNSPACED = 0x2E80  # From here on lie the Chinese, Japanese and Korean scripts.
_MIXER = np.uint32(0x9E3779B1)


class NgramIndex:
    """Cosines between a query and fixed texts. An n-gram counts once in a text, weighted by its rarity."""

    def __init__(self, texts: Sequence[str], previous: "NgramIndex | None" = None) -> None:
        self._texts = texts
        self._ngrams = Runs.joined(previous._reused_for(texts) if previous else _in_chunks(texts))
        frequencies = np.zeros(1 << HASH_BITS, dtype=np.int32)
        for _, chunk in self._ngrams.chunks(TEXTS_AT_ONCE):
            np.add.at(frequencies, chunk.values, np.int32(1))
        self._rarity = np.log((1 + len(texts)) / (1 + frequencies.astype(np.float32))) + 1
        self._holders = _inverted(self._ngrams, frequencies)
        squares = self._rarity**2
        sums = [chunk.sums(squares) for _, chunk in self._ngrams.chunks(TEXTS_AT_ONCE)]
        self._lengths = np.sqrt(np.concatenate([squares[:0], *sums]))

        # A small library compares all its texts now, which halves the cost of every search.
        is_small = len(texts) * len(self._ngrams.values) < SMALL_LIBRARY and 0 < len(texts) <= TEXTS_AT_ONCE
        self._all_pairs = self._compare(np.arange(len(texts))) if is_small else None
        self._weights = np.zeros(1 << HASH_BITS, dtype=np.float32)  # Of one query at a time.
        self._lock = threading.Lock()

    def cosines(self, query: str) -> Similarities:
        """The query against every text."""
        ngrams = _ngrams([query]).values
        weights = self._rarity[ngrams] ** 2
        weights /= np.sqrt(weights.sum())
        frequencies = self._holders.lengths(ngrams)
        rarest = np.argsort(frequencies, kind="stable")
        before = np.cumsum(frequencies[rarest]) - frequencies[rarest]
        rarest = rarest[before < HOLDERS_AT_MOST]
        holders = self._holders.take(ngrams[rarest])
        products = np.bincount(holders.values, weights[rarest].repeat(frequencies[rarest]), len(self._texts))
        exact = None if len(rarest) == len(ngrams) else partial(self._exact_cosines, ngrams, weights)
        return Similarities(products.astype(np.float32) / self._lengths, exact)

    def cosines_among(self, rows: Integers) -> Floats:
        """Some of the texts against each other."""
        return self._compare(rows) if self._all_pairs is None else self._all_pairs[rows][:, rows]

    def _exact_cosines(self, ngrams: Integers, weights: Floats, rows: Integers) -> Floats:
        texts = self._ngrams.take(rows)
        with self._lock:
            try:
                self._weights[ngrams] = weights
                return texts.sums(self._weights) / self._lengths[rows]
            finally:
                self._weights[ngrams] = 0

    def _compare(self, rows: Integers) -> Floats:
        ngrams, owners = _by_ngram(self._ngrams.take(rows))
        # An n-gram that only one of the texts has adds nothing, and most are such.
        repeats = np.concatenate([[False], ngrams[1:] == ngrams[:-1], [False]])
        shared = np.flatnonzero(repeats[:-1] | repeats[1:])
        is_first = ~repeats[shared]
        weights = np.zeros((is_first.sum(), len(rows)), dtype=np.float32)
        weights[np.cumsum(is_first) - 1, owners[shared]] = self._rarity[ngrams[shared]]
        cosines: Floats = column_products(weights) / np.outer(self._lengths[rows], self._lengths[rows])
        np.fill_diagonal(cosines, 1)
        return cosines

    def _reused_for(self, texts: Sequence[str]) -> Iterator[Runs]:
        """The n-grams of `texts`. Stretches of them that this index has are not worked out again."""
        rows = rows_in(self._texts, texts)
        goes_on = np.where(rows[1:] < 0, rows[:-1] < 0, (rows[:-1] >= 0) & (np.diff(rows) == 1))
        edges = [0, *(np.flatnonzero(~goes_on) + 1).tolist(), len(texts)] if texts else []
        for start, end in pairwise(edges):
            if rows[start] < 0:
                yield from _in_chunks(texts[start:end])
            else:
                yield self._ngrams.stretch(int(rows[start]), end - start)


def is_unspaced(text: str) -> bool:
    """Whether much of the text is in a script where a character says as much as a short word."""
    return not text.isascii() and 3 * sum(ord(character) >= FIRST_UNSPACED for character in text) > len(text)


def _in_chunks(texts: Sequence[str]) -> Iterator[Runs]:
    size = max(TEXTS_AT_ONCE // 8, 1)  # Small enough for the processor's cache.
    return (_ngrams(texts[at : at + size]) for at in range(0, len(texts), size))


def _ngrams(texts: Sequence[str]) -> Runs:
    """The distinct hashed n-grams of each text, of which it has at least one."""
    # No n-gram may include the NUL that ends a text.
    spaced = (text.casefold().replace("_", " ").replace("\0", " ") for text in texts)
    padded = [f" {' '.join(text.split())} \0" for text in spaced]
    points = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), dtype="<u4")
    owners = owners_of(np.array([len(text) for text in padded])) << HASH_BITS

    found = []
    hashes, whole = points * _MIXER, points != 0
    for length in range(1, LONGEST + 1):
        if length > 1:
            hashes = (hashes[:-1] + points[length - 1 :]) * _MIXER
            whole = whole[:-1] & (points[length - 1 :] != 0)
        # One letter says nothing, but one Chinese character is often a word.
        wanted = whole if length > 1 else points >= FIRST_UNSPACED
        found.append((owners[: len(hashes)] | hashes >> ROW_BITS)[wanted])
    pairs = np.sort(np.concatenate(found))
    pairs = pairs[np.concatenate([[True], pairs[1:] != pairs[:-1]])]
    starts = np.searchsorted(pairs, np.arange(len(texts), dtype=np.uint32) << HASH_BITS)
    return Runs(pairs & ((1 << HASH_BITS) - 1), np.append(starts, len(pairs)))


def _by_ngram(texts: Runs) -> tuple[Integers, Integers]:
    """Every n-gram of some texts in order, and beside each the number of its text."""
    pairs = np.sort(texts.values << ROW_BITS | owners_of(np.diff(texts.starts)))
    return pairs >> ROW_BITS, pairs & ((1 << ROW_BITS) - 1)


def _inverted(texts: Runs, frequencies: Integers) -> Runs:
    """For each n-gram, the texts that have it. It is filled in chunks, to need no more memory than itself."""
    holders = Runs(np.empty_like(texts.values), np.concatenate([[0], np.cumsum(frequencies)]))
    free = holders.starts[:-1].copy()
    for first, chunk in texts.chunks(TEXTS_AT_ONCE):
        ngrams, owners = _by_ngram(chunk)
        begins = np.flatnonzero(np.concatenate([[True], ngrams[1:] != ngrams[:-1]]))
        counts, distinct = np.diff(begins, append=len(ngrams)), ngrams[begins]
        holders.values[np.arange(len(ngrams)) + (free[distinct] - begins).repeat(counts)] = owners + first
        free[distinct] += counts
    return holders
