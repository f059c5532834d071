"""Keeps a store's cases parsed and current, so that only a changed file is read again."""

import json
from pathlib import Path

from experience_loader import format as format_package
from experience_loader.format.case import Case, parse_case
from experience_loader.format.links import Link
from experience_loader.format.problems import Problem
from experience_loader.search.cache import Cache, digest
from experience_loader.search.watch import Watch
from experience_loader.stores.protocol import Store
from experience_loader.stores.reading import read_parsed


class CaseFiles:
    def __init__(self, store: Store) -> None:
        self.files: dict[str, Case | Problem] = {}
        self._store = store
        self._watch = Watch(store)
        self._stamps: dict[str, str] = {}
        self._cache = Cache(store.identity, "cases", _parser_version())

    def refresh(self, *, fresh: bool) -> bool:
        """Say whether any case differs from before. `fresh` looks even if the last look was a moment ago."""
        stamps = self._watch.stamps(fresh=fresh)
        if stamps is self._stamps:
            return False
        keys = {f"{name}\n{stamp}": name for name, stamp in stamps.items()}
        files = {name: self.files[name] for name, stamp in stamps.items() if self._stamps.get(name) == stamp}
        for key, value in self._cache.read([key for key, name in keys.items() if name not in files]):
            files[keys[key]] = _load(value)
        parsed = {}
        for key, name in keys.items():
            if name not in files:
                files[name] = file = read_parsed(self._store, "cases", name, parse_case)
                if isinstance(file, Case):  # A failure to read may pass, so it is not stored.
                    parsed[key] = _dump(file)
        self._cache.write(parsed)
        self._cache.keep_only(keys)
        changed = files != self.files
        self.files, self._stamps = files, stamps
        return changed


def _parser_version() -> str:
    """Follows the parser's source, so that nobody has to remember to raise a number."""
    sources = sorted(Path(format_package.__file__).parent.glob("*.py"))
    return digest("".join(source.read_text(encoding="utf-8") for source in sources))


def _dump(case: Case) -> bytes:
    return json.dumps(case._asdict()).encode()


def _load(value: bytes) -> Case:
    saved = json.loads(value.decode())
    saved["links"] = tuple(Link(*link) for link in saved["links"])
    saved["problems"] = tuple(Problem(*problem) for problem in saved["problems"])
    return Case(**saved)
