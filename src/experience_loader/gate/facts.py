"""What is known in a task, and the names under which a check reads it."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple, NoReturn

from experience_loader.events import Called, Stated
from experience_loader.format.settings import Settings
from experience_loader.gate.cel.scope import Gap, Unknown
from experience_loader.gate.coding import is_translated, status_of_tests
from experience_loader.gate.identity import Key, as_id
from experience_loader.gate.names import name_in_checks, snake
from experience_loader.gate.records import Binding, Records, specificity

RESERVED = frozenset(("records", "args", "tool", "calls", "stated", "host", "now", "today", "test_status"))
UNKNOWN_TIME = datetime.min.isoformat()
"""The clock of a recorded conversation that does not say when it took place."""


class About(NamedTuple):
    """The subject of a statement or a dismissal. An empty one concerns the whole task."""

    args: dict[str, Any]
    keys: tuple[Key, ...]

    def covers(self, binding: Binding) -> bool:
        if self.keys:
            return all(key in binding.keys.values() for key in self.keys)
        return all(binding.args.get(name) == value for name, value in self.args.items())


class Facts:
    def __init__(self, settings: Settings) -> None:
        self.calls: list[dict[str, Any]] = []
        self.host: dict[str, Any] = {}
        self.left_out: dict[str, None] = {}
        self._records = Records(settings)
        self._unabsorbed: list[Called] = []
        self._statements: list[tuple[About, dict[str, Any]]] = []

    def observe(self, call: Called) -> None:
        self.calls.append(
            {
                "index": len(self.calls),
                "tool": name_in_checks(call.tool),
                "args": call.args,
                "result": call.result,
                "ok": call.ok,
            }
        )
        self._unabsorbed.append(call)
        for why in call.left_out:
            self.left_out[f"{call.tool}: {why}"] = None

    def is_empty(self) -> bool:
        return not (self.calls or self.host or self._statements)

    def state(self, statement: Stated) -> None:
        self._statements.append((self.about(statement.subject), statement.facts))

    @property
    def records(self) -> Records:
        """Worked out on demand: a process that resumes a long task may need none of them."""
        self._absorb()
        return self._records

    def keep_up(self) -> None:
        """Absorb a live call at once, so that no backlog builds up for the guard to wait for."""
        if len(self._unabsorbed) == 1:
            self._absorb()

    def _absorb(self) -> None:
        waiting, self._unabsorbed = self._unabsorbed, []
        for call in waiting:
            self._records.absorb(call)

    def bind(
        self, tool: str, args: dict[str, Any], is_kind: Callable[[str], bool] = lambda _: False
    ) -> Binding:
        # A shell command or an edit names no record, which spares a hook the records of a long task.
        if not args or is_translated(tool, args):
            return Binding(args, {}, None)
        return self.records.bind(tool, args, is_kind)

    def about(self, subject: dict[str, Any]) -> About:
        # By the name given, not by value: what was said of order 7 must never pass to user 7.
        named = self.bind("", subject, is_kind=bool).named
        most = max((specificity(key.kind) for key in named), default=0)
        return About(subject, tuple(key for key in named if specificity(key.kind) == most))

    def stated(self, binding: Binding) -> dict[str, Any]:
        """What was said of a narrower subject outweighs what was said of a wider one."""
        statements = [(about, facts) for about, facts in self._statements if about.covers(binding)]
        statements.sort(key=lambda statement: (bool(statement[0].args), binding.subject in statement[0].keys))
        return {name: value for _, facts in statements for name, value in facts.items()}


class View(dict[str, Any]):
    """The facts as the checks about one subject see them. `tool` is None until there is a call."""

    def __init__(self, facts: Facts, binding: Binding, tool: str | None, now: datetime) -> None:
        super().__init__(calls=facts.calls)
        self.facts = facts
        self.binding = binding
        self.tool = tool
        self.now = now
        self.answers: dict[object, Any] = {}
        """By check: several experiences often have the same one."""

    def __missing__(self, name: str) -> Any:
        value = self[name] = self._reserved(name) if name in RESERVED else self._record(snake(name))
        return value

    def _reserved(self, name: str) -> Any:
        if name in ("now", "today") and self.now.year == datetime.min.year:
            raise Unknown(Gap("not_stated", name, "the time is not known"))
        if name == "now":
            return self.now
        if name == "today":
            return self.now.date().isoformat()
        if name == "records":
            return _Kinds(self.facts.records)
        if name == "stated":
            return _Supplied(self.facts.stated(self.binding), "stated", "has not been stated")
        if name == "host":
            return _Supplied(self.facts.host, "host", "has not been supplied by the host")
        if name == "test_status":
            return status_of_tests(self.facts.calls)
        if self.tool is None:
            raise Unknown(Gap("no_call", name, "there is no call yet"))
        return name_in_checks(self.tool) if name == "tool" else self.binding.args

    def _record(self, kind: str) -> dict[str, Any]:
        records = self.facts.records
        if key := self.binding.keys.get(kind):
            fields = records.get(key)
            if fields is None or key in records.stale:
                raise Unknown(_unread(records, key))
            return fields
        # The subject may point to the record, once it has been read itself.
        subject = self.binding.subject
        if subject and subject.kind and (records.get(subject) is None or subject in records.stale):
            raise Unknown(_unread(records, subject), Gap("not_read", kind, f"its {kind} is not known yet"))
        if self.binding.args:
            raise Unknown(Gap("no_subject", kind, f"no {kind} is named, and none follows from what is named"))
        raise Unknown(Gap("not_read", kind, f"no {kind} has been read yet"))


def _unread(records: Records, key: Key) -> Gap:
    if key in records.stale:
        return Gap("stale", key.kind, f"{key} may have been changed by {records.stale[key]}; read it again")
    return Gap("not_read", key.kind, f"{key} has not been read yet")


class _Supplied(dict[str, Any]):
    def __init__(self, facts: dict[str, Any], name: str, complaint: str) -> None:
        super().__init__(facts)
        self._name, self._complaint = name, complaint

    def __missing__(self, key: str) -> NoReturn:
        fact = f"{self._name}.{key}"
        raise Unknown(Gap("not_stated", fact, f"{fact} {self._complaint}"))


class _Kinds(dict[str, list[dict[str, Any]]]):
    """`records`: a kind that has not been seen is an empty list."""

    def __init__(self, records: Records) -> None:
        super().__init__({kind: list(known.values()) for kind, known in records.by_kind.items()})
        for kind in {key.kind for key in records.stale}:
            known = ((Key(kind, id_), fields) for id_, fields in records.by_kind[kind].items())
            self[kind] = [
                _Stale(fields, key, _unread(records, key)) if key in records.stale else fields
                for key, fields in known
            ]

    def __missing__(self, kind: str) -> list[dict[str, Any]]:
        return self.get(snake(kind), []) if isinstance(kind, str) else []


class _Stale(dict[str, Any]):
    """A stale record in a list: still there and still itself, but with every other field unknown."""

    def __init__(self, fields: dict[str, Any], key: Key, gap: Gap) -> None:
        super().__init__({name: value for name, value in fields.items() if as_id(value) == key.id})
        self._gap = gap

    def __contains__(self, name: object) -> bool:
        if not super().__contains__(name):
            raise Unknown(self._gap)
        return True
