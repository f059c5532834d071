"""Opens the encoder and embeds the library in the background, and decides how long a search waits."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from experience_loader.errors import ExperienceError
from experience_loader.search import encoders
from experience_loader.search.arrays import Floats, unit_length
from experience_loader.search.cache import VectorCaches
from experience_loader.search.encoders.protocol import Encoder
from experience_loader.search.jobs import Job
from experience_loader.search.ranker import Meaning
from experience_loader.search.vectors import Vectors

WAIT_SECONDS = 5.0  # Enough to load a model from disk, or to embed a small library.
GLANCE_SECONDS = 0.5  # Enough to learn that a download cannot even start.
RETRY_SECONDS = 30.0
_WINDOW = 500  # Characters: about 128 tokens of English.


class Embedder:
    def __init__(self, name: str, caches: VectorCaches) -> None:
        self.waits_for_ever = True
        self._name = name
        self._caches = caches
        self._lock = threading.Lock()
        self._turn = threading.Lock()
        self._opening: Job[Encoder] | None = None
        self._is_at_hand = False
        self._embedding: Job[Vectors] | None = None
        self._wanted: tuple[Encoder, Sequence[str]] | None = None
        self._vectors: Vectors | None = None
        self._failure = ""
        self._retry_at = 0.0

    def prepare(self, read_texts: Callable[[], Sequence[str]]) -> None:
        """Open the encoder, however long that takes, and then start to embed the texts."""
        opening = self._open() if self._name != encoders.NONE else None
        read_texts()  # Meanwhile, so that n-grams are ready.
        if opening:
            self._embed(opening.result(), read_texts())

    def begin(self, query: str) -> Callable[[Sequence[str]], Meaning | str]:
        """Start to encode `query`. Given the texts, the result gives a `Meaning`, or why there is none."""
        if self._name == encoders.NONE:
            return lambda texts: "the encoder is set to 'none'."
        opening = self._open()
        if opening is None:
            failure = self._failure
            return lambda texts: failure
        encoding = Job(_encode, opening, query) if opening.is_done_within(0) else None
        return lambda texts: self._finish(opening, encoding, query, texts)

    def _open(self) -> Job[Encoder] | None:
        with self._lock:
            if self._opening is None and time.monotonic() >= self._retry_at:
                self._is_at_hand = encoders.is_at_hand(self._name)
                self._opening = Job(encoders.open_encoder, self._name)
            return self._opening

    def _finish(
        self, opening: Job[Encoder], encoding: Job[Floats] | None, query: str, texts: Sequence[str]
    ) -> Meaning | str:
        try:
            if not self._may_wait_for(opening, WAIT_SECONDS if self._is_at_hand else GLANCE_SECONDS):
                return self._failure or "the model is still being downloaded or loaded."
            embedding = self._embed(opening.result(), texts)
            if not self._may_wait_for(embedding, WAIT_SECONDS):
                return "the library is still being indexed."
            vectors = embedding.result()
            meaning = Meaning(encoding.result() if encoding else _encode(opening, query), vectors)
        except ExperienceError as error:
            return self._give_up(error)
        self._failure = ""
        return meaning

    def _may_wait_for(self, job: Job[Any], seconds: float) -> bool:
        # After a failure, the next attempt is likely to be slow and to fail as well.
        return (self.waits_for_ever and not self._failure) or job.is_done_within(seconds)

    def _embed(self, encoder: Encoder, texts: Sequence[str]) -> Job[Vectors]:
        with self._lock:
            if self._embedding is None or self._wanted != (encoder, texts):
                self._embedding = Job(self._embed_in_turn, encoder, texts)
            self._wanted = encoder, texts  # The very same list compares at once next time.
            return self._embedding

    def _embed_in_turn(self, encoder: Encoder, texts: Sequence[str]) -> Vectors:
        with self._turn:  # An edit during a long indexing must not start the same work beside it.
            self._vectors = Vectors(texts, encoder, self._caches(encoder.identity), self._vectors)
            return self._vectors

    def _give_up(self, error: ExperienceError) -> str:
        """Do without the encoder for a while, unless the user named it and it has never worked."""
        with self._lock:
            self._opening = self._embedding = None
            if self._name != encoders.DEFAULT and self._vectors is None:
                raise error
            self._failure = f"the encoder failed. {error}"
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return self._failure


def _encode(opening: Job[Encoder], query: str) -> Floats:
    """A small model reads only the start of a text, so a long query is the mean of its windows."""
    windows = [
        query[start : start + _WINDOW] for start in range(0, max(len(query) - _WINDOW // 8, 1), _WINDOW)
    ]
    vectors = opening.result().encode(windows)
    vector: Floats = vectors[0] if len(windows) == 1 else unit_length(vectors.mean(axis=0, keepdims=True))[0]
    return vector
