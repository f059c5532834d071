"""Encoding a library for a peer, as fast as the encoder goes."""

from typing import Any

import numpy as np

TEXTS_AT_ONCE = 512


def encode_all(encoder: Any, texts: list[str]) -> np.ndarray:
    """Texts of like length go together, so that little is padding; a few at a time, to spare memory."""
    order = np.argsort([len(text) for text in texts], kind="stable")
    steps = [order[at : at + TEXTS_AT_ONCE] for at in range(0, len(order), TEXTS_AT_ONCE)]
    vectors = np.concatenate([encoder.encode([texts[row] for row in step]) for step in steps])
    return vectors[np.argsort(order)]
