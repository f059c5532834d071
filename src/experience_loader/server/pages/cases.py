"""Which cases link each experience, kept current without parsing them for each page."""

import threading
from collections import defaultdict
from typing import NamedTuple
from weakref import WeakKeyDictionary

from experience_loader.format.case import Case
from experience_loader.format.problems import Problem
from experience_loader.search.cases import CaseFiles
from experience_loader.search.jobs import Job
from experience_loader.source import Source
from experience_loader.stores.protocol import Store
from experience_loader.stores.shelf import Shelf

_LOOK_SECONDS = 0.1
_PAGE_SECONDS = 0.2  # The page that has the search box goes out first.


class Links(NamedTuple):
    total: int
    cases: dict[str, list[Case]]
    """By the experience that they lead to."""
    problems: list[Problem]


class _Index:
    def __init__(self, store: Store) -> None:
        self._files = CaseFiles(store)
        self._lock = threading.Lock()
        self._shelf: Shelf | None = None
        self._links = Links(0, {}, [])
        self._looking: Job[Links] | None = None
        self.is_news_to_search = False

    def links(self, shelf: Shelf) -> Links:
        """Where looking for changed cases is slow, a page does not wait for it: the next one shows them."""
        if shelf is not self._shelf:
            return self._refresh(shelf)
        if self._looking is None or self._looking.is_done_within(0):
            self._looking = Job(self._refresh, shelf)
        looking = self._looking
        return looking.result() if looking.is_done_within(_LOOK_SECONDS) else self._links

    def _refresh(self, shelf: Shelf) -> Links:
        with self._lock:
            outdated = shelf is not self._shelf
            if self._files.refresh(fresh=outdated) or outdated:
                self._links, self._shelf = self._follow(shelf), shelf
                self.is_news_to_search = True
            return self._links

    def _follow(self, shelf: Shelf) -> Links:
        cases, problems = defaultdict(list), []
        sound: dict[object, tuple[str, ...]] = {}  # Thousands of cases have the very same links.
        for _, case in sorted(self._files.files.items()):
            if isinstance(case, Problem):
                problems.append(case)
                continue
            names = sound.get(case.links)
            if names is None:
                names, broken = shelf.linked(case)
                problems += broken
                if not broken:
                    sound[case.links] = names
            problems += case.problems
            for name in names:
                cases[name].append(case)
        return Links(len(self._files.files), dict(cases), problems)


_indexes: WeakKeyDictionary[Source, _Index] = WeakKeyDictionary()
_lock = threading.Lock()


def links_of(source: Source, shelf: Shelf) -> Links:
    return _index_of(source).links(shelf)


def prepare_search(source: Source) -> None:
    """After a change, search has to fit its ranker again. Let it do so while the person types the query."""
    index = _index_of(source)
    if index.is_news_to_search:
        index.is_news_to_search = False
        timer = threading.Timer(_PAGE_SECONDS, source.searcher().warm_up)
        timer.daemon = True
        timer.start()


def _index_of(source: Source) -> _Index:
    with _lock:
        if source not in _indexes:
            _indexes[source] = _Index(source.catalog.store)
        return _indexes[source]
