"""Many lists of numbers in one array."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from experience_loader.search.arrays import Floats, Integers


class Runs(NamedTuple):
    """Run `n` is `values[starts[n] : starts[n + 1]]`."""

    values: NDArray[np.uint32]
    starts: Integers

    @staticmethod
    def joined(parts: Iterable["Runs"]) -> "Runs":
        every = [Runs(np.zeros(0, np.uint32), np.zeros(2, np.int64)), *parts]  # Gives the first start.
        lengths = np.concatenate([np.diff(part.starts) for part in every])
        return Runs(np.concatenate([part.values for part in every]), np.cumsum(lengths))

    @staticmethod
    def load(data: bytes) -> "Runs":
        numbers = np.frombuffer(data, dtype=np.uint32)
        return Runs(numbers[1 + numbers[0] :], numbers[1 : 1 + numbers[0]].astype(np.int64))

    def dump(self) -> bytes:
        return np.array([len(self.starts), *self.starts], dtype=np.uint32).tobytes() + self.values.tobytes()

    def take(self, numbers: Integers) -> "Runs":
        begins, ends = self.starts[numbers], self.starts[numbers + 1]
        pieces = [self.values[begin:end] for begin, end in zip(begins.tolist(), ends.tolist(), strict=True)]
        return Runs(np.concatenate(pieces), np.concatenate([[0], np.cumsum(ends - begins)]))

    def part(self, place: slice) -> "Runs":
        """Consecutive runs, without a copy."""
        starts = self.starts[place.start : place.stop + 1]
        return Runs(self.values[starts[0] : starts[-1]], starts - starts[0])

    def sums(self, weights: Floats) -> Floats:
        """For each run, which may not be empty, the total weight of its values."""
        return np.add.reduceat(weights.take(self.values), self.starts[:-1])


def owners_of(lengths: Integers) -> NDArray[np.uint32]:
    """For runs of these lengths, the number of the run at each place."""
    return np.arange(len(lengths), dtype=np.uint32).repeat(lengths)
