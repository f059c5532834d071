import pytest
from helpers import see_reservation, write_library

from experience_loader import Library

BASIC = '`when: reservation.cabin == "basic_economy"`'


def task_with(tmp_path, situation, approach=""):
    return Library(
        write_library(tmp_path, {"e": f"## Situation\n{situation}\n## Approach\n{approach}"})
    ).task()


@pytest.mark.parametrize(
    ("situation", "status"),
    [
        (f"- Not for basic economy {BASIC}", "checks_pass"),
        (f"- Basic economy {BASIC}", "excluded"),
        (
            f"- Not for the others `when: reservation.cabin != 'x'`\n- Gold `when: user.gold`\n- {BASIC}",
            "excluded",
        ),
        (f"- Not for basic economy {BASIC}\n- Gold `when: user.gold`\n- Not for pets", "needs_facts"),
        (f"- Not for basic economy {BASIC}\n- Not for pets", "needs_judgement"),
        ("- Any booking", "needs_judgement"),
        ("- Not for broken `when: reservation.cabin =`", "needs_judgement"),
        (f"- Broken `when: reservation.cabin =`\n- Not for basic economy {BASIC}", "needs_judgement"),
        (f"- Large `when: args.amount > 5`\n- Not for basic economy {BASIC}", "needs_judgement"),
        ("- An error `when: reservation.cabin > 3`", "needs_facts"),
        ("- No answer `when: reservation.cabin`", "needs_facts"),
        ("- Endless `when: size(lists.range(100000000)) > 0`", "needs_facts"),
    ],
)
def test_the_first_status_that_fits(tmp_path, situation, status):
    task = task_with(tmp_path, situation)
    see_reservation(task)
    assert task.check("e").status == status


def test_a_verdict_carries_its_evidence(tmp_path):
    task = Library(write_library(tmp_path)).task()
    missing = task.check("change_flights").to_dict()["missing"]
    assert [(gap["fact"], gap["tool"]) for gap in missing] == [("reservation", "get_reservation_details")]
    subject = see_reservation(task, cabin="basic_economy")
    (verdict,) = task.check("change_flights").to_dict()["verdicts"]
    assert (verdict["status"], verdict["subject"], verdict["record"]) == (
        "excluded",
        subject,
        "reservation AAA111",
    )
    assert [clause["outcome"] for clause in verdict["clauses"]] == ["prose", "true", "waiting"]
    assert verdict["clauses"][1]["values"] == {"reservation.cabin": "basic_economy"}


def test_the_item_that_decided_a_loop_and_the_totals_are_evidence(tmp_path):
    check = "sum(reservation.legs.map(l, l.price)) > 5 && reservation.legs.exists(leg, leg.flown)"
    task = task_with(tmp_path, f"- It `when: {check}`")
    see_reservation(task, legs=[{"price": 4, "flown": False}, {"price": 3, "flown": True}])
    values = task.check("e").to_dict()["verdicts"][0]["clauses"][0]["values"]
    assert values["leg"] == {"price": 3, "flown": True}
    assert values["sum(reservation.legs.map(l, l.price))"] == 7


def test_records_that_disagree_need_a_subject(tmp_path):
    task = Library(write_library(tmp_path)).task()
    basic, economy = see_reservation(task, cabin="basic_economy"), see_reservation(task, "BBB222")
    result = task.check("change_flights")
    assert [verdict.status for verdict in result.verdicts] == ["excluded", "checks_pass"]
    assert (result.status, result.to_dict()["missing"][0]["fact"]) == ("needs_facts", "subject")
    assert task.check("change_flights", subject=basic).status == "excluded"
    assert task.check("change_flights", subject=economy).status == "checks_pass"
    assert task.check("change_flights", subject={"reservation_id": "unread"}).status == "needs_facts"


def test_a_record_that_another_points_to_is_no_subject_of_its_own(tmp_path):
    task = task_with(tmp_path, f"- Gold `when: user.gold`\n- Not for basic economy {BASIC}")
    task.observe("get_user", {}, {"user_id": "u1", "gold": True})
    subjects = [see_reservation(task), see_reservation(task, "BBB222")]
    result = task.check("e")
    assert (result.status, [verdict.subject for verdict in result.verdicts]) == ("checks_pass", subjects)


def test_what_is_stated_is_kept_for_its_subject_alone(tmp_path):
    task = task_with(tmp_path, '- Ill `when: stated.reason == "illness" && reservation.cabin != ""`')
    first = see_reservation(task)
    assert task.check("e").to_dict()["missing"][0]["fact"] == "stated.reason"
    assert task.check("e", stated={"reason": "illness"}).status == "checks_pass"
    second = see_reservation(task, "BBB222")
    assert task.check("e", subject=second).status == "needs_facts"
    assert (
        task.check("e", subject=second | {"user_id": "u1"}, stated={"reason": "plans"}).status == "excluded"
    )
    assert (task.check("e", subject=first).status, task.check("e", subject=second).status) == (
        "checks_pass",
        "excluded",
    )


def test_a_check_on_arguments_waits_for_them(tmp_path):
    task = Library(write_library(tmp_path)).task()
    subject = see_reservation(task)
    assert task.check("change_flights").status == "checks_pass"
    result = task.check("change_flights", args=subject | {"payment_id": "certificate_1"})
    assert result.to_dict()["verdicts"][0]["clauses"][2]["outcome"] == "true"
    assert "pay by card" in str(result)


@pytest.mark.parametrize(
    ("cabin", "points"), [("basic_economy", True), ("economy", False), ("business", False)]
)
def test_code_points_at_a_prose_clause_but_never_decides_it(tmp_path, cabin, points):
    task = task_with(tmp_path, "- Change flights. Does not apply to basic economy.")
    see_reservation(task, cabin=cabin)
    result = task.check("e")
    assert result.status == "needs_judgement"
    assert ('mentions "basic economy", and reservation AAA111 has cabin' in str(result)) == points
    assert ("mentions" in str(result)) == points
