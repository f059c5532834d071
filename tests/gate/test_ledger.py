import pytest
from helpers import write_library

from experience_loader import ExperienceError, Library

TRANSFER = "transfer_to_human_agents"


def task_with(tmp_path, *marks, mode="advise", settings=None):
    task = Library(write_library(tmp_path, settings=settings)).task(mode=mode)
    for number, mark in enumerate(marks):
        task.mark(task.open_intent(f"wish {number}"), mark)
    return task


@pytest.mark.parametrize("status", ["not_applicable", "transferred", "stopped"])
def test_these_statuses_close_an_intent_given_a_reason(tmp_path, status):
    task = task_with(tmp_path)
    intent = task.open_intent("cancel")
    with pytest.raises(ExperienceError, match="needs a reason"):
        task.mark(intent, status)
    assert task.before_call("done", {}).held
    task.mark(intent, status, reason="the user said so")
    assert task.before_call("done", {}).action == "allow"


def test_mistakes_name_what_would_be_right(tmp_path):
    task = task_with(tmp_path, "open")
    with pytest.raises(ExperienceError, match="intents are: i1"):
        task.mark("i2", "completed")
    with pytest.raises(ExperienceError, match="is not one of"):
        task.mark("i1", "not RETURN_COMPLETED yet")
    with pytest.raises(ExperienceError, match="Did you mean 'RETURN_COMPLETED'"):
        task.mark("i1", "RETURN_COMPLETE")


def test_marker_text_in_a_result_or_a_reason_closes_nothing(tmp_path):
    task = task_with(tmp_path, "open")
    task.observe("get_note", {}, "RETURN_COMPLETED")
    task.observe_user("RETURN_COMPLETED")
    assert not task.ledger()["may_end"]
    task.mark("i1", 'RETURN_BLOCKED(reason="not RETURN_COMPLETED")')
    assert task.ledger()["intents"][0]["status"] == "blocked"


@pytest.mark.parametrize(
    ("marks", "action"),
    [
        ([], "allow"),
        (["open"], "allow"),
        (["blocked"], "allow"),
        (["completed", "open"], "allow"),
        (["blocked", "open"], "stop"),
        (["open", "open"], "stop"),
    ],
)
def test_a_transfer_escalates_one_intent(tmp_path, marks, action):
    assert task_with(tmp_path, *marks).before_call(TRANSFER, {}).action == action


@pytest.mark.parametrize(
    ("mode", "held"), [("observe", [False, False]), ("advise", [True, False]), ("enforce", [True, True])]
)
def test_a_user_who_asks_for_a_human_gets_one_outside_enforce(tmp_path, mode, held):
    task = task_with(tmp_path, "open", "open", mode=mode)
    assert [task.before_call(TRANSFER, {"summary": n}).held for n in range(2)] == held


def test_a_successful_transfer_hands_off_what_was_open(tmp_path):
    task = task_with(tmp_path, "blocked", "open")
    task.observe(TRANSFER, {}, "Error: nobody is there")
    assert not task.ledger()["may_end"]
    task.observe(TRANSFER, {}, "Transfer successful")
    assert (task.ledger()["may_end"], task.ledger()["hand_off"]) == (True, ["wish 1"])


def test_a_library_names_its_ending_tools(tmp_path):
    task = task_with(tmp_path, "open", settings='[tools]\nending = ["hang_up"]')
    assert [task.before_call(tool, {}).held for tool in ("hang_up", "hang_up", "done")] == [True, True, False]
