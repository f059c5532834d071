"""The encoder alone: the floor under every system's search."""

from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.peers.systems.worker import Setting, System, serve
from experience_loader.search.encoders import open_encoder


@contextmanager
def opened(setting: Setting) -> Iterator[System]:
    encoder = open_encoder(setting.encoder)

    def encode(query: str) -> str:
        encoder.encode([query])
        return "{}"

    yield System({"encoder": encode}, {})


if __name__ == "__main__":
    serve(opened)
