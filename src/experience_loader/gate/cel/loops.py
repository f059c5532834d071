"""CEL's comprehensions, and the logic that lets one known operand outweigh an unknown one."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

from experience_loader.gate.cel.operators import known, mismatch, type_name
from experience_loader.gate.cel.scope import Evaluate, Gap, Scope, Unknown, error
from experience_loader.values import Omitted

_GAPS_KEPT = 8


def decide(scope: Scope, operands: Iterable[Evaluate], decisive: bool) -> bool:
    """`||` when `decisive` is true, `&&` when it is false."""
    gaps: tuple[Gap, ...] = ()
    undecided = not decisive
    for operand in operands:
        try:
            value = operand(scope)
            if value is not undecided and truth(value) is decisive:
                return decisive
        except Unknown as unknown:
            scope.spend(30)
            if len(gaps) < _GAPS_KEPT:
                gaps += tuple(gap for gap in unknown.gaps if gap not in gaps)
    if gaps:
        raise Unknown(*gaps)
    return undecided


def truth(value: object) -> bool:
    if isinstance(value, bool):
        return value
    raise error(f"a {type_name(value)} stands where true or false is needed")


class Loop:
    """`source.name(variables..., bodies...)`, compiled."""

    def __init__(
        self,
        name: str,
        source: Evaluate,
        slots: list[int],
        bodies: list[Evaluate],
        cost: int,
        look_up: tuple[str, Evaluate] | None,
    ) -> None:
        self._look_up = look_up
        self._name = name
        self._source = source
        self._slots = slots
        self._bodies = bodies
        self._cost = cost

    def __call__(self, scope: Scope) -> Any:
        source = self._source(scope)
        if self._look_up and type(source) is list and source:
            source = _candidates(scope, source, *self._look_up)
        if type(source) is list and not source and self._name in ("exists", "all"):
            return self._name == "all"
        turns = self._turns(scope, source)
        first, last = self._bodies[0], self._bodies[-1]
        if self._name in ("exists", "all"):
            bodies = (first if type(item) is not Omitted else _raising(item) for item in turns)
            return decide(scope, bodies, self._name == "exists")
        filters = self._name in ("filter", "exists_one", "existsOne") or len(self._bodies) == 2
        kept = (item for item in map(known, turns) if not filters or truth(first(scope)))
        if self._name == "filter":
            return list(kept)
        if self._name in ("map", "transformList"):
            return [last(scope) for _ in kept]
        return sum(1 for _ in kept) == 1

    def _turns(self, scope: Scope, source: Any) -> Iterator[Any]:
        """Set the variables for each turn. With two, the first is the index or the key."""
        if not isinstance(source, list | dict):
            raise mismatch(self._name, source)
        slots, slot, cost = scope.slots, self._slots[-1], self._cost
        pairs: Iterable[tuple[Any, Any]] = zip(repeat(None), source)
        if len(self._slots) == 2:
            pairs = source.items() if isinstance(source, dict) else enumerate(source)
        for slots[self._slots[0]], item in pairs:
            slots[slot] = item
            scope.spend(cost)
            yield item


def _candidates(scope: Scope, items: list[Any], field: str, value: Evaluate) -> list[Any]:
    """Most loops look an item up by its id. Those that plainly have another need no turn."""
    try:
        wanted = value(scope)
    except Unknown:
        return items
    if type(wanted) is not str:
        return items
    scope.spend(len(items) * (1 + len(wanted) // 1024))
    return [
        item
        for item in items
        if type(item) is not dict or (found := item.get(field)) == wanted or type(found) is not str
    ]


def _raising(omitted: Omitted) -> Evaluate:
    return lambda _: known(omitted)
