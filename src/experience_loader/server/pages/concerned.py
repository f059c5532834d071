"""The files that some edits concern, for telling whether the edits still fit."""

from collections.abc import Sequence
from contextlib import suppress

from experience_loader.errors import ExperienceError
from experience_loader.format.uris import Kind
from experience_loader.proposals import Edit
from experience_loader.proposals.files import Files
from experience_loader.stores.overlay import OverlayStore
from experience_loader.stores.protocol import Store


def files_for(store: Store, edits: Sequence[Edit]) -> Files:
    return Files(_Concerned(store, edits))


class _Concerned(OverlayStore):
    """Lists only the edits' own cases, which spares the page a look at thousands. Writing looks at all."""

    def __init__(self, base: Store, edits: Sequence[Edit]) -> None:
        super().__init__(base, {})
        self._cases = [edit.name for edit in edits if edit.kind == "cases"]

    def listing(self, kind: Kind) -> dict[str, str]:
        if kind != "cases":
            return super().listing(kind)
        present = {}
        for name in self._cases:
            with suppress(ExperienceError):
                self.read(kind, name)
                present[name] = ""
        return present
