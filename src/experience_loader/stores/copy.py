"""Copies a library from one store to another."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from experience_loader.errors import ExperienceError, Unavailable
from experience_loader.stores.layout import DRAWERS, stays_inside
from experience_loader.stores.protocol import Store


@dataclass
class Copied:
    """Files by their paths in a folder."""

    copied: list[str] = field(default_factory=list)
    present: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """With the reason for each."""


class _Part(NamedTuple):
    """The files of one sort in one store. `path` has a place for the name."""

    path: str
    names: Callable[[], Iterable[str]]
    read: Callable[[str], bytes]
    write: Callable[[str, bytes], None]


def copy_library(source: Store, target: Store) -> Copied:
    """Only adds to `target`, so a second run finishes an interrupted one."""
    if (source.identity, source.user) == (target.identity, target.user):
        raise ExperienceError("FROM and TO are the same library.")
    result = Copied()
    with target.writing():
        # A proposal that was ruled on since an earlier copy does not wait again.
        ruled_on = {f"{DRAWERS['pending']}/{id}.json" for id in _ruled_on(target) - _ruled_on(source)}
        for giving, taking in zip(_parts(source), _parts(target), strict=True):
            taken = {_folded(name) for name in taking.names()}
            for name in sorted(giving.names()):
                path = giving.path.format(name)
                try:
                    is_new = path not in ruled_on and _copy(name, giving, taking, _folded(name) in taken)
                except Unavailable:
                    raise
                except ExperienceError as error:
                    result.left_out[path] = str(error)
                else:
                    (result.copied if is_new else result.present).append(path)
                    taken.add(_folded(name))
    return result


def _copy(name: str, giving: _Part, taking: _Part, may_be_there: bool) -> bool:
    if not stays_inside(name):
        raise ExperienceError("The name could lead out of the library. Rename it.")
    data = giving.read(name)
    there = _read_if_there(taking, name) if may_be_there else None
    if there is None:
        taking.write(name, data)
    elif there != data:
        raise ExperienceError("A different file of this name is there already.")
    return there is None


def _read_if_there(part: _Part, name: str) -> bytes | None:
    """Only the store knows whether `Refund` and `refund` are one file."""
    try:
        return part.read(name)
    except ExperienceError as error:
        if isinstance(error, Unavailable) or name in part.names():
            raise
        return None


def _parts(store: Store) -> Iterator[_Part]:
    """In an order that leaves a sound library at every moment: modes before rules, links after their targets."""
    yield _Part("{}", store.others, store.read_other, store.write_other)
    for kind in ("experiences", "cases"):
        yield _Part(
            f"{kind}/{{}}.md",
            partial(store.listing, kind),
            partial(store.read, kind),
            partial(store.write, kind),
        )
    for drawer in ("history", "rejected", "pending"):
        yield _Part(
            f"{DRAWERS[drawer]}/{{}}.json",
            partial(store.records, drawer),
            partial(store.read_record, drawer),
            partial(store.write_record, drawer),
        )


def _ruled_on(store: Store) -> set[str]:
    return {*store.records("history"), *store.records("rejected")}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
