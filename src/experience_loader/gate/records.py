"""The records that tool results have shown, and the ones that a call or a subject is about."""

from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

from experience_loader.events import Called
from experience_loader.format.settings import Settings
from experience_loader.gate.identity import Key, RecordFinder, as_id, declared_key, ids_in, own_id
from experience_loader.gate.names import (
    id_kind,
    is_listed,
    kind_returned,
    kind_under,
    mention,
    singular,
    snake,
    sounds_read_only,
    words,
)

_ARGUMENT_WRAPPERS = ("input", "params", "request", "body", "payload", "data")
_RECEIPTS = ("ok", "success", "succeeded", "accepted", "queued", "done", "updated", "200")
_THING = 2
_BOUND_BY_VALUE = 100  # Each such id is looked for among all the kinds.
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
        else:
            shown = {key for key, fields in found if _news(fields) & (self.get(key) or {}).keys()}
            changed = {key for key in self._targets(call) if key not in shown and self.get(key) is not None}
            self.stale |= dict.fromkeys(changed, call.tool)
            found = [(key, fields) for key, fields in found if key not in changed]
        for key, fields in found:
            self._update(key, fields)

    def is_read_only(self, tool: str, annotation: bool | None = None) -> bool:
        if is_listed(tool, self.settings.writes):
            return False
        if is_listed(tool, self.settings.read_only):
            return True
        return sounds_read_only(tool) if annotation is None else annotation

    def _targets(self, call: Called) -> list[Key]:
        """What a write is about: its subject, or else each record that it lists, as in `order_ids`."""
        subject = self.bind(call.tool, call.args).subject
        listed = [
            Key(kind, id_)
            for name, values in _flat(call.args).items()
            if type(values) is list and (kind := id_kind(singular(name)))
            for id_ in filter(None, map(as_id, values))
        ]
        return [subject] if subject and (specificity(subject.kind) == _THING or not listed) else listed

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
        named = self._named(tool, _flat(args))
        keys, meant = dict(named), dict(named)
        by_value: dict[str, set[Key]] = {}
        for kind, key in islice(named.items(), _BOUND_BY_VALUE):
            if kind in self.by_kind:
                continue
            holders = [holder for holder, known in self.by_kind.items() if key.id in known]
            if len(holders) == 1 and _may_mean(key, holders[0]) and not is_kind(kind):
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

    def _named(self, tool: str, args: dict[str, Any]) -> dict[str, Key]:
        named = {kind: Key(kind, id_) for kind, id_ in ids_in(args).items()}
        if own := own_id(args):
            kind = kind_returned(tool) or ""
            named.setdefault(kind, Key(kind, own))
        for name, value in args.items():
            # `booking={"id": 7}`, or `booking=7` and `booking_number=7` when booking 7 has been seen.
            kind = snake(name).removesuffix("_number").removesuffix("_code")
            is_object = type(value) is dict
            id_ = (own_id(value) or ids_in(value).get(kind)) if is_object else as_id(value)
            if id_ and (is_object or id_ in self.by_kind.get(kind, ())):
                named.setdefault(kind, Key(kind, id_))
        return named | {kind.name: key for kind in self.settings.records if (key := declared_key(kind, args))}

    def links(self, key: Key) -> dict[str, Key]:
        """The records that this one points to, by a `<kind>_id` or by holding one."""
        fields = self.get(key)
        if fields is None or key in self.stale:
            return {}
        held = {kind_under(name): own_id(value) for name, value in fields.items() if type(value) is dict}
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
    return 0 if kind.startswith(_MEANS) else 1 if kind in _OWNERS else _THING


def _flat(args: dict[str, Any]) -> dict[str, Any]:
    """A tool that takes one request object has its real arguments inside it."""
    wrapper = next((name for name in _ARGUMENT_WRAPPERS if type(args.get(name)) is dict), None)
    return args[wrapper] | args if wrapper else args


def _may_mean(key: Key, kind: str) -> bool:
    """Small numbers are the same by chance, so room 7 is guest 7 only if the names are akin."""
    is_akin = not key.kind or {key.kind, kind} <= {*_OWNERS} or not {*words(key.kind)}.isdisjoint(words(kind))
    return is_akin or not (key.id.isdecimal() and len(key.id) < 6)


def _news(fields: dict[str, Any]) -> set[str]:
    """The fields that show what became of a record after a write. `{"order_id": 7, "status": "ok"}` has none."""
    is_receipt = str(fields.get("status")).lower() in _RECEIPTS
    return _details(fields) - {"status"} if is_receipt else _details(fields)


def _details(fields: dict[str, Any]) -> set[str]:
    return {name for name in fields if name != "id" and not id_kind(name)}
