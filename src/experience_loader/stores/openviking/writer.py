"""Changes files on a server that has no conditional write, and that keeps a replaced file's old trailer."""

from collections.abc import Callable
from contextlib import suppress

from experience_loader.errors import ExperienceError
from experience_loader.stores.openviking.connection import Connection, Refusal, fields_of
from experience_loader.stores.openviking.content import Content
from experience_loader.stores.openviking.mirror import Mirror

_AT_THE_SAME_MOMENT = "Someone else wrote it at the same moment. Look at what it says now."


class Writer:
    """Writes to the folder of one mirror. `workshop` names a hidden folder in it that is this writer's alone."""

    def __init__(self, connection: Connection, mirror: Mirror, workshop: str) -> None:
        self._connection = connection
        self._mirror = mirror
        self._workshop = workshop

    def create(self, path: str, content: Content, *, indexed: bool = False) -> bytes:
        """Returns the file as the server stored it. `indexed` waits until the server's own search has it."""
        uri = self._uri(path)
        made = self._send(uri, content, indexed)
        if made.get("updated"):
            raise ExperienceError(_AT_THE_SAME_MOMENT)
        if uri not in made.get("created", []):
            for renamed in made.get("created", []):
                self._connection.delete("fs", uri=renamed)
            raise ExperienceError(self._connection.say("would alter the name. Use letters, digits, _ and -."))
        stored = self._mirror.download(path)
        if stored is None or not content.survives_in(Content.of(stored)):
            self.delete(path)
            raise ExperienceError(
                self._connection.say("would alter the text, as it does where a file mentions MEMORY_FIELDS.")
            )
        return stored

    def replace(self, path: str, content: Content, before_moving: Callable[[bytes], None]) -> bytes:
        """The server reads a trailer only in a new file. So one is made aside, checked, and moved over the old."""
        aside = f"{self._workshop}/{path.rpartition('/')[2]}"
        self._clear_workshop()
        try:
            stored = self.create(aside, content, indexed=True)  # The move takes along only what is indexed.
            before_moving(stored)
            self._connection.post("fs/mv", from_uri=self._uri(aside), to_uri=self._uri(path))
        finally:
            with suppress(ExperienceError):
                self._clear_workshop()
        if self._mirror.download(path) != stored:
            raise ExperienceError(_AT_THE_SAME_MOMENT)
        return stored

    def delete(self, path: str, **options: bool) -> None:
        try:
            self._connection.delete("fs", uri=self._uri(path), **options)
        except Refusal as refusal:
            if refusal.code != "NOT_FOUND":
                raise

    def _clear_workshop(self) -> None:
        self.delete(self._workshop, recursive=True)

    def _send(self, uri: str, content: Content, indexed: bool) -> dict[str, list[str]]:
        """A batch of one, since the plain write renames `My Note.md` and overwrites what has the new name."""
        operations = [{"uri": uri, "content": content.to_send(), "mode": "create"}]
        batch = {"root_uri": self._mirror.uri, "operations": operations, "wait": indexed}
        try:
            response = self._connection.post("content/batch-write", **batch)
        except Refusal as refusal:
            if refusal.code != "NOT_FOUND":
                raise
            with suppress(Refusal):  # Someone else was quicker, or the write will say what is wrong.
                self._connection.post("fs/mkdir", uri=self._mirror.uri)
            response = self._connection.post("content/batch-write", **batch)
        if not isinstance(made := fields_of(response).get("result"), dict):
            raise self._connection.not_understood()
        return made

    def _uri(self, path: str) -> str:
        return f"{self._mirror.uri}/{path}"
