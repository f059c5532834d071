"""One encoder's vectors for a library. A text is embedded once, whichever file it is in."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from experience_loader.search.arrays import Floats, Integers, Similarities, column_products, rows_in
from experience_loader.search.cache import VectorCache, batches, digest
from experience_loader.search.encoders.protocol import Encoder
from experience_loader.search.signs import Signs

TEXTS_AT_ONCE = 128  # The most that an interruption loses.
FEW_TEXTS = 2_000  # Up to here, a query is compared with every whole vector.
_SCALE = np.float32(32_000)  # Whole numbers of 16 bits halve the memory, and keep a cosine to four places.

# Encoders disagree on what "unrelated" looks like: a cosine of 0.03 for some, 0.75 for others.
# Measuring it on these lets one set of ranker settings serve them all.
UNRELATED = (
    "How do I reset the password for my email?",
    "The kitchen tap has been dripping since Monday.",
    "Translate this contract into Portuguese.",
    "My dog needs a vaccination next month.",
    "Why does the build fail on the second run?",
    "I would like a larger size of these boots.",
    "Summarise the causes of the French Revolution.",
    "Can you recommend a recipe with lentils?",
    "The tractor will not start in the field.",
    "Please enrol my daughter in the chess club.",
    "What is the distance from Earth to Saturn?",
    "Draw a chart of last quarter's sales.",
)


class Vectors:
    """Never changes. Similarities are cosines, rescaled so that unrelated texts have about 0."""

    def __init__(
        self, texts: Sequence[str], encoder: Encoder, cache: VectorCache, previous: "Vectors | None"
    ) -> None:
        self.texts = texts
        self.encoder = encoder
        every = [*texts, *UNRELATED]
        if previous and previous.encoder is encoder:
            earlier = rows_in([*previous.texts, *UNRELATED], every)
            self._matrix: NDArray[np.int16] = previous._matrix[earlier]
            new = np.flatnonzero(earlier < 0)
            if len(new):
                self._matrix[new] = _embedded([every[row] for row in new], encoder, cache, are_all=False)
        else:
            self._matrix = _embedded(every, encoder, cache, are_all=True)

        cosines = column_products(self._take(slice(len(texts), None)).T)
        self._floor = float(np.clip(cosines[np.triu_indices(len(UNRELATED), 1)].mean(), 0, 0.95))
        self._signs = Signs(self._matrix[: len(texts)]) if len(texts) > FEW_TEXTS else None

    def similarities(self, vector: Floats) -> Similarities:
        """A query's vector against every text."""

        def exact(rows: Integers | slice) -> Floats:
            return self._rescale(np.vecdot(self._matrix[rows].astype(np.float32), vector / _SCALE))

        if self._signs is None:
            return Similarities(exact(slice(len(self.texts))), None)
        return Similarities(self._signs.agreement(vector * _SCALE), exact)

    def similarities_among(self, rows: Integers) -> Floats:
        return self._rescale(column_products(self._take(rows).T))

    def _take(self, rows: Integers | slice) -> Floats:
        return self._matrix[rows] / _SCALE

    def _rescale(self, cosines: Floats) -> Floats:
        return (cosines - self._floor) / (1 - self._floor)


def _embedded(texts: list[str], encoder: Encoder, cache: VectorCache, *, are_all: bool) -> NDArray[np.int16]:
    """A row for each text. If these `are_all` that the library has, the cache forgets any others."""
    keys = [digest(text) for text in texts]
    rows = {key: row for row, key in enumerate(keys)}
    matrix = np.zeros((0, 0), dtype=np.int16)
    for some in batches(_find({key: texts[row] for key, row in rows.items()}, encoder, cache), 1_000):
        vectors = np.frombuffer(b"".join(value for _, value in some), np.float32).reshape(len(some), -1)
        if not matrix.size:
            matrix = np.empty((len(texts), vectors.shape[1]), dtype=np.int16)
        matrix[[rows[key] for key, _ in some]] = np.rint(vectors * _SCALE)
    twins = [row for row, key in enumerate(keys) if rows[key] != row]
    matrix[twins] = matrix[[rows[keys[row]] for row in twins]]
    if are_all:
        cache.keep_only(rows)
    return matrix


def _find(missing: dict[str, str], encoder: Encoder, cache: VectorCache) -> Iterator[tuple[str, bytes]]:
    """The vector of each text in `missing`, by its key: from the cache, else from the encoder."""
    for key, value in cache.read(list(missing)):
        del missing[key]
        yield key, value
    for texts in _in_steps(sorted(missing.values(), key=len)):
        embedded = dict(zip(map(digest, texts), map(np.ndarray.tobytes, encoder.encode(texts)), strict=True))
        cache.write(embedded)
        yield from embedded.items()


def _in_steps(texts: list[str]) -> Iterator[list[str]]:
    """The texts a few at a time, with a progress bar if they take long."""
    if not texts:
        return
    from tqdm import tqdm

    with tqdm(total=len(texts), desc="Indexing", unit=" texts", delay=1, file=sys.stderr) as bar:
        for step in batches(texts, TEXTS_AT_ONCE):
            yield step
            bar.update(len(step))
