"""Something wrong with a file, for `lint` and for the warnings of a reply."""

from typing import Literal, NamedTuple


class Problem(NamedTuple):
    file: str
    line: int
    message: str
    fix: str = ""
    level: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message} {self.fix}".rstrip()
