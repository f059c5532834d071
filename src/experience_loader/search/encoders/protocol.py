"""What search needs from an encoder."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Encoder(Protocol):
    identity: str
    """Equal for two encoders only if their vectors can be compared. Keys the index."""

    def encode(self, texts: Sequence[str]) -> Floats:
        """One vector of length 1 for each text, of which there is at least one. Thread-safe."""


def unit_length(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)
