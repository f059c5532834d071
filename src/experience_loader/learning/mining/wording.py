"""Findings, written up. Counts go to the evidence, so the text does not change with every new transcript."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from experience_loader.format.markers import BLOCKED, COMPLETED
from experience_loader.gate.names import kind_returned, singular, sounds_read_only, words
from experience_loader.learning.mining.commands import Command
from experience_loader.learning.mining.habits import Habits, Step
from experience_loader.learning.mining.lessons import Lesson
from experience_loader.learning.mining.mends import Change
from experience_loader.learning.mining.vocabulary import VERBS, listed, spoken
from experience_loader.proposals import Line

_NO_ARTICLE = frozenset(
    "all by for from in of on to up with data money information info roaming access funds".split()
)
_ARGUMENT_CHANGES = {"added": "adding {}", "dropped": "leaving out {}", "changed": "changing {}"}


def situation(action: str, command: Command | None) -> Line:
    if command:
        purpose = f"running the tests with `{action}`" if command.runs_tests else f"running `{action}`"
        return Line(f"The work calls for {purpose}.", command.test())
    verb, *rest = words(action) or ("",)
    if verb not in VERBS or not rest:
        return Line(f"The user asks for what `{action}` does.")
    is_countable = singular(rest[-1]) == rest[-1] and not _NO_ARTICLE.intersection((rest[0], rest[-1]))
    article = ("an " if rest[0][0] in "aeio" else "a ") if is_countable else ""
    return Line(f"The user wants to {verb} {article}{' '.join(rest)}.")


def approach(action: str, command: Command | None, habits: Habits, lessons: Sequence[Lesson]) -> list[Line]:
    lines = [Line(_step(step)) for step in habits.steps]
    if habits.after:
        lines.append(Line(f"If the task also needs {_names(habits.after, 'or')}, do that first."))
    if habits.before:
        lines.append(
            Line(f"If the task also needs {_names(habits.before, 'or')}, leave that until afterwards.")
        )
    for lesson in lessons:
        if condition := lesson.condition:
            lines.append(
                Line(f"It is refused if {condition.words}.", condition.check, BLOCKED, lesson.message)
            )
    if habits.confirmations:
        lines.append(Line("Tell the user exactly what will be done, and wait for a yes."))
    if command:
        working = [change.name for lesson in lessons for change in lesson.mend if change.kind == "form"]
        last = f"Run `{habits.form or next(iter(working), action)}`."
    else:
        last = f"Call `{action}`" + (
            f" with {_names(habits.arguments)}." if 0 < len(habits.arguments) <= 7 else "."
        )
    return [*lines, Line(last, marker=COMPLETED)]


def reflection(lesson: Lesson) -> Line:
    command = lesson.refused[0].command
    failure = (
        f'`{command.form}` failed with "{lesson.message}".'
        if command
        else f'Refused with "{lesson.message}".'
    )
    if lesson.mend:
        return Line(f"{failure} What worked: {listed(_mend(lesson.mend, bool(command)))}.")
    if lesson.condition:
        return Line(f"{failure} It happens when {lesson.condition.words}.")
    return Line(f"{failure} Nothing was seen to mend it.")


def _step(step: Step) -> str:
    tools, first = _names(step.actions, "or"), step.actions[0]
    if step.is_command:
        sentence = f"run {tools}"
    elif step.reads:
        sentence = f"read the {spoken(step.reads)} with {tools}"
    elif sounds_read_only(first) and (kind := kind_returned(first)):
        sentence = f"look up the {spoken(kind)} with {tools}"
    else:
        sentence = f"call {tools}"
    sentence = sentence if step.always else f"where needed, {sentence}"
    supplies = f" It gives the values for {_names(step.supplies)}." if step.supplies else ""
    return f"{sentence[0].upper()}{sentence[1:]}.{supplies}"


def _mend(changes: Sequence[Change], is_command: bool) -> Iterator[str]:
    names: dict[str, list[str]] = defaultdict(list)
    for change in changes:
        names[change.kind].append(change.name)
    if "first" in names:
        yield f"{'running' if is_command else 'calling'} {_names(names['first'])}"
    if "asked" in names:
        yield "asking the user"
    if edits := [
        phrase.format(_names(names[kind])) for kind, phrase in _ARGUMENT_CHANGES.items() if kind in names
    ]:
        yield from edits
    elif replacement := names["form"] or names["instead"]:
        yield f"using {_names(replacement, 'or')} instead"
    else:
        yield "trying again"


def _names(names: Sequence[str], last: str = "and") -> str:
    return listed((f"`{name.replace('`', '')}`" for name in names), last)
