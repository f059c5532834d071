"""Embedded Chroma. It holds only ids and vectors, since files are quicker to read than its documents."""

import os
import site
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import chromadb

from benchmarks.peers.systems.replies import LIMIT, reply, section
from benchmarks.peers.systems.vectors import encode_all
from benchmarks.peers.systems.worker import Setting, System, serve


@contextmanager
def opened(setting: Setting) -> Iterator[System]:
    # The encoder comes from our install, so that Chroma's stays a default one. Its own packages go first.
    site.addsitedir(os.environ["OUR_SITE_PACKAGES"])
    from experience_loader.search.encoders import open_encoder

    encoder = open_encoder(setting.encoder)
    client = chromadb.PersistentClient(setting.home / "data", chromadb.Settings(anonymized_telemetry=False))
    cases = client.get_or_create_collection(
        "cases", embedding_function=None, configuration={"hnsw": {"space": "cosine"}}
    )

    def read(kind: str, name: str) -> str:
        with open(f"{setting.library}/{kind}/{name}.md", "rb") as file:  # noqa: PTH123 - Path is slower.
            return file.read().decode()

    def index() -> float:
        started = time.perf_counter()
        names = [file.stem for file in (setting.library / "cases").iterdir()]
        texts = {name: section(read("cases", name), "Task Signature") for name in names}
        names.sort(key=lambda name: len(texts[name]))
        most = client.get_max_batch_size()
        batches = [names[at : at + most] for at in range(0, len(names), most)]
        with ThreadPoolExecutor(1) as pool:  # One batch is added while the next is encoded.
            adding = [
                pool.submit(cases.add, batch, encode_all(encoder, [texts[name] for name in batch]))
                for batch in batches
            ]
        for added in adding:
            added.result()
        seconds = time.perf_counter() - started
        if cases.count() != len(names):
            raise RuntimeError(f"Chroma indexed {cases.count()} of {len(names)} cases.")
        return seconds

    def search(query: str) -> str:
        found = cases.query(encoder.encode([query]), n_results=LIMIT, include=["distances"])
        nearest = zip(found["ids"][0], found["distances"][0], strict=True)
        hits = [(name, 1 - distance, read("cases", name)) for name, distance in nearest]
        return reply(query, hits, cache(lambda name: read("experiences", name)))

    yield System({"chroma": search}, {"chroma": index})


if __name__ == "__main__":
    serve(opened)
