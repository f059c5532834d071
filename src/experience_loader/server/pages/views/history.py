"""The changes that were made, and reverting them."""

from collections.abc import Sequence
from contextlib import suppress

from experience_loader.errors import ExperienceError
from experience_loader.proposals import Edit, review
from experience_loader.proposals.records import Change
from experience_loader.server.pages.changes import changes_of
from experience_loader.server.pages.concerned import files_for
from experience_loader.server.pages.diffs import diffs_of
from experience_loader.server.pages.visit import Page, Redirect, Visit, link

_ROWS = 50


def overview(visit: Visit) -> Page:
    warnings: list[str] = []
    changes = changes_of(visit.source, warnings.append)
    part = visit.part_of(changes, _ROWS)
    context = {
        "part": part,
        "revertible": _revertible(visit, part.items),
        "undone": _undone(changes),
        "warnings": warnings,
        "done": just_done(visit, changes),
    }
    return Page("history.html", context)


def change(visit: Visit) -> Page:
    changes = changes_of(visit.source)
    shown, full = change_named(changes, visit.text("id")), bool(visit.text("full"))
    context = {
        "change": shown,
        "diffs": diffs_of(shown.edits, full=full),
        "full": full,
        "undone": shown.id in _undone(changes),
        "revertible": bool(_revertible(visit, [shown])),
        "exists": shown.name in visit.source.catalog.shelf().experiences,
    }
    return Page("change.html", context)


def revert(visit: Visit) -> Redirect:
    undoing = review.revert(visit.library, change_named(review.history(visit.library), visit.text("id")))
    return Redirect(link("history", done=undoing.id))


def just_done(visit: Visit, changes: list[Change]) -> Change | None:
    """The address names a change, not a message, so a link cannot put words on the page."""
    return next((each for each in changes if each.id == visit.text("done")), None)


def broken_by(visit: Visit, change: Change | None) -> int:
    """How many checks in the change's files do not compile."""
    if change is None:
        return 0
    files = {edit.file for edit in change.edits}
    return sum(problem.file in files for problem in visit.source.broken(visit.source.catalog.shelf()))


def change_named(changes: list[Change], change_id: str) -> Change:
    for each in changes:
        if each.id == change_id:
            return each
    raise ExperienceError("The history has no such change.")


def _revertible(visit: Visit, changes: Sequence[Change]) -> set[str]:
    """Those whose files are still as the change left them."""
    files, ids = files_for(visit.store, [edit for each in changes for edit in each.edits]), set()
    for each in changes:
        back = [Edit(e.kind, e.name, e.after, e.before) for e in each.edits if e.action != "keep"]
        with suppress(ExperienceError):
            if not files.conflicts(back) and any(files.read(edit) != edit.after for edit in back):
                ids.add(each.id)
    return ids


def _undone(changes: list[Change]) -> set[str]:
    undone: set[str] = set()
    for each in changes:
        if each.reverts and each.id not in undone:
            undone.add(each.reverts)
    return undone
