"""The history, for showing. A finished change never changes, so each is read once."""

from collections.abc import Collection
from weakref import WeakKeyDictionary

from experience_loader.proposals.records import Change, Warn, load_changes
from experience_loader.source import Source
from experience_loader.stores.overlay import OverlayStore
from experience_loader.stores.protocol import Drawer, Store

_finished: WeakKeyDictionary[Source, dict[str, Change]] = WeakKeyDictionary()


def changes_of(source: Source, warn: Warn | None = None) -> list[Change]:
    """The newest first."""
    store, known = source.catalog.store, _finished.get(source, {})
    ids = store.records("history")
    changes = [known[id_] for id_ in ids if id_ in known]
    changes += load_changes(_Only(store, [id_ for id_ in ids if id_ not in known]), warn)
    _finished[source] = {change.id: change for change in changes if change.finished}
    return sorted(changes, key=lambda change: (change.number, change.at, change.id), reverse=True)


class _Only(OverlayStore):
    def __init__(self, base: Store, ids: Collection[str]) -> None:
        super().__init__(base, {})
        self._ids = ids

    def records(self, drawer: Drawer) -> list[str]:
        return list(self._ids)
