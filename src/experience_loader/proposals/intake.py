"""Turns drafts into stored proposals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from experience_loader.errors import ExperienceError
from experience_loader.format.filenames import free_name, slug
from experience_loader.library import Library, source_of
from experience_loader.masking import mask
from experience_loader.proposals.draft import Draft, Revision, masked
from experience_loader.proposals.files import Files
from experience_loader.proposals.merge import revise
from experience_loader.proposals.proposal import Edit, Proposal, checked_edits
from experience_loader.proposals.proposer import Proposer, Status, trim_evidence
from experience_loader.proposals.records import decisions, save
from experience_loader.proposals.render import render_experience


class Outcome(NamedTuple):
    """What became of one draft. Drafts that were merged with each other share a proposal."""

    name: str
    status: Status
    proposal: Proposal | None = None
    """For `proposed`, and for `pending` the one that already waits."""
    detail: str = ""


@dataclass(frozen=True)
class Batch:
    outcomes: list[Outcome]
    """One for each draft, in order."""

    @property
    def proposals(self) -> list[Proposal]:
        """The new ones."""
        return self._with("proposed")

    @property
    def waiting(self) -> list[Proposal]:
        """The new ones and those that were pending already: what `--accept` should consider."""
        return self._with("proposed", "pending")

    def _with(self, *statuses: Status) -> list[Proposal]:
        found = (each.proposal for each in self.outcomes if each.status in statuses)
        return list({proposal.id: proposal for proposal in found if proposal}.values())


def propose(library: Library, drafts: Iterable[Draft]) -> Batch:
    """Mask the drafts and store whatever in them is new, as one proposal for each experience."""
    prepared = [masked(draft) for draft in drafts]
    with source_of(library).catalog.store.writing():
        proposer = Proposer(library, [draft for draft, _ in prepared])
        placed = [proposer.place(*each) for each in prepared]
        proposer.save()
    return Batch(
        [
            Outcome(
                target.name, status, target.proposal if status in ("proposed", "pending") else None, detail
            )
            for status, target, detail in placed
        ]
    )


def preview(library: Library, draft: Draft) -> Proposal:
    """The draft as a proposal that is not stored and, unless it is a `Revision`, not merged."""
    draft, notes = masked(draft)
    catalog, body = source_of(library).catalog, render_experience(draft)
    if isinstance(draft, Revision):
        name = catalog.shelf().get(draft.name).name
        before = catalog.store.read("experiences", name)
        edit = Edit("experiences", name, before, revise(before, draft))
    else:
        name = free_name(slug(draft.name), {name.casefold() for name in catalog.store.listing("experiences")})
        edit = Edit("experiences", name, None, body.encode())
    return Proposal(name=name, kind="change" if edit.before else "new", edits=[edit], notes=notes)


def ensure_writable(library: Library) -> None:
    with source_of(library).catalog.store.writing():
        pass


def propose_edits(
    library: Library, groups: Iterable[Sequence[Edit]], *, origin: str, evidence: Sequence[str] = ()
) -> Batch:
    """One proposal for each group of whole files, which the caller has masked and given free names."""
    store, outcomes = source_of(library).catalog.store, []
    lines = trim_evidence(map(mask, evidence))
    with store.writing():
        files, pending = Files(store), set(store.records("pending"))
        refused = {proposal.id: how for proposal, how in decisions(store)[1]}
        for edits in filter(None, groups):
            name = next((edit for edit in edits if edit.kind == "experiences"), edits[0]).name
            kind = "new" if all(edit.before is None for edit in edits) else "change"
            proposal = Proposal(name=name, kind=kind, edits=edits, origin=origin, evidence=lines)
            try:
                if all(files.read(edit) == edit.after for edit in checked_edits(edits)):
                    outcomes.append(Outcome(name, "known"))
                elif proposal.id in refused:
                    outcomes.append(Outcome(name, "rejected", detail=refused[proposal.id]))
                elif conflicts := files.conflicts(edits):
                    raise ExperienceError(conflicts[0])
                elif proposal.id in pending:
                    outcomes.append(Outcome(name, "pending", proposal))
                else:
                    save(store, "pending", proposal)
                    pending.add(proposal.id)
                    outcomes.append(Outcome(name, "proposed", proposal))
            except ExperienceError as error:
                outcomes.append(Outcome(name, "invalid", detail=str(error)))
    return Batch(outcomes)
