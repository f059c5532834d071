"""What a server serves: the users of one location, their keys and their libraries."""

import threading

from experience_loader.errors import ExperienceError
from experience_loader.format.settings import Mode
from experience_loader.journal.keys import digest_of, has_many_users, open_keyring
from experience_loader.library import Library, source_of
from experience_loader.server.access import Caller, Refused


class Service:
    """Every method may block, so call it on a worker thread."""

    def __init__(
        self,
        location: str,
        *,
        user: str | None = None,
        encoder: str | None = None,
        mode: Mode | None = None,
        now: str | None = None,
    ) -> None:
        self.mode: Mode = mode or "advise"
        self.now = now
        self._location, self._encoder = location, encoder
        self._keyring = open_keyring(location)
        self._has_many_users = has_many_users(location)
        self._was_closed = False
        self._lock = threading.Lock()
        self._libraries: dict[str, Library] = {}
        self._owner: str | None = None
        if not self._has_many_users or self.is_open():
            library = Library(location, user=user, encoder=encoder)
            self._owner = source_of(library).catalog.store.user
            self._libraries[self._owner] = library

    def is_open(self) -> bool:
        """Until the first key is created. Revoking keys does not open it again."""
        self._was_closed = self._was_closed or bool(self._keyring.keys())
        return not self._was_closed

    def identify(self, secret: str | None) -> Caller | None:
        """The keys are asked each time, so a revoked one fails at once, on every replica."""
        if secret is None:
            return Caller(self._owner, "agent") if self._owner and self.is_open() else None
        key = self._keyring.find(digest_of(secret))
        return Caller(key.user, key.role, key.id) if key and key.revoked is None else None

    def library(self, user: str) -> Library:
        if user not in self._libraries:
            if not user or not self._has_many_users:
                raise Refused(403, "This key's user has no library on this server.")
            try:
                library = Library(self._location, user=user, encoder=self._encoder)
            except ExperienceError:  # Its message may name the other users.
                raise Refused(403, "This key's user has no library on this server.") from None
            with self._lock:
                self._libraries.setdefault(user, library)
        return self._libraries[user]
