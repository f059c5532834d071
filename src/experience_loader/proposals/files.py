"""A library's files, compared with edits and changed by them."""

from collections.abc import Iterable

from experience_loader.errors import ExperienceError, Unavailable
from experience_loader.format.uris import Kind, file_of
from experience_loader.proposals.proposal import Edit
from experience_loader.stores.protocol import Store


class Files:
    """The names are listed once, so keep one only for as long as other writers are kept out."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._names: dict[Kind, set[str]] = {
            kind: set(store.listing(kind)) for kind in ("cases", "experiences")
        }
        self._folded = {
            (kind, name.casefold()): name for kind, names in self._names.items() for name in names
        }

    def has(self, kind: Kind, name: str) -> bool:
        return (kind, name.casefold()) in self._folded

    def read(self, edit: Edit) -> bytes | None:
        return self._store.read(edit.kind, edit.name) if edit.name in self._names[edit.kind] else None

    def conflicts(self, edits: Iterable[Edit]) -> list[str]:
        """A file that already is as it should become is no conflict: an interrupted change can be finished."""
        return [conflict for edit in edits if (conflict := self._conflict(edit))]

    def apply(self, edits: Iterable[Edit]) -> None:
        """Experiences are written before cases and deleted after them, so no link is broken in between."""
        for edit in sorted(edits, key=lambda edit: (edit.kind == "cases") != (edit.after is None)):
            if self.read(edit) == edit.after:
                continue
            self._store.write(edit.kind, edit.name, edit.after)
            if edit.after is None:
                self._names[edit.kind].remove(edit.name)
                self._folded.pop((edit.kind, edit.name.casefold()), None)
            else:
                self._names[edit.kind].add(edit.name)
                self._folded[edit.kind, edit.name.casefold()] = edit.name

    def _conflict(self, edit: Edit) -> str | None:
        try:
            current = self.read(edit)
        except Unavailable:
            raise
        except ExperienceError as error:
            return f"{edit.file}: {error}"
        if current is None and ".md/" in edit.name.casefold():
            return f"{edit.file} would lie in a folder that is named like a file."
        namesake = self._folded.get((edit.kind, edit.name.casefold()))
        if current is None and namesake and edit.after is not None:
            return f"{file_of(edit.kind, namesake)} exists, and differs from {edit.file} in letter case only."
        if current in (edit.before, edit.after):
            return None
        if edit.before is None:
            return f"{edit.file} exists already."
        return f"{edit.file} has {'been deleted' if current is None else 'changed'} since."
