"""TF-IDF over character n-grams, which needs no word splitter and no model."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from experience_loader.search.arrays import Floats, Integers, Similarities, column_products
from experience_loader.search.blocks import blocks_of
from experience_loader.search.cache import Cache
from experience_loader.search.runs import Runs, owners_of

VERSION = "1"  # Of how n-grams are cut and hashed, which the cache keeps.
LONGEST = 4
HASH_BITS = 20
ROW_BITS = 32 - HASH_BITS  # An n-gram and a row make one 32-bit number, which sorts very fast.
TEXTS_AT_ONCE = (1 << ROW_BITS) - 1  # The last number is left over, to search for.
SMALL_LIBRARY = 200_000_000  # Texts times n-grams: about 1,200 sentences.
HOLDERS_AT_MOST = 60_000  # For one query. Past this its commonest n-grams, which say least, are put off.
FIRST_UNSPACED = 0x2E80  # From here on lie the Chinese, Japanese and Korean scripts.
_ROW = (1 << ROW_BITS) - 1
_MIXER = np.uint32(0x9E3779B1)


class NgramIndex:
    """Cosines between a query and fixed texts. An n-gram counts once in a text, weighted by its rarity."""

    def __init__(self, texts: Sequence[str], cache: Cache, previous: "NgramIndex | None" = None) -> None:
        self._size = len(texts)
        self._blocks = blocks_of(texts)
        self._ngrams = Runs.joined(self._by_block(texts, cache, previous))
        self._frequencies = np.zeros(1 << HASH_BITS, dtype=np.int32)
        # The inverted index: for each chunk of texts, its pairs of an n-gram and a row in order.
        self._pairs = np.empty_like(self._ngrams.values)
        self._chunk_starts = np.append(self._ngrams.starts[:-1:TEXTS_AT_ONCE], len(self._pairs))
        for (start, end), chunk in zip(pairwise(self._chunk_starts), self._chunks(), strict=True):
            self._pairs[start:end] = _pairs(chunk)
            np.add.at(self._frequencies, chunk.values, np.int32(1))
        self._rarity = np.log((1 + self._size) / (1 + self._frequencies.astype(np.float32))) + 1
        squares = self._rarity**2
        sums = [chunk.sums(squares) for chunk in self._chunks()]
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
        frequencies = self._frequencies[ngrams]
        rarest = np.argsort(frequencies, kind="stable")
        before = np.cumsum(frequencies[rarest]) - frequencies[rarest]
        rarest = np.sort(rarest[before < HOLDERS_AT_MOST])
        products = self._products(ngrams[rarest], weights[rarest])
        exact = None if len(rarest) == len(ngrams) else partial(self._exact_cosines, ngrams, weights)
        return Similarities(products / self._lengths, exact)

    def cosines_among(self, rows: Integers) -> Floats:
        """Some of the texts against each other."""
        return self._compare(rows) if self._all_pairs is None else self._all_pairs[rows][:, rows]

    def _products(self, ngrams: Integers, weights: Floats) -> Floats:
        """For each text, the total weight of those of `ngrams` that it has."""
        least = ngrams << ROW_BITS
        bounds = np.column_stack([least, least | _ROW]).ravel()
        products = np.zeros(self._size, dtype=np.float32)
        for number, (start, end) in enumerate(pairwise(self._chunk_starts.tolist())):
            pairs, part = self._pairs[start:end], products[number * TEXTS_AT_ONCE :][:TEXTS_AT_ONCE]
            edges = pairs.searchsorted(bounds)
            counts = edges[1::2] - edges[::2]
            places = np.arange(counts.sum()) + (edges[1::2] - counts.cumsum()).repeat(counts)
            part[:] = np.bincount(pairs[places] & _ROW, weights.repeat(counts), len(part))
        return products

    def _exact_cosines(self, ngrams: Integers, weights: Floats, rows: Integers) -> Floats:
        texts = self._ngrams.take(rows)
        with self._lock:
            try:
                self._weights[ngrams] = weights
                return texts.sums(self._weights) / self._lengths[rows]
            finally:
                self._weights[ngrams] = 0

    def _compare(self, rows: Integers) -> Floats:
        pairs = _pairs(self._ngrams.take(rows))
        ngrams = pairs >> ROW_BITS
        # An n-gram that only one of the texts has adds nothing, and most are such.
        repeats = np.concatenate([[False], ngrams[1:] == ngrams[:-1], [False]])
        shared = np.flatnonzero(repeats[:-1] | repeats[1:])
        is_first = ~repeats[shared]
        weights = np.zeros((is_first.sum(), len(rows)), dtype=np.float32)
        weights[np.cumsum(is_first) - 1, pairs[shared] & _ROW] = self._rarity[ngrams[shared]]
        cosines: Floats = column_products(weights) / np.outer(self._lengths[rows], self._lengths[rows])
        np.fill_diagonal(cosines, 1)
        return cosines

    def _chunks(self) -> Iterator[Runs]:
        return (
            self._ngrams.part(slice(at, at + TEXTS_AT_ONCE)) for at in range(0, self._size, TEXTS_AT_ONCE)
        )

    def _by_block(self, texts: Sequence[str], cache: Cache, previous: "NgramIndex | None") -> list[Runs]:
        """The n-grams of each block: from memory, else from the cache, else from its texts."""
        places = dict(self._blocks)
        found = {key: previous._ngrams.part(place) for key, place in previous._blocks} if previous else {}
        found |= {key: Runs.load(value) for key, value in cache.read([*places.keys() - found.keys()])}
        new = {key: _ngrams(texts[place]) for key, place in places.items() if key not in found}
        cache.write({key: runs.dump() for key, runs in new.items()})
        cache.keep_only(places)
        return [found.get(key) or new[key] for key, _ in self._blocks]


def is_unspaced(text: str) -> bool:
    """Whether much of the text is in a script where a character says as much as a short word."""
    return not text.isascii() and 3 * sum(ord(character) >= FIRST_UNSPACED for character in text) > len(text)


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


def _pairs(texts: Runs) -> NDArray[np.uint32]:
    """Every n-gram of some texts, in order, with the number of its text in the low bits."""
    pairs = texts.values << ROW_BITS
    pairs |= owners_of(np.diff(texts.starts))
    pairs.sort()
    return pairs
