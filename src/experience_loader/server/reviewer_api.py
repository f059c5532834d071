"""What only a reviewer's key may do."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime

from experience_loader.events import encode_event
from experience_loader.format.settings import Mode
from experience_loader.format.uris import file_of
from experience_loader.library import source_of
from experience_loader.proposals import Edit, Proposal, review
from experience_loader.proposals.files import Files
from experience_loader.proposals.records import Change, load_proposal
from experience_loader.server import editing, shapes
from experience_loader.server.access import Refused, as_conflict
from experience_loader.server.agent_api import Object, summary, task_of
from experience_loader.server.endpoints import Call, Endpoints
from experience_loader.server.shapes import DONE
from experience_loader.stores.protocol import Store
from experience_loader.task import history_of

api = Endpoints(for_reviewers=True)


@api.at("GET", "/v1/tasks", shapes.Tasks)
def list_tasks(call: Call) -> Object:
    """List the stored tasks, the latest first."""
    return {
        "tasks": [
            task._asdict() | {name: _time(getattr(task, name)) for name in ("created", "updated", "expires")}
            for task in source_of(call.library).journal.tasks()
        ]
    }


@api.at("GET", "/v1/tasks/{id}", shapes.TaskEvents)
def show_task(call: Call, id: str) -> Object:
    """Get a task with all its events."""
    task = task_of(call, id)
    encoded = map(encode_event, list(history_of(task).events))
    return summary(task) | {"events": [{"type": name, **json.loads(fields)} for name, fields in encoded]}


@api.at("DELETE", "/v1/tasks/{id}", shapes.Done)
def delete_task(call: Call, id: str) -> object:
    """Delete a task, with the customer's data in it."""
    call.service.tasks.delete(call.library, id)
    return DONE


@api.at("GET", "/v1/proposals", shapes.Proposals)
def list_proposals(call: Call) -> Object:
    """List the pending proposals, the oldest first."""
    warnings: list[str] = []
    proposals = review.pending(call.library, warnings.append)
    return {"proposals": [proposal.to_dict() for proposal in proposals], "warnings": warnings}


@api.at("GET", "/v1/proposals/{id}", shapes.Report)
def show_proposal(call: Call, id: str) -> Object:
    """Get a proposal with its diff, evidence, replay result, lint findings and conflicts."""
    proposal = _proposal(call, id)
    return review.report(call.library, proposal, Files(_store(call))) | {"diff": _diff(proposal.edits)}


@api.at("POST", "/v1/proposals/{id}/accept", shapes.Proposal)
def accept_proposal(call: Call, id: str) -> Object:
    """Apply a proposal to the library. If one of its files has changed since, nothing is written."""
    ((proposal, reasons),) = review.accept(call.library, [_proposal(call, id)])
    if reasons:
        raise Refused(409, " ".join(reasons))
    return proposal.to_dict()


@api.at("POST", "/v1/proposals/{id}/reject", shapes.Proposal)
def reject_proposal(call: Call, id: str) -> Object:
    """Turn a proposal down, so that the same is not proposed again."""
    proposal = _proposal(call, id)
    with as_conflict():
        review.reject(call.library, [proposal])
    return proposal.to_dict()


@api.at("GET", "/v1/history", shapes.History)
def list_changes(call: Call) -> Object:
    """List the accepted, edited and reverted changes, the latest first."""
    warnings: list[str] = []
    changes = review.history(call.library, warnings.append)
    return {"changes": [change.to_dict() for change in changes], "warnings": warnings}


@api.at("GET", "/v1/history/{id}", shapes.ChangeWithDiff)
def show_change(call: Call, id: str) -> Object:
    """Get a change with its diff."""
    change = _change(call, id)
    return change.to_dict() | {"diff": _diff(change.edits)}


@api.at("POST", "/v1/history/{id}/revert", shapes.Change)
def revert_change(call: Call, id: str) -> Object:
    """Put back the bytes from before a change. The reply is a change too, which can be reverted in turn."""
    change = _change(call, id)
    with as_conflict():
        return review.revert(call.library, change).to_dict()


@api.at("GET", "/v1/files", shapes.Files)
def list_files(call: Call) -> Object:
    """List the paths of the cases and experiences."""
    listing = _store(call).listing
    return {"files": sorted(file_of(kind, name) for kind in editing.KINDS for name in listing(kind))}


@api.at("GET", "/v1/files/{path:path}", shapes.File)
def read_file(call: Call, path: str) -> Object:
    """Get a file's Markdown, and the `version` that an edit of it must name."""
    text, version = editing.read_file(call.library, path)
    return {"text": text, "version": version}


@api.at("PUT", "/v1/files/{path:path}", shapes.Saved)
def write_file(call: Call, path: str, *, text: str | None, version: str | None) -> Object:
    """Replace a file, unless it has changed since `version`. The edit goes into the history.

    A `version` of null creates the file, and a `text` of null deletes it.
    """
    version, lint = editing.write_file(call.library, path, text, version)
    return {"version": version, "lint": [problem._asdict() for problem in lint]}


@api.at("GET", "/v1/modes", shapes.Modes)
def list_modes(call: Call) -> Object:
    """Get the mode of new tasks, and the experiences that have one of their own."""
    modes = source_of(call.library).catalog.shelf(fresh=True).settings.modes
    return {"default": call.service.tasks.mode, "experiences": dict(modes)}


@api.at("PUT", "/v1/modes/{name:path}", shapes.Done)
def set_mode(call: Call, name: str, *, mode: Mode | None) -> object:
    """Give an experience a mode of its own, in every task. Null takes it away."""
    editing.set_mode(call.library, name, mode)
    return DONE


def _proposal(call: Call, id: str) -> Proposal:
    """By its whole id only: a name may have come to mean other text than the reviewer saw."""
    if id not in _store(call).records("pending"):
        raise Refused(404, "There is no such pending proposal.")
    with as_conflict():
        return load_proposal(_store(call), id)


def _change(call: Call, id: str) -> Change:
    for change in review.history(call.library):
        if change.id == id:
            return change
    raise Refused(404, "There is no such change.")


def _store(call: Call) -> Store:
    return source_of(call.library).catalog.store


def _diff(edits: Sequence[Edit]) -> str:
    return "\n".join(filter(None, (edit.diff() for edit in edits)))


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
