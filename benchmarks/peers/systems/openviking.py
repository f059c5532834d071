"""An OpenViking server, with the encoder behind the embeddings endpoint that it needs."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from benchmarks.peers.systems.openviking_indexing import MEMORIES, import_pack, write_in_batches
from benchmarks.peers.systems.replies import LIMIT, reply
from benchmarks.peers.systems.worker import Setting, System, serve
from experience_loader.search.encoders import open_encoder
from tests.viking_server import Viking, embeddings_handler, free_port, server_settings, serving

CONCURRENT_EMBEDDINGS = (
    64  # Its queue is polled five times a second, so the default of 10 caps it at 50 a second.
)
KEEP_ALIVE_SECONDS = 3600


class Client:
    """The lightest there is, on one kept connection, so that the time is the server's."""

    def __init__(self, address: str, key: str = "") -> None:
        self._connection = HTTPConnection(address.removeprefix("http://"))
        self._headers = {"X-API-Key": key, "Content-Type": "application/json"}

    def ask(self, path: str, body: object = None) -> Any:
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        self._connection.request(method, path, data, self._headers)
        response = self._connection.getresponse()
        if response.status != 200:
            raise RuntimeError(f"{path} answered {response.status}: {response.read()[:500]!r}")
        return json.loads(response.read())

    def search(self, route: str, query: str, **options: object) -> list[dict[str, Any]]:
        body = {"query": query, "target_uri": f"{MEMORIES}/cases", "limit": LIMIT, **options}
        return self.ask(f"/api/v1/search/{route}", body)["result"]["memories"]

    def read(self, uri: str) -> str:
        return self.ask(f"/api/v1/content/read?{urlencode({'uri': uri})}")["result"]

    def read_experience(self, name: str) -> str:
        return self.read(f"{MEMORIES}/experiences/{name}.md")


def in_sequence(client: Client, query: str) -> str:
    """As OpenViking's own tool goes: one search, then a read of every hit and every link."""
    found = client.search("search", query)
    hits = [(hit["uri"], hit["score"], client.read(hit["uri"])) for hit in found]
    return reply(query, hits, client.read_experience)


def at_its_fastest(client: Client, query: str) -> str:
    """The cases come with the hits, and an experience is read once however many link it."""
    found = client.search("find", query, level=2, read_content=True)
    hits = [(hit["uri"], hit["score"], hit["content"]) for hit in found]
    return reply(query, hits, cache(client.read_experience))


def only_embed(client: Client, query: str) -> str:
    client.ask("/v1/embeddings", {"input": [query], "encoding_format": "base64"})
    return "{}"


@contextmanager
def opened(setting: Setting) -> Iterator[System]:
    encoder = open_encoder(setting.encoder)
    handler = embeddings_handler(lambda texts: encoder.encode(texts).tolist())
    with serving(handler) as endpoint, _server(setting, endpoint, len(encoder.encode(["a"])[0])) as viking:
        key = _kept(setting.home / "key", lambda: viking.new_user()[0])
        client = Client(viking.address, key)
        searches = {
            "openviking": partial(in_sequence, client),
            "openviking_fastest": partial(at_its_fastest, client),
            "encoder_over_http": partial(only_embed, Client(endpoint)),
        }
        indexers = {
            "openviking": partial(write_in_batches, viking, key, setting.library),
            "openviking_fastest": partial(import_pack, viking, key, setting, encoder),
        }
        yield System(searches, indexers)


@contextmanager
def _server(setting: Setting, endpoint: str, width: int) -> Iterator[Viking]:
    port, workspace = free_port(), setting.home / "data"
    settings = server_settings(port, workspace, endpoint, width)  # With tracing and the usage audit off.
    settings["embedding"]["max_concurrent"] = CONCURRENT_EMBEDDINGS
    settings["server"]["timeout_keep_alive"] = KEEP_ALIVE_SECONDS
    (setting.home / "ov.conf").write_text(json.dumps(settings), encoding="utf-8")
    command = [setting.environment / "bin" / "openviking-server", "--config", "ov.conf"]
    # Without the last, LiteLLM fetches a list of prices at every start.
    variables = os.environ | {"HOME": str(setting.home), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    with subprocess.Popen(command, cwd=setting.home, env=variables, stdin=subprocess.DEVNULL) as process:
        try:
            viking = Viking(f"http://127.0.0.1:{port}", workspace)
            _wait_until_up(viking.address, process)
            yield viking
        finally:
            process.terminate()  # And it is waited for, so that the next start has nothing to recover.


def _wait_until_up(address: str, process: subprocess.Popen[bytes]) -> None:
    while process.poll() is None:
        with suppress(OSError, RuntimeError):
            Client(address).ask("/health")
            return
        time.sleep(0.05)
    raise RuntimeError("OpenViking did not start.")


def _kept(file: Path, make: Callable[[], str]) -> str:
    if not file.exists():
        file.write_text(make(), encoding="utf-8")
    return file.read_text(encoding="utf-8")


if __name__ == "__main__":
    serve(opened)
