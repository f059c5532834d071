"""What every store has to do, and what the product does on top of any of them."""

import json
import subprocess
import sys
import time

import pytest
from helpers import CHANGE_FLIGHTS, REFUSE_CANCELLATION, case, run_cli, see_reservation

from experience_loader import ExperienceError, Library
from experience_loader.format.trailer import with_trailer
from experience_loader.stores import open_store

TEXT = b"## Situation\n- A member lost a card.\n"
AS_SAVED = {
    "no final line end": TEXT.rstrip(),
    "blank lines around": b"\n\n" + TEXT + b"\n\n",
    "crlf and bom": b"\xef\xbb\xbf" + TEXT.replace(b"\n", b"\r\n"),
    "utf-16": TEXT.decode().encode("utf-16"),
    "trailer": with_trailer(TEXT.decode(), {"version": 3, "status": "production", "note": "卡 -->"}),
}


def put(store, kind, **files):
    with store.writing():
        for name, data in files.items():
            store.write(kind, name, data.encode() if isinstance(data, str) else data)


@pytest.fixture
def library(store, location):
    put(store, "experiences", change_flights=CHANGE_FLIGHTS, refuse_cancellation=REFUSE_CANCELLATION)
    put(
        store,
        "cases",
        later_flight=case("Change my flight to a later day", "change_flights"),
        cancel_trip=case("Cancel my reservation and refund it", "refuse_cancellation"),
    )
    return Library(location)


def within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_new_library_is_empty(store, location):
    assert store.listing("cases") == store.listing("experiences") == {}
    assert store.records("pending") == store.records("rejected") == store.records("history") == []
    assert store.read_settings() == b""
    assert store.others() == []
    assert Library(location).search("cancel my flight").candidates == []


def test_the_identity_is_the_same_each_time(store, location):
    again = open_store(location, None)
    assert (again.identity, again.user) == (store.identity, store.user)


def test_a_file_is_written_replaced_and_deleted(store, location):
    other = open_store(location, None)
    for data in (TEXT, TEXT + b"- And a key.\n"):
        put(store, "experiences", card=data)
        assert list(other.listing("experiences")) == ["card"]
        assert other.read("experiences", "card") == store.read("experiences", "card") == data
    assert store.listing("cases") == {}
    put(store, "experiences", card=None, never_there=None)
    assert other.listing("experiences") == {}
    for each in (store, other):
        with pytest.raises(ExperienceError):
            each.read("experiences", "card")


@pytest.mark.parametrize("saved", AS_SAVED)
def test_bytes_come_back_as_they_went_in(store, location, saved):
    put(store, "experiences", card=AS_SAVED[saved])
    assert open_store(location, None).read("experiences", "card") == AS_SAVED[saved]


def test_a_replaced_file_has_the_new_trailer_and_no_other(store, location):
    newer = with_trailer("## Situation\n- A card was stolen.", {"version": 4, "status": "deprecated"})
    for data in (AS_SAVED["trailer"], newer, TEXT):
        put(store, "experiences", card=data)
        assert open_store(location, None).read("experiences", "card") == data


def test_names_in_any_script_and_in_folders(store):
    names = ["预约自习室", "café", "billing/refund", "Upper-Case.v2"]
    put(store, "cases", **{name: f"# {name}\n" for name in names})
    assert sorted(store.listing("cases")) == sorted(names)
    assert [store.read("cases", name).decode() for name in names] == [f"# {name}\n" for name in names]


def test_the_stamp_changes_with_every_edit_however_quick(store, location):
    other, stamps = open_store(location, None), []
    for number in range(4):
        put(store, "experiences", card=TEXT + b"- %d\n" % number)
        stamps.append(other.listing("experiences")["card"])
        assert other.read("experiences", "card").endswith(b"- %d\n" % number)
    assert len(set(stamps)) == 4


def test_the_stamp_of_a_file_left_alone_settles(store):
    put(store, "experiences", card=TEXT)
    within(10, lambda: store.listing("experiences") == store.listing("experiences"))


def test_records_stay_in_their_drawer(store, location):
    with store.writing():
        store.write_record("pending", "b2", b"{}")
        store.write_record("pending", "a1", b"first")
        store.write_record("pending", "a1", b"second \xff\0")
        store.write_record("history", "a1", b"done")
    other = open_store(location, None)
    assert [other.records(each) for each in ("pending", "rejected", "history")] == [["a1", "b2"], [], ["a1"]]
    assert other.read_record("pending", "a1") == b"second \xff\0"
    with store.writing():
        store.write_record("pending", "a1", None)
    assert other.records("pending") == ["b2"]
    assert other.read_record("history", "a1") == b"done"
    assert other.others() == []
    with pytest.raises(ExperienceError):
        other.read_record("pending", "a1")


def test_settings_are_one_of_the_other_files(store, location):
    files = {"library.toml": b"\xef\xbb\xbfformat = 1\r\n", "trajectories/run_1.md": TEXT}
    with store.writing():
        for path, data in files.items():
            store.write_other(path, data)
    other = open_store(location, None)
    assert other.read_settings() == files["library.toml"]
    assert {path: other.read_other(path) for path in other.others()} == files
    with store.writing():
        store.write_other("library.toml", None)
    assert (other.read_settings(), other.others()) == (b"", ["trajectories/run_1.md"])


def test_another_file_cannot_lie_just_anywhere(store):
    with store.writing():
        for path in ("../x", "/x", "a\\..\\x", ".git/config", ".env", "cases/a.md", "proposals/a1.json", ""):
            with pytest.raises(ExperienceError, match="cannot be the path"):
                store.write_other(path, TEXT)
    assert store.others() == []


def test_writers_in_several_processes_take_turns(store, location):
    count = """if True:
        import sys, time
        from experience_loader.stores import open_store
        store = open_store(sys.argv[1], None)
        for _ in range(5):
            with store.writing():
                number = int(store.read_record("pending", "count"))
                time.sleep(0.02)
                store.write_record("pending", "count", b"%d" % (number + 1))
    """
    with store.writing():
        store.write_record("pending", "count", b"0")
    writers = [subprocess.Popen([sys.executable, "-c", count, location]) for _ in range(3)]
    assert [writer.wait(120) for writer in writers] == [0, 0, 0]
    assert store.read_record("pending", "count") == b"15"


def test_search_read_and_guard(library, store):
    found = library.search("cancel the reservation for a refund").candidates[0]["experiences"][0]
    assert found["uri"] == f"viking://user/{store.user}/memories/experiences/refuse_cancellation.md"
    assert "Uninsured bookings cannot be cancelled" in library.read(found["uri"])
    task = library.task(mode="enforce")
    assert task.before_call("cancel_reservation", see_reservation(task)).action == "stop"
    insured = see_reservation(task, "BBB222", insurance="yes")
    assert task.before_call("cancel_reservation", insured).action == "allow"


def test_an_open_library_sees_what_another_writes(library, store):
    assert library.search("lost card").candidates[0]["case_name"] != "lost"
    put(store, "experiences", card=TEXT)
    put(store, "cases", lost=case("I lost my card", "card"))
    within(10, lambda: library.search("lost card").candidates[0]["case_name"] == "lost")


def test_a_proposal_is_accepted_and_reverted(library, store, location, tmp_path):
    def run(*arguments):
        done = run_cli(*arguments, "--library", location, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def files():
        kinds = ("cases", "experiences")
        return {(kind, name): store.read(kind, name) for kind in kinds for name in store.listing(kind)}

    before = files()
    lesson = {"when_to_use": "A member lost a library card", "content": "Block the old card first."}
    (tmp_path / "memories.jsonl").write_text(json.dumps(lesson), encoding="utf-8")
    (proposal,) = run("import", tmp_path / "memories.jsonl")["proposals"]
    assert files() == before
    run("review", "accept", proposal["id"])
    assert "Block the old card first." in library.read(proposal["name"])
    assert (store.records("pending"), store.records("history")) == ([], [proposal["id"]])
    run("revert", proposal["id"])
    assert files() == before
