"""Array types, and the arithmetic that the parts of search share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.integer]

_FEW = 100
_ON_ONE_THREAD = 500_000  # Multiplications. OpenBLAS takes a thread for each 262,144.


class Similarities(NamedTuple):
    """A query against every text. In a large library these are estimates, good enough to make a shortlist."""

    values: Floats
    exact: Callable[[Integers], Floats] | None
    """The true values of some rows, where `values` are estimates."""

    def of(self, rows: Integers) -> Floats:
        return self.exact(rows) if self.exact else self.values[rows]


def rows_in(earlier: Sequence[str], texts: Sequence[str]) -> Integers:
    """Where each of `texts` is in `earlier`, or -1."""
    rows = {text: row for row, text in enumerate(earlier)}
    return np.array([rows.get(text, -1) for text in texts], dtype=np.int64)


def unit_length(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)


def column_products(columns: Floats) -> Floats:
    """`columns.T @ columns`. A few columns are done in slices so small that BLAS stays on this thread.

    Its other threads would go on spinning on the cores that the encoder needs, and stall on a busy machine.
    """
    if (count := columns.shape[1]) > _FEW:
        return columns.T @ columns
    products = np.zeros((count, count), dtype=np.float32)
    # A copy, since with one buffer on both sides NumPy calls a routine that uses threads at any size.
    transposed, step = columns.T.copy(order="K"), _ON_ONE_THREAD // count**2
    for at in range(0, len(columns), step):
        products += transposed[:, at : at + step] @ columns[at : at + step]
    return products


def largest(values: Floats, count: int) -> Integers:
    """Where the `count` largest values are, from the largest down."""
    # The `count`th largest of a sample is no larger than that of all, and is much quicker to find.
    sample = values[:: max(len(values) // (16 * count), 1)]
    least = np.partition(sample, -count)[-count] if count < len(sample) else -np.inf
    places = np.flatnonzero(values >= least)
    if len(places) > 2 * count:
        places = places[values[places] >= np.partition(values[places], -count)[-count]]
    return places[np.argsort(-values[places], kind="stable")[:count]]
