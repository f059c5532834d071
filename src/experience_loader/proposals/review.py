"""Accepting, rejecting and reverting."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from experience_loader.errors import ExperienceError
from experience_loader.format.text import shorten
from experience_loader.library import Library, source_of
from experience_loader.proposals.draft import digest
from experience_loader.proposals.files import Files
from experience_loader.proposals.outlook import effects, findings
from experience_loader.proposals.proposal import Edit, Proposal, Replay, timestamp
from experience_loader.proposals.records import (
    Change,
    Warn,
    load_changes,
    load_proposal,
    load_proposals,
    save,
)
from experience_loader.stores.protocol import Store

_Named = TypeVar("_Named", Proposal, Change)


class Ruling(NamedTuple):
    proposal: Proposal
    reasons: list[str]
    """Why it was left for a person. Empty if it was accepted."""


def pending(library: Library, warn: Warn | None = None) -> list[Proposal]:
    return load_proposals(_store(library), "pending", warn)


def history(library: Library, warn: Warn | None = None) -> list[Change]:
    """The newest first."""
    return load_changes(_store(library), warn)[::-1]


def find_proposals(library: Library, names: Sequence[str]) -> list[Proposal]:
    """Each by its id, the start of its id, or the name of its experience."""
    waiting, found = pending(library), {}
    for name in names:
        if name in _store(library).records("pending"):
            found[name] = load_proposal(_store(library), name)  # A damaged one says so here.
            continue
        fitting = _named(waiting, name, "pending proposal", "review list")
        if len(fitting) > 1:
            raise _ambiguous(name, fitting)
        found[fitting[0].id] = fitting[0]
    return list(found.values())


def changes_named(changes: list[Change], name: str) -> list[Change]:
    """The change with that id, or all the changes to that experience."""
    return _named(changes, name, "change", "history")


def report(library: Library, proposal: Proposal, files: Files) -> dict[str, Any]:
    """All that a reviewer needs to know, but for the diff."""
    return proposal.to_dict() | {
        "effects": effects(proposal),
        "lint": [problem._asdict() for problem in findings(library, proposal)],
        "conflicts": files.conflicts(proposal.edits),
    }


def attach_replay(library: Library, proposal: Proposal, replay: Replay) -> Proposal:
    store, tried = _store(library), replace(proposal, replay=replay)
    with store.writing():
        if proposal.id in store.records("pending"):
            save(store, "pending", tried)
    return tried


def accept(library: Library, proposals: Iterable[Proposal], *, only_clean: bool = False) -> list[Ruling]:
    """Apply each proposal that is in no conflict. `only_clean` is the rule of `--accept`."""
    store, rulings = _store(library), []
    with store.writing():
        writer, waiting = _Writer(store), set(store.records("pending"))
        for proposal in proposals:
            reasons = [
                f"Conflict: {conflict} Nothing was overwritten. Propose it again, or reject it."
                for conflict in writer.files.conflicts(proposal.edits)[:1]
            ]
            if proposal.id not in waiting:
                reasons = ["It is no longer pending."]
            elif only_clean:
                reasons += objections(library, proposal)
            if not reasons:
                writer.commit(proposal.id, proposal.name, proposal.edits, proposal=proposal)
                store.write_record("pending", proposal.id, None)
                waiting.remove(proposal.id)
            rulings.append(Ruling(proposal, reasons))
    source_of(library).catalog.shelf(fresh=True)
    return rulings


def commit(library: Library, proposal: Proposal) -> Change:
    """Apply a reviewer's own change, which never waited. It is in the history like any other."""
    store = _store(library)
    with store.writing():
        writer = _Writer(store)
        if conflicts := writer.files.conflicts(proposal.edits):
            raise ExperienceError(f"Conflict: {conflicts[0]} Nothing was written.")
        change = writer.commit(proposal.id, proposal.name, proposal.edits, proposal=proposal)
    source_of(library).catalog.shelf(fresh=True)
    return change


def accept_clean(library: Library, proposals: Iterable[Proposal]) -> list[Ruling]:
    """`--accept`: take the proposals that lint clean and stop no accepted call in a passing run."""
    return accept(library, proposals, only_clean=True)


def objections(library: Library, proposal: Proposal) -> list[str]:
    """Why `--accept` would leave a proposal for a person."""
    reasons = [f"Lint: {problem}" for problem in findings(library, proposal)]
    if proposal.replay and (stopped := proposal.replay.right_calls_stopped):
        reasons.append(f"Replay: it stops {stopped:,} accepted call(s) in runs that passed.")
    elif proposal.replay and proposal.replay.other_stops >= proposal.replay.accepted_calls >= 2:
        reasons.append(
            f"Replay: it stops all {proposal.replay.accepted_calls:,} calls that the tool accepted."
        )
    return reasons


def reject(library: Library, proposals: Iterable[Proposal]) -> None:
    """A rejected proposal is kept, so that the same is not proposed again."""
    store = _store(library)
    with store.writing():
        waiting = set(store.records("pending"))
        for proposal in proposals:
            if proposal.id not in waiting:
                raise ExperienceError(f"The proposal {proposal.id} is no longer pending.")
            save(store, "rejected", proposal)
            store.write_record("pending", proposal.id, None)


def revert(library: Library, change: Change) -> Change:
    """Put back the bytes from before a change. That is a change too, which can be reverted in turn."""
    store = _store(library)
    edits = [
        Edit(edit.kind, edit.name, edit.after, edit.before) for edit in change.edits if edit.action != "keep"
    ]
    with store.writing():
        writer = _Writer(store)
        if conflicts := writer.files.conflicts(edits):
            raise ExperienceError(
                f"Conflict: {conflicts[0]} Revert the later changes first (see `history`), or edit it by hand."
            )
        id = digest(["revert", change.id])[:10]
        if all(writer.files.read(edit) == edit.after for edit in edits) and not writer.was_interrupted(id):
            raise ExperienceError(
                f"There is nothing to revert: the files are as they were before {change.id}."
            )
        undoing = writer.commit(id, change.name, edits, reverts=change.id)
    source_of(library).catalog.shelf(fresh=True)
    return undoing


class _Writer:
    """Use inside `Store.writing`."""

    def __init__(self, store: Store) -> None:
        self.files = Files(store)
        self._store = store
        self._changes = {change.id: change for change in load_changes(store)}
        self._ids = set(store.records("history"))
        self._number = max((change.number for change in self._changes.values()), default=0)

    def was_interrupted(self, id: str) -> bool:
        return self._free(id) in self._changes

    def commit(
        self,
        id: str,
        name: str,
        edits: Sequence[Edit],
        *,
        proposal: Proposal | None = None,
        reverts: str | None = None,
    ) -> Change:
        done = self._changes.get(id)
        if proposal and done and done.finished and all(self.files.read(edit) == edit.after for edit in edits):
            return done  # Only the proposal was left to remove.
        self._number += 1
        change = Change(
            id=self._free(id),
            number=self._number,
            at=timestamp(),
            name=name,
            edits=edits,
            proposal=proposal,
            reverts=reverts,
        )
        save(self._store, "history", change)  # The old text is safe before any of it is replaced.
        self.files.apply(edits)
        change = self._changes[change.id] = replace(change, finished=True)
        self._ids.add(change.id)
        save(self._store, "history", change)
        return change

    def _free(self, id: str) -> str:
        """The id itself, unless the same was done before. An interrupted change keeps its entry."""
        while id in self._ids and (id not in self._changes or self._changes[id].finished):
            id = digest(id)[:10]
        return id


def _named(items: list[_Named], name: str, what: str, command: str) -> list[_Named]:
    folded = unicodedata.normalize("NFC", name).casefold()
    exact = [item for item in items if item.id == folded]
    if fitting := exact or [item for item in items if item.name.casefold() == folded]:
        return fitting
    fitting = [item for item in items if len(name) >= 4 and item.id.startswith(folded)]
    if len(fitting) > 1:
        raise _ambiguous(name, fitting)
    if not fitting:
        raise ExperienceError(f"There is no {what} {shorten(name, 80)!r}. See `experience-loader {command}`.")
    return fitting


def _ambiguous(name: str, fitting: list[_Named]) -> ExperienceError:
    ids = ", ".join(item.id for item in fitting[:10])
    return ExperienceError(f"{name!r} fits more than one. Give one of these ids: {ids}.")


def _store(library: Library) -> Store:
    return source_of(library).catalog.store
