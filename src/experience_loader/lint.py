"""Everything wrong with a library that shows without running it."""

from collections.abc import Iterator

from experience_loader.errors import ExperienceError, did_you_mean, nearest
from experience_loader.format import settings
from experience_loader.format.case import parse_case
from experience_loader.format.exclusions import is_doubtful
from experience_loader.format.problems import Problem
from experience_loader.format.uris import file_of
from experience_loader.gate.facts import RESERVED
from experience_loader.gate.rules import Rule
from experience_loader.library import Library, source_of
from experience_loader.stores.protocol import Store
from experience_loader.stores.shelf import Shelf


def lint(library: Library) -> Iterator[Problem]:
    source = source_of(library)
    shelf = source.catalog.shelf(fresh=True)
    yield from shelf.unreadable.values()
    yield from _in_settings(shelf)
    for experience in shelf.experiences.values():
        yield from lint_rule(source.rulebook(shelf).rule(experience))
    yield from _in_cases(source.catalog.store, shelf)


def lint_rule(rule: Rule) -> Iterator[Problem]:
    file = rule.experience.file
    yield from rule.experience.problems
    yield from rule.broken
    blocks = any(check and clause.role == "block" for clause, check in rule.clauses)
    for clause, check in rule.clauses:
        if blocks and clause.role == "exclusion" and clause.check is None:
            message = (
                "This exclusion has no check, so the experience can ask to verify a call but never stop one."
            )
            yield Problem(
                file, clause.line, message, "Give it a `when:` check if facts can decide it.", "warning"
            )
        if check and clause.role != "block" and is_doubtful(clause.text):
            effect = "excluded when it is true" if clause.role == "exclusion" else "excluded when it is false"
            fix = (
                "To leave no doubt, write 'Applies to ...' or 'Does not apply to ...' as a bullet of its own."
            )
            yield Problem(
                file,
                clause.line,
                f"With this wording of a check, the experience is {effect}.",
                fix,
                "warning",
            )
        for kind in check.kinds if check else ():
            if (close := nearest(kind, RESERVED)) and close[:3] == kind[:3].lower():
                message = f"{kind!r} is read as a kind of record."
                yield Problem(file, clause.line, message, f"Did you mean {close!r}?", "warning")


def _in_settings(shelf: Shelf) -> Iterator[Problem]:
    for name in shelf.settings.modes:
        if name not in shelf.experiences and name not in shelf.unreadable:
            fix = did_you_mean(name, shelf.experiences).strip() or "Remove it."
            yield Problem(settings.FILE, 1, f"[modes] names {name!r}, which is no experience.", fix)


def _in_cases(store: Store, shelf: Shelf) -> Iterator[Problem]:
    for name in store.listing("cases"):
        try:
            case = parse_case(name, store.read("cases", name))
        except ExperienceError as error:
            yield Problem(file_of("cases", name), 1, str(error))
        else:
            yield from case.problems
            yield from shelf.linked(case)[1]
