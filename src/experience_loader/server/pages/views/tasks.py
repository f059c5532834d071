"""Stored and replayed conversations."""

from collections.abc import Sequence

from experience_loader.errors import ExperienceError
from experience_loader.gate.gate import Gate
from experience_loader.learning.report import clock_warnings
from experience_loader.server.pages.moments import (
    call_of,
    iso,
    judge,
    open_recording,
    replayed_key,
    stored_key,
)
from experience_loader.server.pages.recording import Recording, stored
from experience_loader.server.pages.replays import Summary
from experience_loader.server.pages.visit import Page, Redirect, Visit
from experience_loader.transcripts.conversation import Conversation

_ROWS, _STEPS, _VERDICTS, _RECORDS = 25, 300, 15, 40


def overview(visit: Visit) -> Page:
    journal, replays = visit.source.journal, visit.replays
    wanted = visit.text("q").strip().casefold()
    tasks = visit.part_of([task for task in journal.tasks() if wanted in task.id.casefold()], _ROWS)
    rows, warnings = [], []
    for task in tasks.items:
        try:
            summary = Summary.of(0, stored(task.id, journal.resume(task.id).read(0)))
            rows.append((stored_key(task.id), summary, iso(task.updated)))
        except ExperienceError as error:
            warnings.append(f"{task.id}: {error}")
    replayed = visit.part_of(
        [each for each in replays.summaries if wanted in each.id.casefold()], _ROWS, "replayed"
    )
    context = {
        "query": visit.text("q"),
        "stored": tasks,
        "stored_rows": rows,
        "replayed": replayed,
        "replayed_rows": [(replayed_key(summary.number), summary, None) for summary in replayed.items],
        "outdated": replays.shelf is not visit.source.catalog.shelf(),
        "warnings": warnings + _clock_warnings(visit, replays.conversations),
    }
    return Page("tasks.html", context)


def replay_again(visit: Visit) -> Redirect:
    visit.replays.run(visit.library)
    return Redirect("tasks")


def timeline(visit: Visit) -> Page:
    key = visit.text("id")
    recording = open_recording(visit, key)
    steps = recording.steps
    if not steps:
        raise ExperienceError("Nothing has happened in this task yet.")
    first_objection = next((number for number, step in enumerate(steps, 1) if step.objection), len(steps))
    number = min(visit.number("step") or first_objection, len(steps))
    start = (number - 1) // _STEPS * _STEPS
    conversations = [
        each for at, each in enumerate(visit.replays.conversations, 1) if replayed_key(at) == key
    ]
    context = {
        "key": key,
        "warnings": _clock_warnings(visit, conversations),
        "recording": recording,
        "is_stored": key == stored_key(recording.id),
        "number": number,
        "start": start,
        "steps": steps[start : start + _STEPS],
    }
    return Page(
        "moment.html" if visit.text("only") else "task.html", context | _moment(visit, recording, number)
    )


def _clock_warnings(visit: Visit, conversations: Sequence[Conversation]) -> list[str]:
    clockless = sum(not (visit.replays.now or each.now) for each in conversations)
    return clock_warnings(visit.library, clockless) if clockless else []


def _moment(visit: Visit, recording: Recording, number: int) -> dict[str, object]:
    """At a call, the verdicts are those of its tool's experiences; else of those that have come up so far."""
    shelf, step = visit.source.catalog.shelf(), recording.steps[number - 1]
    state, rulebook = recording.state_at(step.seen, shelf.settings), visit.source.rulebook(shelf)
    gate = Gate(rulebook, state.facts, state.now())
    tool, args = call_of(step, gate, state) if step.tool else (None, {})
    names = (
        [rule.experience.name for rule in rulebook.for_tool(step.tool, tool or step.tool)]
        if step.tool
        else []
    )
    if not names:
        tool, args = None, {}
        names = [name for earlier in reversed(recording.steps[:number]) for name in earlier.experiences]
    names = [name for name in dict.fromkeys([*step.experiences, *names]) if name in shelf.experiences]
    rules = [rulebook.rule(shelf.experiences[name]) for name in names[:_VERDICTS]]

    records = state.facts.records
    stale = {tuple(key): tool for key, tool in records.stale.items()}
    known = [
        (kind, id_, fields, stale.get((kind, id_)))
        for kind, of_kind in records.by_kind.items()
        for id_, fields in of_kind.items()
    ]
    subject = gate.view(args, tool).binding.keys.values()
    known.sort(key=lambda record: record[:2] not in subject)
    return {
        "step": step,
        "verdicts": judge(gate, state, rules, tool, args),
        "more_verdicts": len(names[_VERDICTS:]),
        "records": known[:_RECORDS],
        "more_records": len(known[_RECORDS:]),
        "host": state.facts.host,
        "statements": [earlier.text for earlier in recording.steps[:number] if earlier.kind == "stated"],
        "dismissals": [earlier for earlier in recording.steps[:number] if earlier.kind == "dismissed"],
        "ledger": state.ledger.to_dict(),
    }
