"""Proposals and past changes, read from and written to a store."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from experience_loader.errors import ExperienceError, Unavailable
from experience_loader.proposals.proposal import (
    Edit,
    Proposal,
    decode_record,
    edits_from,
    encode_record,
    typed,
)
from experience_loader.stores.protocol import Drawer, Store

_Record = TypeVar("_Record")
Warn = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Change:
    """An entry of the history. It is stored before the files are touched, and again once they all are."""

    id: str
    number: int
    at: str
    name: str
    edits: Sequence[Edit]
    proposal: Proposal | None = None
    reverts: str | None = None
    finished: bool = False

    def to_dict(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "at": self.at,
            "action": "revert" if self.reverts else "accept",
            "name": self.name,
            "origin": self.proposal and self.proposal.origin,
            "reverts": self.reverts,
            "finished": self.finished,
            "files": [edit.file for edit in self.edits if edit.action != "keep"],
        }

    def to_record(self) -> dict[str, Any]:
        record = {"number": self.number, "at": self.at, "finished": self.finished, "reverts": self.reverts}
        if self.proposal:
            return record | self.proposal.to_record()
        return record | {"name": self.name, "edits": [edit.to_record() for edit in self.edits]}

    @staticmethod
    def from_record(id: str, record: Mapping[str, Any]) -> "Change":
        proposal = None if record["reverts"] else Proposal.from_record(id, record)
        return Change(
            id=id,
            number=typed(record["number"], int),
            at=typed(record["at"], str),
            name=typed(record["name"], str),
            edits=proposal.edits if proposal else edits_from(record["edits"]),
            proposal=proposal,
            reverts=None if proposal else typed(record["reverts"], str),
            finished=typed(record["finished"], bool),
        )


def save(store: Store, drawer: Drawer, record: Proposal | Change) -> None:
    store.write_record(drawer, record.id, encode_record(record.to_record()))


def load_proposal(store: Store, id: str) -> Proposal:
    return _load(store, "pending", id, Proposal.from_record)


def load_proposals(store: Store, drawer: Drawer, warn: Warn | None = None) -> list[Proposal]:
    """The oldest first."""
    proposals = _load_all(store, drawer, Proposal.from_record, warn)
    return sorted(proposals, key=lambda proposal: (proposal.created, proposal.name, proposal.id))


def load_changes(store: Store, warn: Warn | None = None) -> list[Change]:
    """The oldest first. Two branches of a repository may have used the same number."""
    changes = _load_all(store, "history", Change.from_record, warn)
    return sorted(changes, key=lambda change: (change.number, change.at, change.id))


def decisions(store: Store) -> tuple[list[Proposal], list[tuple[Proposal, str]]]:
    """The proposals that were accepted and stand, and those that were turned down, each with how."""
    changes, undone = load_changes(store), set[str]()
    for change in reversed(changes):
        if change.reverts and change.id not in undone:
            undone.add(change.reverts)
    accepted, refused = [], []
    for change in changes:
        if change.proposal and change.id in undone:
            refused.append((change.proposal, f"The same was accepted as {change.id}, then reverted."))
        elif change.proposal and change.finished:
            accepted.append(change.proposal)
    refused += [(each, f"The same was rejected as {each.id}.") for each in load_proposals(store, "rejected")]
    return accepted, refused


def _load_all(
    store: Store, drawer: Drawer, build: Callable[[str, Mapping[str, Any]], _Record], warn: Warn | None
) -> list[_Record]:
    """One damaged file does not hide the others."""
    records = []
    for id in store.records(drawer):
        try:
            records.append(_load(store, drawer, id, build))
        except Unavailable:
            raise
        except ExperienceError as error:
            if warn:
                warn(str(error))
    return records


def _load(
    store: Store, drawer: Drawer, id: str, build: Callable[[str, Mapping[str, Any]], _Record]
) -> _Record:
    what = "change" if drawer == "history" else "proposal"
    try:
        return build(id, decode_record(store.read_record(drawer, id)))
    except Unavailable:
        raise
    except ExperienceError as error:
        raise ExperienceError(f"The {what} {id} cannot be used. {error}") from None
    except (KeyError, TypeError, ValueError, RecursionError):
        raise ExperienceError(
            f"The {what} {id} is damaged. Restore or delete {id}.json in proposals/."
        ) from None
