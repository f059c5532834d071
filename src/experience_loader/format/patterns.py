"""Regular expressions that compile on first use, since a hook that parses nothing imports them all."""

import re
from typing import cast


class _Waiting:
    def __init__(self, source: str, flags: int) -> None:
        self._arguments = source, flags

    def __getattr__(self, name: str) -> object:
        found = getattr(re.compile(*self._arguments), name)
        setattr(self, name, found)
        return found


def regex(source: str, flags: int = 0) -> re.Pattern[str]:
    """Use it through its methods: the functions of `re` do not take it."""
    return cast("re.Pattern[str]", _Waiting(source, flags))
