"""Keeps a store's cases parsed and current, so that only a changed file is read again."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache

from experience_loader.format.case import Case, parse_case
from experience_loader.format.links import Link
from experience_loader.format.problems import Problem
from experience_loader.search.cache import Cache, batches
from experience_loader.search.watch import Watch
from experience_loader.stores.parser_version import parser_version
from experience_loader.stores.protocol import Store
from experience_loader.stores.reading import read_parsed

FILES_AT_ONCE = 2_000  # The most that an interruption loses.


class CaseFiles:
    def __init__(self, store: Store) -> None:
        self.files: Mapping[str, Case | Problem] = {}
        """The same object until a case changes."""
        self._store = store
        self._watch = Watch(store)
        self._stamps: dict[str, str] = {}
        self._cache = Cache(store.identity, "cases", parser_version())

    def refresh(self, *, fresh: bool) -> bool:
        """Say whether any case differs from before. `fresh` looks even if the last look was a moment ago."""
        stamps, known = self._watch.stamps(fresh=fresh), self._stamps
        if stamps is known:
            return False
        keys = {f"{name}\n{stamp}": name for name, stamp in stamps.items() if known.get(name) != stamp}
        files = {**self.files, **dict(self._read(keys))}
        for name in known.keys() - stamps.keys():
            del files[name]
        if not known:
            self._cache.keep_only(keys)
        self._stamps = stamps
        if files == self.files:
            return False
        self.files = files
        return True

    def _read(self, keys: Mapping[str, str]) -> Iterator[tuple[str, Case | Problem]]:
        """The files that `keys` name, from the cache where it has them."""
        missing = dict(keys)
        for found in batches(self._cache.read(list(keys)), FILES_AT_ONCE):
            # One call of the JSON reader for many cases is much the faster way.
            saved = json.loads(b"[%s]" % b",".join(value for _, value in found))
            for (key, _), (*texts, links, problems) in zip(found, saved, strict=True):
                problems = tuple(Problem(*problem) for problem in problems) if problems else ()
                yield missing.pop(key), Case._make((*texts, _shared_links(*map(tuple, links)), problems))
        for some in batches(missing.items(), FILES_AT_ONCE):
            files = {key: read_parsed(self._store, "cases", name, parse_case) for key, name in some}
            # A failure to read may pass, so it is not stored.
            self._cache.write(
                {key: json.dumps(file).encode() for key, file in files.items() if isinstance(file, Case)}
            )
            yield from ((name, files[key]) for key, name in some)


@lru_cache(maxsize=4_096)
def _shared_links(*links: tuple[object, ...]) -> tuple[Link, ...]:
    """Thousands of cases have the very same links."""
    return tuple(map(Link._make, links))
