"""A real OpenViking server on loopback, with an embeddings endpoint of ours behind it."""

import base64
import json
import os
import re
import socket
import struct
import subprocess
import threading
import time
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import httpx2

ROOT_KEY = "local-root-key"
START_SECONDS = 240


def count_words(texts):
    """Vectors that need no model: texts with words in common are near each other."""
    vectors = [[1e-3] * 64 for _ in texts]
    for vector, text in zip(vectors, texts, strict=True):
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode()) % len(vector)] += 1
    return vectors


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def reply(self, status, data):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler):
    """Yields the address, such as `http://127.0.0.1:50000`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Viking:
    def __init__(self, address, workspace):
        self.address = address
        self.location = f"openviking+{address}"
        self._workspace = workspace
        self._client = httpx2.Client(base_url=address, timeout=START_SECONDS, trust_env=False)
        self._accounts = count()

    def release(self):
        return self._client.get("/health").json()["version"]

    def call(self, key, method, route, **options):
        response = self._client.request(method, f"/api/v1/{route}", headers={"X-API-Key": key}, **options)
        assert response.is_success, response.text
        return response.json()["result"]

    def new_user(self):
        """The key of alice in a new account, and her memories folder on the server's disk."""
        account = f"team{os.getpid()}x{next(self._accounts)}"
        made = self.call(
            ROOT_KEY, "POST", "admin/accounts", json={"account_id": account, "admin_user_id": "alice"}
        )
        return made["user_key"], self._workspace / "viking" / account / "user" / "alice" / "memories"

    def import_pack(self, key, pack):
        """A pack never goes over what is there, so a new user's empty folder has to make way."""
        memories = "viking://user/alice/memories"
        assert self.call(key, "GET", "fs/ls", params={"uri": memories}) == []
        self.call(key, "DELETE", "fs", params={"uri": memories, "recursive": True})
        upload = self.call(
            key, "POST", "resources/temp_upload", files={"file": (pack.name, pack.read_bytes())}
        )
        self.call(key, "POST", "pack/import", json={**upload, "parent": "viking://user/alice"})

    def search(self, key, query, limit=10):
        target = "viking://user/alice/memories/cases"
        asked = {"query": query, "target_uri": target, "limit": limit, "score_threshold": 0}
        return self.call(key, "POST", "search/search", json=asked)["memories"]


def embeddings_handler(encode):
    """An OpenAI-style endpoint, for `serving`."""

    class Embeddings(Handler):
        def do_POST(self):
            asked = json.loads(self.body())
            vectors = encode([asked["input"]] if isinstance(asked["input"], str) else asked["input"])
            if asked.get("encoding_format") == "base64":
                vectors = [
                    base64.b64encode(struct.pack(f"<{len(each)}f", *each)).decode() for each in vectors
                ]
            rows = [
                {"object": "embedding", "index": at, "embedding": each} for at, each in enumerate(vectors)
            ]
            usage = {"prompt_tokens": 1, "total_tokens": 1}
            self.reply(
                200, json.dumps({"object": "list", "model": "ours", "data": rows, "usage": usage}).encode()
            )

    return Embeddings


@contextmanager
def running(program, folder, encode=count_words):
    """Start `program`, the path of `openviking-server`, with all its data in `folder`."""
    with serving(embeddings_handler(encode)) as embeddings, (folder / "server.log").open("wb") as log:
        port = free_port()
        settings = server_settings(port, folder / "data", embeddings, len(encode(["hello"])[0]))
        (folder / "ov.conf").write_text(json.dumps(settings), encoding="utf-8")
        # With a home of its own, it finds nobody's settings and leaves nothing behind.
        environment = os.environ | {"HOME": str(folder), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        command = [program, "--config", folder / "ov.conf"]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        try:
            viking = Viking(f"http://127.0.0.1:{port}", folder / "data")
            _wait_until_up(viking, process, folder / "server.log")
            yield viking
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()
            process.wait()


def server_settings(port, workspace, embeddings, width):
    return {
        "server": {
            "host": "127.0.0.1",
            "port": port,
            "root_api_key": ROOT_KEY,
            "observability": {"usage_audit": {"enabled": False}},
        },
        "storage": {"workspace": str(workspace)},
        "embedding": {
            "dense": {
                "provider": "openai",
                "api_base": f"{embeddings}/v1",
                "api_key": "unused",
                "model": "ours",
                "dimension": width,
                "input": "text",
            }
        },
        "telemetry": {"tracer": {"enabled": False}},
    }


def _wait_until_up(viking, process, log):
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx2.TransportError, KeyError):
            return viking.release()
        time.sleep(0.25)
    raise RuntimeError(f"OpenViking did not start:\n{log.read_text(errors='replace')[-3000:]}")
