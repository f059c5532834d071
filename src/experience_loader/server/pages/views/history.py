"""The changes that were made, and reverting them."""

from experience_loader.errors import ExperienceError
from experience_loader.proposals import review
from experience_loader.proposals.records import Change
from experience_loader.server.pages.changes import changes_of
from experience_loader.server.pages.diffs import diffs_of
from experience_loader.server.pages.visit import Page, Redirect, Visit, link

_ROWS = 50


def overview(visit: Visit) -> Page:
    warnings: list[str] = []
    changes = changes_of(visit.source, warnings.append)
    context = {
        "part": visit.part_of(changes, _ROWS),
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
        "exists": shown.name in visit.source.catalog.shelf().experiences,
    }
    return Page("change.html", context)


def revert(visit: Visit) -> Redirect:
    undoing = review.revert(visit.library, change_named(review.history(visit.library), visit.text("id")))
    return Redirect(link("history", done=undoing.id))


def just_done(visit: Visit, changes: list[Change]) -> Change | None:
    """The address names a change, not a message, so a link cannot put words on the page."""
    return next((each for each in changes if each.id == visit.text("done")), None)


def change_named(changes: list[Change], change_id: str) -> Change:
    for each in changes:
        if each.id == change_id:
            return each
    raise ExperienceError("The history has no such change.")


def _undone(changes: list[Change]) -> set[str]:
    undone: set[str] = set()
    for each in changes:
        if each.reverts and each.id not in undone:
            undone.add(each.reverts)
    return undone
