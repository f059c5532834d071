"""What a place that keeps a library has to offer."""

from typing import Protocol

from experience_loader.format.uris import Kind


class Store(Protocol):
    """One user's files. A name is a path below `cases/` or `experiences/`, in NFC, without `.md`."""

    user: str
    identity: str
    """Tells this library from every other, and is the same in every process. Keys the index and tasks."""

    def listing(self, kind: Kind) -> dict[str, str]:
        """Each file's name, with a stamp that changes whenever its content may have."""

    def read(self, kind: Kind, name: str) -> bytes:
        """The file's bytes, or an `ExperienceError` that says why not."""

    def read_settings(self) -> bytes:
        """The bytes of `library.toml`; empty when there is none."""
