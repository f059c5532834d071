"""The records that tool results have shown, and the ones that a call or a subject is about."""

from collections.abc import Callable
from typing import Any, NamedTuple

from experience_loader.events import Called
from experience_loader.format.settings import Settings
from experience_loader.gate.identity import Found, Key, RecordFinder, as_id, declared_key, ids_in
from experience_loader.gate.names import (
    id_kind,
    is_listed,
    kind_returned,
    mention,
    singular,
    sounds_read_only,
)

_MEANS = ("payment", "new_", "card", "request", "idempotency")
_OWNERS = ("user", "customer", "account", "member", "client", "tenant", "organization")


class Binding(NamedTuple):
    """The records that some arguments name, read yet or not."""

    args: dict[str, Any]
    keys: dict[str, Key]
    subject: Key | None
    """The most specific of them."""
    named: tuple[Key, ...] = ()
    """Those that the arguments name themselves, not through another record."""


class Records:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.by_kind: dict[str, dict[str, dict[str, Any]]] = {}
        self.stale: dict[Key, str] = {}
        """The records that a call may have changed, with its tool."""
        self.readers: dict[str, str] = {}
        """For each kind, a read-only tool that has given it."""

    def get(self, key: Key) -> dict[str, Any] | None:
        return self.by_kind.get(key.kind, {}).get(key.id)

    def absorb(self, call: Called) -> None:
        if not call.ok:
            return
        found = list(RecordFinder(call.tool, call.args, self.settings.records).find(call.result))
        if self.is_read_only(call.tool, call.read_only):
            for key, _ in found[:1]:
                self.readers[key.kind] = call.tool
        elif (subject := self.bind(call.tool, call.args).subject) and not self._shows(subject, found):
            self.stale[subject] = call.tool
            found = [(key, fields) for key, fields in found if key != subject]
        for key, fields in found:
            self._update(key, fields)

    def is_read_only(self, tool: str, annotation: bool | None = None) -> bool:
        if is_listed(tool, self.settings.writes):
            return False
        if is_listed(tool, self.settings.read_only):
            return True
        return sounds_read_only(tool) if annotation is None else annotation

    def _shows(self, subject: Key, found: list[Found]) -> bool:
        """Whether a write shows what became of its record, as `{"order_id": 7, "ok": true}` does not."""
        known = self.get(subject)
        return known is None or any(key == subject and _details(new) & known.keys() for key, new in found)

    def _update(self, key: Key, fields: dict[str, Any]) -> None:
        records = self.by_kind.setdefault(key.kind, {})
        if key not in self.stale:
            records[key.id] = records[key.id] | fields if key.id in records else fields
        elif _details(fields):
            del self.stale[key]
            records[key.id] = fields

    def bind(
        self, tool: str, args: dict[str, Any], is_kind: Callable[[str], bool] = lambda _: False
    ) -> Binding:
        """`is_kind` tells the kinds that checks speak of, though no such record may have been seen."""
        named = {kind: Key(kind, id_) for kind, id_ in ids_in(args).items()}
        if own := as_id(args.get("id")):
            kind = kind_returned(tool) or ""
            named.setdefault(kind, Key(kind, own))
        named |= {kind.name: key for kind in self.settings.records if (key := declared_key(kind, args))}

        keys, meant = dict(named), dict(named)
        by_value: dict[str, set[Key]] = {}
        for kind, key in named.items():
            holders = (
                [] if kind in self.by_kind else [k for k, known in self.by_kind.items() if key.id in known]
            )
            if len(holders) == 1 and not is_kind(kind):
                meant[kind] = Key(holders[0], key.id)
                by_value.setdefault(holders[0], set()).add(meant[kind])
        for kind, candidates in by_value.items():
            if len(candidates) == 1:
                keys.setdefault(kind, *candidates)

        subject = self._most_specific(tool, meant)
        waiting = [subject, *keys.values()] if subject else []
        while waiting:
            for kind, linked in self.links(waiting.pop(0)).items():
                if kind not in keys and kind not in by_value:
                    keys[kind] = linked
                    waiting.append(linked)
        return Binding(args, keys, subject, tuple(meant.values()))

    def links(self, key: Key) -> dict[str, Key]:
        """The records that this one points to, by a `<kind>_id` or by holding one."""
        fields = self.get(key)
        if fields is None or key in self.stale:
            return {}
        held = {
            singular(name): as_id(value.get("id")) for name, value in fields.items() if type(value) is dict
        }
        return {
            kind: Key(kind, id_) for kind, id_ in (held | ids_in(fields)).items() if id_ and kind != key.kind
        }

    def _most_specific(self, tool: str, meant: dict[str, Key]) -> Key | None:
        if len(meant) < 2:
            return next(iter(meant.values()), None)
        # Only names decide, so that a call has the same subject before and after its records are read.
        return meant[max(sorted(meant), key=lambda kind: (mention(tool, kind), specificity(kind)))]


def specificity(kind: str) -> int:
    """A call is about a thing rather than its owner, and about the owner rather than how it is paid for."""
    return 0 if kind.startswith(_MEANS) else 1 if kind in _OWNERS else 2


def _details(fields: dict[str, Any]) -> set[str]:
    return {name for name in fields if name != "id" and not id_kind(name)}
