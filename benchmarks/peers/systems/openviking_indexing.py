"""Two ways to get a library into OpenViking. Each returns the seconds that it took.

A pack without vectors is left out: it is slower than one with them, and has each whole file embedded,
headings and all, which costs OpenViking about ten points of top-1.
"""

import hashlib
import io
import json
import subprocess
import sys
import time
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers.systems.replies import section
from benchmarks.peers.systems.vectors import encode_all
from benchmarks.peers.systems.worker import Setting
from tests.viking_server import Viking

USER = "viking://user/alice"
MEMORIES = f"{USER}/memories"
FILES_AT_ONCE = 256


def write_in_batches(viking: Viking, key: str, library: Path) -> float:
    """The ordinary way: the server is sent the files, and embeds them."""
    call = partial(viking.call, key, timeout=None)
    call("POST", "system/wait", json={})  # For a new account's own files.
    started = time.perf_counter()
    for kind in ("cases", "experiences"):
        root = f"{MEMORIES}/{kind}"
        call("POST", "fs/mkdir", json={"uri": root})
        writes = [
            {"uri": f"{root}/{file.name}", "content": _with_trailer(file), "mode": "create"}
            for file in sorted((library / kind).iterdir())
        ]
        for at in range(0, len(writes), FILES_AT_ONCE):
            batch = {"root_uri": root, "operations": writes[at : at + FILES_AT_ONCE], "wait": False}
            call("POST", "content/batch-write", json=batch)
    call("POST", "system/wait", json={})
    seconds = time.perf_counter() - started
    _check_count(viking, key, library)
    return seconds


def import_pack(viking: Viking, key: str, setting: Setting, encoder: Any) -> float:
    """The fastest way: a pack that brings its vectors, which the client makes on the clock."""
    call = partial(viking.call, key, timeout=None)
    members = _exported(setting)
    call("POST", "system/wait", json={})
    call("DELETE", "fs", params={"uri": MEMORIES, "recursive": True})  # A pack never goes over a folder.
    started = time.perf_counter()
    cases = {
        name.removeprefix("memories/files/"): section(data.decode(), "Task Signature")
        for name, data in members.items()
        if name.startswith("memories/files/cases/") and data
    }
    pack = _with_vectors(members, cases, encode_all(encoder, list(cases.values())))
    upload = call("POST", "resources/temp_upload", files={"file": ("memories.ovpack", pack)})
    call("POST", "pack/import", json={**upload, "parent": USER, "vector_mode": "require"})
    seconds = time.perf_counter() - started
    _check_count(viking, key, setting.library)
    return seconds


def _with_trailer(file: Path) -> str:
    """OpenViking embeds a case's fields, which it takes from a trailer."""
    text = file.read_text(encoding="utf-8")
    if not (signature := section(text, "Task Signature")):
        return text
    fields = {"case_name": file.stem, "task_signature": signature, "input": "", "rubric": ""}
    return f"{text}\n<!-- MEMORY_FIELDS\n{json.dumps(fields | {'memory_type': 'cases'})}\n-->"


def _exported(setting: Setting) -> dict[str, bytes]:
    pack = setting.home / "memories.ovpack"
    command = [Path(sys.executable).with_name("experience-loader"), "export", pack]
    subprocess.run([*command, "--library", setting.library, "--user", "alice"], check=True)
    with zipfile.ZipFile(pack) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _with_vectors(members: dict[str, bytes], cases: dict[str, str], vectors: np.ndarray) -> bytes:
    count, width = vectors.shape
    rows = [
        {"record_id": f"r{row}", "path": path, "kind": "file", "level": 2, "scalars": {"abstract": text}}
        | {"user_id": "alice", "vector": {"dense": {"dimensions": width, "offset": row * width}}}
        for row, (path, text) in enumerate(cases.items())
    ]
    records, dense = "".join(f"{json.dumps(row)}\n" for row in rows).encode(), vectors.astype("<f4").tobytes()

    def entry(name: str, data: bytes) -> dict[str, object]:
        return {"path": f"_ovpack/{name}", "count": count, "sha256": hashlib.sha256(data).hexdigest()}

    model = {"provider": "openai", "model": "ours", "input": "text", "dimensions": width}
    layout = {"dtype": "float32", "byte_order": "little", "dimensions": width, "embedding": model}
    index = {"records": entry("index_records.jsonl", records), "dense": entry("dense.f32", dense) | layout}
    manifest = json.dumps(json.loads(members["memories/_ovpack/manifest.json"]) | {"index": index}).encode()
    added = {"manifest.json": manifest, "index_records.jsonl": records, "dense.f32": dense}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in (members | {f"memories/_ovpack/{name}": added[name] for name in added}).items():
            archive.writestr(name, data)
    return buffer.getvalue()


def _check_count(viking: Viking, key: str, library: Path) -> None:
    indexed = viking.call(key, "GET", "debug/vector/count", params={"uri": f"{MEMORIES}/cases"})["count"]
    if indexed < (wanted := len(list((library / "cases").iterdir()))):  # Its folder overview may count too.
        raise RuntimeError(f"OpenViking indexed {indexed} of {wanted} cases.")
