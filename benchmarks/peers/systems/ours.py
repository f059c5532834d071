"""experience-loader, through its public names: the tool as an agent's loop runs it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.peers.systems.worker import Setting, System, serve
from experience_loader import Library
from experience_loader.integrations.loop import run_call
from experience_loader.search.encoders import open_encoder


@contextmanager
def opened(setting: Setting) -> Iterator[System]:
    opening = time.perf_counter()
    library = Library(setting.library, encoder=setting.encoder)
    opening_seconds = time.perf_counter() - opening

    def search(query: str) -> str:
        result = run_call(library.task(), "search_experience", {"query": query}, {})
        # A reply made without the encoder says so, and must not pass for a fast one.
        if result.is_error or "n-grams" in result.text:
            raise RuntimeError(f"Not a full-quality reply: {result.text[-500:]}")
        return result.text

    def index() -> float:
        """The first search indexes the library. As for the peers, the model is loaded beforehand."""
        _shared_while_held = open_encoder(setting.encoder)
        started = time.perf_counter()
        search("Where is my card?")
        return opening_seconds + time.perf_counter() - started

    yield System({"ours": search}, {"ours": index})


if __name__ == "__main__":
    serve(opened)
