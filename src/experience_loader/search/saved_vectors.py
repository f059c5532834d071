"""Gets texts their vectors. A text is embedded once, whichever file it is in."""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from experience_loader.search.blocks import blocks_of
from experience_loader.search.cache import Cache, VectorCache, batches, digest
from experience_loader.search.encoders.protocol import Encoder

TEXTS_AT_ONCE = 512  # The most that an interruption loses. With fewer, cores idle between steps.
SCALE = np.float32(32_000)

Matrix = NDArray[np.int16]
"""Vectors times `SCALE`. Whole numbers of 16 bits halve the memory, and keep a cosine to four places."""


class SavedVectors(NamedTuple):
    by_text: VectorCache
    by_block: Cache
    """The same again, in the form that a library opens fastest from."""

    def all(self, texts: list[str], encoder: Encoder) -> Matrix:
        """A row for each text of a library. The caches forget any others."""
        blocks = blocks_of(texts)
        places = dict(blocks)
        found = {
            key: np.frombuffer(value, dtype=np.int16).reshape(len(texts[places[key]]), -1)
            for key, value in self.by_block.read(list(places))
        }
        if missing := {key: texts[place] for key, place in places.items() if key not in found}:
            matrix = self.some([text for block in missing.values() for text in block], encoder)
            ends = np.cumsum([len(block) for block in missing.values()])
            found.update(zip(missing, np.split(matrix, ends[:-1]), strict=True))
            for key in missing:
                self.by_block.write({key: found[key].tobytes()})
            self.by_block.keep_only(places)
            self.by_text.keep_only(set(map(digest, texts)))
        return np.concatenate([found[key] for key, _ in blocks])

    def some(self, texts: list[str], encoder: Encoder) -> Matrix:
        """A row for each text, of which there is at least one."""
        keys = [digest(text) for text in texts]
        rows = {key: row for row, key in enumerate(keys)}
        matrix = np.zeros((0, 0), dtype=np.int16)
        for batch in batches(self._find({key: texts[row] for key, row in rows.items()}, encoder), 1_000):
            vectors = np.frombuffer(b"".join(value for _, value in batch), np.float32).reshape(len(batch), -1)
            if not matrix.size:
                matrix = np.empty((len(texts), vectors.shape[1]), dtype=np.int16)
            matrix[[rows[key] for key, _ in batch]] = np.rint(vectors * SCALE)
        twins = [row for row, key in enumerate(keys) if rows[key] != row]
        matrix[twins] = matrix[[rows[keys[row]] for row in twins]]
        return matrix

    def _find(self, missing: dict[str, str], encoder: Encoder) -> Iterator[tuple[str, bytes]]:
        """The vector of each text in `missing`, by its key: from the cache, else from the encoder."""
        for key, value in self.by_text.read(list(missing)):
            if missing.pop(key, None) is not None:
                yield key, value
        for texts in _in_steps(sorted(missing.values(), key=len)):
            vectors = encoder.encode(texts)
            embedded = {digest(text): vector.tobytes() for text, vector in zip(texts, vectors, strict=True)}
            self.by_text.write(embedded)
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
