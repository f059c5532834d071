"""Array types, and the arithmetic that the parts of search share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.integer]

_FEW, _SLICE = 100, 24


def unit_length(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)


def column_products(columns: Floats) -> Floats:
    """`columns.T @ columns`. A few columns are done in slices so small that BLAS stays on this thread.

    Its other threads would go on spinning on the cores that the encoder needs, and stall on a busy machine.
    """
    if columns.shape[1] > _FEW:
        return columns.T @ columns
    products = np.zeros((columns.shape[1],) * 2, dtype=np.float32)
    # A copy, since with one buffer on both sides NumPy calls a routine that uses threads at any size.
    transposed = columns.T.copy(order="F")
    for at in range(0, len(columns), _SLICE):
        products += transposed[:, at : at + _SLICE] @ columns[at : at + _SLICE]
    return products


def largest(values: Floats, count: int) -> Integers:
    """Where the `count` largest values are, from the largest down."""
    places = np.arange(len(values))
    if count < len(values):
        places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")[:count]]
