"""A store's file, parsed."""

from collections.abc import Callable
from typing import TypeVar

from experience_loader.errors import ExperienceError, Unavailable
from experience_loader.format.problems import Problem
from experience_loader.format.uris import Kind, file_of
from experience_loader.stores.protocol import Store

_Parsed = TypeVar("_Parsed")


def read_parsed(
    store: Store, kind: Kind, name: str, parse: Callable[[str, bytes], _Parsed]
) -> _Parsed | Problem:
    """What the file says, or what is wrong with it."""
    try:
        return parse(name, store.read(kind, name))
    except Unavailable:
        raise  # As the file's problem, it would be remembered until the file changes.
    except ExperienceError as error:
        return Problem(file_of(kind, name), 1, str(error))
