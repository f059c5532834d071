"""One step of a task: what was known, and what the gate makes of it."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from experience_loader.errors import ExperienceError
from experience_loader.gate.coding import translate_call
from experience_loader.gate.gate import Gate
from experience_loader.gate.identity import Key
from experience_loader.gate.rules import Rule
from experience_loader.gate.state import State
from experience_loader.gate.verdicts import CheckResult
from experience_loader.server.pages.recording import Recording, Step, stored
from experience_loader.server.pages.visit import Visit

_STORED, _REPLAYED = "stored:", "replayed:"


class Judged(NamedTuple):
    name: str
    result: CheckResult
    dismissed: bool


def stored_key(task_id: str) -> str:
    return _STORED + task_id


def replayed_key(number: int) -> str:
    return f"{_REPLAYED}{number}"


def open_recording(visit: Visit, key: str) -> Recording:
    number = key.removeprefix(_REPLAYED)
    if key.startswith(_REPLAYED) and number.isdecimal() and len(number) < 10:
        return visit.replays.recording(visit.library, int(number))
    if not key.startswith(_STORED):
        raise ExperienceError("No task was named. Choose one under Tasks.")
    journal, task_id = visit.source.journal, key.removeprefix(_STORED)
    log = journal.resume(task_id).read(0)
    return stored(
        task_id, log, next((iso(task.created) for task in journal.tasks() if task.id == task_id), None)
    )


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def call_of(step: Step, gate: Gate, state: State) -> tuple[str | None, dict[str, Any]]:
    """The call as checks see it. Where its arguments were not kept, there is only its subject."""
    if step.args is not None:
        return translate_call(step.tool, step.args)
    kinds = [kind for kind, known in state.facts.records.by_kind.items() if step.subject in known]
    return None, gate.subject_of(Key(kinds[0], step.subject)) if len(kinds) == 1 else {}


def judge(
    gate: Gate, state: State, rules: Iterable[Rule], tool: str | None, args: dict[str, Any]
) -> list[Judged]:
    judged = []
    for rule in rules:
        name, result = rule.experience.name, gate.assess(rule, "", args, tool)
        mode = gate.rulebook.mode_of(name, state.mode)
        bindings = (gate.view(args or verdict.subject, tool).binding for verdict in result.verdicts)
        judged.append(Judged(name, result, all(state.is_dismissed(name, each, mode) for each in bindings)))
    return judged
