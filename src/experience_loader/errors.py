"""The one exception that callers need to catch."""

from collections.abc import Iterable


class ExperienceError(ValueError):
    """Bad input or a broken library. The message is one line that names the cause and the fix."""


class Unavailable(ExperienceError):
    """A store or the journal cannot be reached. The same call may work later."""


def nearest(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """The known name that `name` is most likely a misspelling of."""
    import difflib  # Only mistakes pay for the import.

    folded = {candidate.casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.casefold()[:200], folded, n=1, cutoff=likeness)
    return folded[close[0]] if close else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no name is close."""
    close = nearest(name, known)
    return f" Did you mean {close!r}?" if close else ""
