"""`copy`, between a folder and every kind of store."""

import json
import shutil

import pytest
from helpers import CHANGE_FLIGHTS, run_cli, write_library

from experience_loader import ExperienceError
from experience_loader.stores import open_store
from experience_loader.stores.copy import copy_library

BESIDES = {
    "library.toml": b"format = 1\r\n",
    "README.md": b"Our library.\n",
    "experiences/from_windows.md": CHANGE_FLIGHTS.replace("\n", "\r\n").encode("utf-16"),
    "experiences/billing/My Note (v2).md": b"\xef\xbb\xbf## Situation\n- A note.",
    "experiences/diagram.png": bytes(range(256)),
    "cases/empty.md": b"",
    "cases/.overview.md": b"# Cases\n",
    "trajectories/run_20260101000000.md": b"# run\n",
    "proposals/aaa.json": b'{"waits": true}',
    "proposals/rejected/bbb.json": b'{"rejected": true}',
    "proposals/history/ccc.json": b'{"done": true}',
}


def files_in(root):
    found = (path for path in root.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in found}


def add(root, files):
    for path, data in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data)
    return root


def copy(source, target, *options):
    done = run_cli("copy", source, target, "--json", *options)
    return done.returncode, json.loads(done.stdout)


@pytest.fixture
def source(tmp_path):
    return add(write_library(tmp_path / "source"), BESIDES)


def test_there_and_back_gives_the_same_bytes(source, location, tmp_path):
    before = files_in(source)
    assert copy(source, location)[0] == 0
    code, back = copy(location, tmp_path / "new" / "back")
    assert (code, sorted(back["copied"])) == (0, sorted(before))
    assert files_in(tmp_path / "new" / "back") == files_in(source) == before
    code, again = copy(source, location)
    assert (code, again["copied"], sorted(again["present"])) == (0, [], sorted(before))


def test_the_memories_that_openviking_wrote_come_back_the_same(shared, store, tmp_path):
    memories = shared / "openviking" / "user" / "alice" / "memories"
    assert not copy_library(open_store(memories, None), store).left_out
    copy_library(store, open_store(tmp_path, None))
    assert files_in(tmp_path) == files_in(memories)


def test_a_different_file_is_kept_and_named(source, store, location):
    with store.writing():
        store.write("experiences", "change_flights", b"## Situation\n- Theirs.\n")
        store.write_other("library.toml", b"# theirs\n")
    code, result = copy(source, location)
    assert code == 1
    assert [each["file"] for each in result["left_out"]] == ["library.toml", "experiences/change_flights.md"]
    after = open_store(location, None)
    assert after.read("experiences", "change_flights") == b"## Situation\n- Theirs.\n"
    assert after.read_settings() == b"# theirs\n"
    assert "refuse_cancellation" in after.listing("experiences")


def test_a_second_run_finishes_an_interrupted_copy(source, store, location, tmp_path):
    write = store.write

    def interrupted(kind, name, data):
        write(kind, name, data)
        if name == "change_flights":
            raise KeyboardInterrupt

    store.write = interrupted
    with pytest.raises(KeyboardInterrupt):
        copy_library(open_store(source, None), store)
    rest = copy_library(open_store(source, None), open_store(location, None))
    assert "cases/cancel_trip.md" in rest.copied
    assert not rest.left_out
    (tmp_path / "back").mkdir()
    copy_library(open_store(location, None), open_store(tmp_path / "back", None))
    assert files_in(tmp_path / "back") == files_in(source)


def test_a_store_that_fails_ends_the_copy(source, tmp_path):
    giving, taking = open_store(source, None), open_store(write_library(tmp_path / "to", {}), None)
    taking.write = lambda *_: shutil.rmtree(source)
    with pytest.raises(ExperienceError, match="is gone"):
        copy_library(giving, taking)


def test_a_proposal_that_was_ruled_on_does_not_wait_again(source, tmp_path):
    target = add(tmp_path / "to", {"proposals/rejected/aaa.json": BESIDES["proposals/aaa.json"]})
    assert copy(source, target)[0] == 0
    assert not (target / "proposals" / "aaa.json").exists()


def test_secrets_repositories_and_what_links_lead_to_stay_behind(source, tmp_path):
    add(source, {".env": b"KEY=1", ".git/config": b"[core]"})
    (source / "notes.txt").symlink_to(add(tmp_path, {"private.txt": b"private"}) / "private.txt")
    code, result = copy(source, tmp_path / "to")
    assert (code, [each["file"] for each in result["left_out"]]) == (1, ["notes.txt"])
    assert not {".env", ".git/config", "notes.txt"} & set(files_in(tmp_path / "to"))


def test_a_starter_becomes_a_library(tmp_path):
    done = run_cli("copy", "starter:coding", tmp_path / "to")
    assert done.stdout == f"Copied {len(files_in(tmp_path / 'to'))} files to {tmp_path / 'to'}.\n"
    assert not (tmp_path / "to" / "proposals").exists()
    assert run_cli("lint", "--library", tmp_path / "to").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("source", "./source/"), "the same library"),
        (("absent", "to"), "does not exist"),
        (("source", "starter:airline"), "read-only"),
        (("source", "notes.txt"), "is a file"),
        (("source", "notes.txt/to"), "cannot be made"),
        (("source", ""), "No library was named"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(source, tmp_path, arguments, said):
    (tmp_path / "notes.txt").touch()
    before = sorted(tmp_path.rglob("*"))
    done = run_cli("copy", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert said in done.stderr
    assert sorted(tmp_path.rglob("*")) == before


def test_a_mistyped_target_or_an_empty_source_makes_no_folder(source, tmp_path):
    (tmp_path / "empty").mkdir()
    before = set(tmp_path.rglob("*"))
    for giving, taking in (
        (source, "postgresql:/app:pw@db/x"),
        (source, source / "sub"),
        ("empty", "backup"),
    ):
        assert run_cli("copy", giving, taking, cwd=tmp_path).returncode == 1
    assert set(tmp_path.rglob("*")) == before
