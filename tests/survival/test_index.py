"""Whatever happens to the cache folder, search answers as it did. Nothing here knows what the files are."""

import json
import os
import random
import shutil
import time
from pathlib import Path

import pytest
import viking_server
from helpers import case
from server.serving import ok, serving
from survival.saboteur import run, run_with_read_only, some_steps

QUERY = "I want a later flight"


def flip_bytes(path):
    data, chance = bytearray(path.read_bytes()), random.Random(path.stat().st_size)
    used = [at for at, byte in enumerate(data) if byte]
    for at in chance.sample(used, min(len(used), 20)):
        data[at] ^= 1 << chance.randrange(8)
    path.write_bytes(data)


DAMAGES = {
    "flipped": flip_bytes,
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "emptied": lambda path: os.truncate(path, 0),
    "deleted": Path.unlink,
}


@pytest.fixture
def cache(monkeypatch):
    """With an encoder, so that vectors are kept too."""
    with viking_server.serving(viking_server.embeddings_handler(viking_server.count_words)) as url:
        monkeypatch.setenv("EXPERIENCE_ENCODER", f"{url}/v1")
        yield Path(os.environ["EXPERIENCE_CACHE"])


@pytest.fixture
def search(folder):
    return "search", QUERY, "--json", "--library", folder.location


def damage_all(cache, damage):
    files = [path for path in cache.rglob("*") if path.is_file()]
    assert files
    for path in files:
        DAMAGES[damage](path)


@pytest.mark.parametrize("fault", ["kill", "full"])
def test_indexing_that_is_cut_short_does_no_harm(cache, search, fault):
    right = run(*search).output
    for step in some_steps(fault):
        shutil.rmtree(cache, ignore_errors=True)
        harmed = run(*search, fault=fault, step=step)
        assert run(*search).output == right
        assert fault == "kill" or harmed.output == right
        if not harmed.was_harmed:
            break
    assert "change_flights" in right


@pytest.mark.parametrize("size", [0, 5_000, 13_000])
def test_an_index_that_may_not_grow_does_no_harm(cache, search, size):
    limited = run(*search, fault="limit", step=size)
    assert limited.code == 0 and run(*search).output == limited.output


def test_a_read_only_cache_hides_no_new_case(cache, search, folder):
    run(*search)
    Path(folder.location, "cases/new.md").write_text(case(QUERY, "refuse_cancellation"))
    done = run_with_read_only(cache, *search)
    assert (done.stderr, done.stdout) == ("", run(*search).output) and QUERY in done.stdout


def test_a_damaged_index_gives_the_same_answers(cache, search):
    right = run(*search).output
    for damage in DAMAGES:
        damage_all(cache, damage)
        assert run(*search).output == right, damage


def test_a_running_server_outlives_its_index(cache, search, folder):
    with serving(folder.location) as server:

        def wait_for(query, case_name):
            deadline = time.monotonic() + 60
            while True:
                reply = ok(server.client().post("/v1/tools/search_experience", json={"query": query}))
                if case_name in json.dumps(reply["candidates"][:1]):
                    return
                assert time.monotonic() < deadline, reply
                time.sleep(0.05)

        wait_for(QUERY, "change_flights")
        for damage in DAMAGES:
            run(*search)
            damage_all(cache, damage)
            request = f"The suitcase was {damage}"
            Path(folder.location, f"cases/{damage}.md").write_text(case(request, "refuse_cancellation"))
            wait_for(request, damage)
        assert "Traceback" not in server.log()
