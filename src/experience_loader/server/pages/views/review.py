"""The queue of proposals."""

from contextlib import suppress
from dataclasses import replace

from experience_loader.errors import ExperienceError
from experience_loader.format.uris import Kind
from experience_loader.learning.trial import try_all
from experience_loader.proposals import Proposal, review
from experience_loader.proposals.files import Files
from experience_loader.proposals.records import Change, load_proposal, load_proposals, save
from experience_loader.server.pages.changes import changes_of
from experience_loader.server.pages.diffs import diffs_of
from experience_loader.server.pages.views.history import change_named, just_done
from experience_loader.server.pages.visit import Page, Redirect, Visit, link
from experience_loader.stores.overlay import OverlayStore
from experience_loader.stores.protocol import Store

EDITOR = "the editor"
"""The origin of a change that a person typed."""

_NEIGHBOURS = 100


class _Concerned(OverlayStore):
    """Lists only the proposal's own cases, which spares the page a look at thousands. `accept` looks at all."""

    def __init__(self, base: Store, proposal: Proposal) -> None:
        super().__init__(base, {})
        self._cases = [edit.name for edit in proposal.edits if edit.kind == "cases"]

    def listing(self, kind: Kind) -> dict[str, str]:
        if kind != "cases":
            return super().listing(kind)
        present = {}
        for name in self._cases:
            with suppress(ExperienceError):
                self.read(kind, name)
                present[name] = ""
        return present


def queue(visit: Visit) -> Page:
    warnings: list[str] = []
    waiting = review.pending(visit.library, warnings.append)
    context = {
        "total": len(waiting),
        "warnings": warnings,
        "done": just_done(visit, changes_of(visit.source)) if visit.text("done") else None,
        "rejected": _rejected(visit, visit.text("rejected")),
    }
    if not waiting:
        return Page("review.html", context)
    at = next((at for at, proposal in enumerate(waiting) if proposal.id == visit.text("id")), 0)
    proposal, full = waiting[at], bool(visit.text("full"))
    context |= {
        "queue": waiting[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS],
        "position": at + 1,
        "previous": waiting[at - 1].id if at else None,
        "next": waiting[at + 1].id if at + 1 < len(waiting) else None,
        "proposal": proposal,
        "report": review.report(visit.library, proposal, Files(_Concerned(visit.store, proposal))),
        "diffs": diffs_of(proposal.edits, full=full),
        "full": full,
        "exists": proposal.name in visit.source.catalog.shelf().experiences,
        "conversations": len(visit.replays.conversations),
    }
    return Page("review.html", context)


def accept(visit: Visit) -> Redirect:
    change = apply(visit, waiting_proposal(visit, visit.text("id")))
    return Redirect(link("review", id=visit.text("then"), done=change.id))


def reject(visit: Visit) -> Redirect:
    proposal = waiting_proposal(visit, visit.text("id"))
    review.reject(visit.library, [proposal])
    return Redirect(link("review", id=visit.text("then"), rejected=proposal.id))


def restore(visit: Visit) -> Redirect:
    """Take a rejection back: a key is quickly pressed."""
    with visit.store.writing():
        if not (proposal := _rejected(visit, visit.text("id"))):
            raise ExperienceError("That proposal is not among the rejected.")
        save(visit.store, "pending", proposal)
        visit.store.write_record("rejected", proposal.id, None)
    return Redirect(link("review", id=proposal.id))


def undo(visit: Visit) -> Redirect:
    """Revert a change. If it was a proposal's, that waits again: the reviewer has not decided against it."""
    change = change_named(review.history(visit.library), visit.text("id"))
    undoing, proposal = review.revert(visit.library, change), change.proposal
    if proposal is None or proposal.origin == EDITOR:
        exists = change.name in visit.source.catalog.shelf().experiences
        return Redirect(
            link("experience", name=change.name, done=undoing.id)
            if exists
            else link("history", done=undoing.id)
        )
    proposal = replace(proposal, id="")
    with visit.store.writing():
        save(visit.store, "pending", proposal)
    return Redirect(link("review", id=proposal.id))


def retry(visit: Visit) -> Redirect:
    proposal, replays = waiting_proposal(visit, visit.text("id")), visit.replays
    if not replays.conversations:
        raise ExperienceError("There is nothing to replay. Start `experience-loader ui` with transcripts.")
    try_all(visit.library, [proposal], replays.conversations, now=replays.now)
    return Redirect(link("review", id=proposal.id))


def apply(visit: Visit, proposal: Proposal) -> Change:
    (ruling,) = review.accept(visit.library, [proposal])
    if ruling.reasons:
        raise ExperienceError(" ".join(ruling.reasons))
    # A change has its proposal's id only the first time that the same edit is made.
    return next(change for change in changes_of(visit.source) if list(change.edits) == list(proposal.edits))


def waiting_proposal(visit: Visit, proposal_id: str) -> Proposal:
    """By its exact id, which stands for the text that the reviewer saw."""
    if proposal_id not in visit.store.records("pending"):
        raise ExperienceError("That proposal is no longer waiting. It was decided or replaced meanwhile.")
    return load_proposal(visit.store, proposal_id)


def _rejected(visit: Visit, proposal_id: str) -> Proposal | None:
    rejected = load_proposals(visit.store, "rejected") if proposal_id else []
    return next((proposal for proposal in rejected if proposal.id == proposal_id), None)
