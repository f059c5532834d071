"""An OpenAI-compatible embeddings endpoint."""

import time
from collections.abc import Sequence

import httpx2
import numpy as np

from experience_loader.errors import ExperienceError
from experience_loader.search.arrays import Floats, unit_length

BATCH = 32  # The most that some servers take.
QUERY_SECONDS, BATCH_SECONDS = 20, 120
RETRY_PAUSES = (0.2, 1.0)
WORTH_RETRYING = (429, 500, 502, 503, 504)


class EndpointEncoder:
    def __init__(self, url: str, *, model: str, key: str) -> None:
        """`url` is the API's base, such as `https://example.com/v1`, or its `/embeddings` route."""
        try:
            given = httpx2.URL(url)
        except httpx2.InvalidURL:
            raise ExperienceError("The encoder's URL is not valid. Check its host and port.") from None
        if not (key.isascii() and key.isprintable()):
            raise ExperienceError("EXPERIENCE_ENCODER_KEY has characters that a key cannot have.")
        base = given.path.rstrip("/").removesuffix("/embeddings") if given.path != "/" else "/v1"
        self._url = given.copy_with(path=f"{base}/embeddings")
        # A URL can carry a secret too.
        self._shown = f"{given.scheme}://{given.netloc.decode()}{self._url.path}"
        self._secrets = [secret for secret in (key, given.password, given.query.decode()) if secret]
        self._options = {"encoding_format": "float"} | ({"model": model} if model else {})
        self._client = httpx2.Client(headers={"Authorization": f"Bearer {key}"} if key else {})
        self._width = self._request(["hello"]).shape[1]
        self.identity = f"{self._shown} {model} {self._width}"

    def encode(self, texts: Sequence[str]) -> Floats:
        batches = [self._request(texts[at : at + BATCH]) for at in range(0, len(texts), BATCH)]
        if any(batch.shape[1] != self._width for batch in batches):
            raise self._error("changed the size of its vectors")
        return unit_length(np.concatenate(batches))

    def _request(self, texts: Sequence[str]) -> Floats:
        response = self._post(texts)
        for pause in RETRY_PAUSES:
            if response.status_code in WORTH_RETRYING:
                time.sleep(pause)
                response = self._post(texts)
        if not response.is_success:
            variable = "KEY" if response.status_code in (401, 403) else "MODEL"
            raise self._error(
                f"answered {response.status_code}. Check the URL and EXPERIENCE_ENCODER_{variable}",
                response.text,
            )
        try:
            rows = sorted(response.json()["data"], key=lambda row: row.get("index", 0))
            vectors = np.array([row["embedding"] for row in rows], dtype=np.float32)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._error("did not answer with embeddings", response.text) from None
        if (
            vectors.ndim != 2
            or len(vectors) != len(texts)
            or not (vectors.size and np.isfinite(vectors).all())
        ):
            raise self._error("did not answer with one vector of numbers for each text")
        return vectors

    def _post(self, texts: Sequence[str]) -> httpx2.Response:
        timeout = httpx2.Timeout(QUERY_SECONDS if len(texts) == 1 else BATCH_SECONDS, connect=5)
        try:
            return self._client.post(self._url, json={"input": list(texts), **self._options}, timeout=timeout)
        except httpx2.HTTPError as error:
            raise self._error("cannot be reached", f"{type(error).__name__}: {error}") from None

    def _error(self, what: str, detail: str = "") -> ExperienceError:
        for secret in self._secrets:
            detail = detail.replace(secret, "***")
        detail = " ".join(detail.split())[:200]
        return ExperienceError(f"The encoder at {self._shown} {what}{f' ({detail})' if detail else ''}.")
