"""What search needs from an encoder."""

from collections.abc import Sequence
from typing import Protocol

from experience_loader.search.arrays import Floats


class Encoder(Protocol):
    identity: str
    """Equal for two encoders only if their vectors can be compared. Keys the index."""

    def encode(self, texts: Sequence[str]) -> Floats:
        """One vector of length 1 for each text, of which there is at least one. Thread-safe."""
