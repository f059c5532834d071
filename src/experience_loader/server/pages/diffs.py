"""Edits, laid out for a page."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from experience_loader.proposals import Edit
from experience_loader.proposals.outlook import case_summary

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_KINDS = {"+": "added", "-": "removed", " ": "same"}


class Row(NamedTuple):
    kind: str
    """`added`, `removed`, `same`, or `gap` for lines that are left out."""
    number: int | None
    text: str


class Diffs(NamedTuple):
    files: list[tuple[Edit, list[Row]]]
    cases: list[tuple[Edit, str]]
    """Those that are made or deleted, each in one line."""


def diffs_of(edits: Sequence[Edit], *, full: bool = False) -> Diffs:
    """`full` shows every file as it is stored, with its trailer."""
    diffs = Diffs([], [])
    for edit in edits:
        if not full and edit.action in ("create", "delete") and (summary := case_summary(edit)):
            diffs.cases.append((edit, summary))
        elif edit.action != "keep":
            diffs.files.append((edit, list(_rows(edit.diff(brief=not full)))))
    return diffs


def _rows(diff: str) -> Iterator[Row]:
    old = new = 0
    for line in diff.split("\n")[2:]:
        if hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            if new > 1:
                yield Row("gap", None, "")
            continue
        kind = _KINDS[line[0]]
        yield Row(kind, old if kind == "removed" else new, line[1:])
        old, new = old + (kind != "added"), new + (kind != "removed")
