"""The keys of every user of a database. Nothing is cached, so a revoked key stops on all replicas at once."""

from experience_loader.journal.keys import Key
from experience_loader.stores.postgres.database import Database

_SELECT = "SELECT id, owner, role, name, created, revoked FROM experience_loader.keys"


class PostgresKeyring:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, key: Key, digest: str) -> None:
        with self._database.transaction("keys"):
            insert = "INSERT INTO experience_loader.keys VALUES (%s, %s, %s, %s, %s, %s, %s)"
            self._database.query(insert, digest, *key)

    def find(self, digest: str) -> Key | None:
        rows = self._database.query(f"{_SELECT} WHERE digest = %s", digest)
        return Key(*rows[0]) if rows else None

    def keys(self) -> list[Key]:
        return [Key(*row) for row in self._database.query(f"{_SELECT} ORDER BY created")]

    def revoke(self, id: str, at: float) -> None:
        update = "UPDATE experience_loader.keys SET revoked = %s WHERE id = %s AND revoked IS NULL"
        self._database.query(update, at, id)
