"""One encoder's vectors for a library. A text is embedded once, whichever file it is in."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np

from experience_loader.search.arrays import Floats, Integers, column_products
from experience_loader.search.cache import VectorCache, digest
from experience_loader.search.encoders.protocol import Encoder

TEXTS_AT_ONCE = 128  # The most that an interruption loses.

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
        self._rows = {text: row for row, text in enumerate(every)}

        found = self._find(cache, previous)
        for count, (text, vector) in enumerate(found):
            if not count:
                self._matrix = np.empty((len(every), len(vector)), dtype=np.float32)
            self._matrix[self._rows[text]] = vector
        for row, text in enumerate(every):
            if self._rows[text] != row:  # A text that occurs twice.
                self._matrix[row] = self._matrix[self._rows[text]]

        unrelated = self._matrix[len(texts) :]
        cosines = column_products(unrelated.T)[np.triu_indices(len(unrelated), 1)]
        self._floor = float(np.clip(cosines.mean(), 0, 0.95))

    def similarities(self, vector: Floats) -> Floats:
        """A query's vector against every text."""
        return self._rescale(np.vecdot(self._matrix[: len(self.texts)], vector))

    def similarities_among(self, rows: Integers) -> Floats:
        return self._rescale(column_products(self._matrix[rows].T))

    def _rescale(self, cosines: Floats) -> Floats:
        return (cosines - self._floor) / (1 - self._floor)

    def _find(self, cache: VectorCache, previous: "Vectors | None") -> Iterator[tuple[str, Floats]]:
        """Each distinct text's vector: from memory, else from the cache, else from the encoder."""
        known = previous._rows if previous and previous.encoder is self.encoder else {}
        keys = {digest(text): text for text in self._rows}
        missing = {key: text for key, text in keys.items() if text not in known}
        if previous:
            yield from ((text, previous._matrix[known[text]]) for text in self._rows if text in known)
        for key, value in cache.read(list(missing)):
            yield missing.pop(key), np.frombuffer(value, dtype=np.float32)
        for texts in _in_steps(sorted(missing.values(), key=len)):
            embedded = list(zip(texts, self.encoder.encode(texts), strict=True))
            cache.write({digest(text): vector.tobytes() for text, vector in embedded})
            yield from embedded
        cache.keep_only(keys)


def _in_steps(texts: list[str]) -> Iterator[list[str]]:
    """The texts a few at a time, with a progress bar if they take long."""
    if not texts:
        return
    from tqdm import tqdm

    with tqdm(total=len(texts), desc="Indexing", unit=" texts", delay=1, file=sys.stderr) as bar:
        for at in range(0, len(texts), TEXTS_AT_ONCE):
            step = texts[at : at + TEXTS_AT_ONCE]
            yield step
            bar.update(len(step))
