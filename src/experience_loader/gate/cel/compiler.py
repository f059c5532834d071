"""A CEL tree as nested Python functions."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

from experience_loader.errors import ExperienceError, did_you_mean
from experience_loader.gate.cel import access
from experience_loader.gate.cel.functions import FUNCTIONS, call
from experience_loader.gate.cel.loops import Loop, either, truth
from experience_loader.gate.cel.operators import OPERATORS, Type, equal, mismatch, size
from experience_loader.gate.cel.scope import Evaluate, Gap, Scope, Unknown, error
from experience_loader.gate.cel.syntax import Node
from experience_loader.values import Omitted

TYPE_NAMES = ("bool", "int", "double", "string", "list", "map", "null_type")
# For each loop, how many variables go with each number of arguments.
LOOPS = {"filter": {2: 1}, "map": {2: 1, 3: 1}, "transformList": {3: 2, 4: 2}}
LOOPS |= {name: {2: 1, 3: 2} for name in ("exists", "all", "exists_one", "existsOne")}

_PENDING = object()
Variables = dict[str, Evaluate]


class Compiler:
    """Outside loops, the compiled functions also note the values that explain the answer."""

    def __init__(self) -> None:
        self.names: dict[str, None] = {}
        """The facts that the expression reads, in order."""
        self._slots = count()
        self._loop_depth = 0

    def compile(self, node: Node, variables: Variables) -> Evaluate:
        evaluate = self._compile(node, variables)
        is_total = node.kind == "call" and node.value in ("sum", "size")
        if self._loop_depth or not (is_total or _is_path(node)) or node.text in TYPE_NAMES:
            return evaluate

        def noted(scope: Scope) -> Any:
            value = scope.values[node.text] = evaluate(scope)
            return value

        return noted

    def _compile(self, node: Node, variables: Variables) -> Evaluate:
        if node.kind == "literal":
            return _constant(node.value)
        if node.kind == "name":
            return self._name(node.value, variables)
        if (
            node.kind == "call"
            and node.value == "last"
            and [c[:2] for c in node.children] == [("call", "filter")]
        ):
            return self._make_loop(node.children[0], variables)[0].last
        if node.kind == "select":
            return _select(self._compile(node.children[0], variables), node.value, node.children[0].text)
        if node.kind == "call" and node.value in LOOPS:
            return self._loop(node, variables)
        if node.kind == "call" and node.value in ("has", "cel.bind", "matches"):
            special = {"has": self._has, "cel.bind": self._bind, "matches": self._matches}
            return special[node.value](node, variables)
        if node.kind == "call" and node.value in ("[]", "[?]"):
            read = partial(
                access.get if node.value == "[]" else access.get_optional, owner_text=node.children[0].text
            )
            owner, key = node.children
            return _apply(read, [self._compile(owner, variables), self.compile(key, variables)])
        operands = [self.compile(child, variables) for child in node.children]
        if node.kind == "list" and all(child.kind == "literal" for child in node.children):
            return _constant([child.value for child in node.children])
        if node.kind == "list":
            return _apply(lambda _, *items: list(items), operands)
        if node.kind == "map":
            return _apply(_map, operands)
        return _call(node.value, operands)

    def _name(self, name: str, variables: Variables) -> Evaluate:
        if name in variables:
            return variables[name]
        if name in TYPE_NAMES:
            return _constant(Type(name))
        self.names[name] = None
        return partial(_fact, name)

    def _make_loop(self, node: Node, variables: Variables) -> tuple[Loop, str, int]:
        """The loop, and the name and slot of its item."""
        declared = LOOPS[node.value].get(len(node.children) - 1, 0)
        names, bodies = node.children[1 : 1 + declared], node.children[1 + declared :]
        if not declared or any(name.kind != "name" for name in names):
            raise ExperienceError(
                f"{node.value} needs a variable and an expression: items.{node.value}(x, ...)."
            )
        source = self.compile(node.children[0], variables)
        slots = [next(self._slots) for _ in names]
        inner = variables | {
            name.value: partial(_slot, slot) for name, slot in zip(names, slots, strict=True)
        }
        self._loop_depth += 1
        compiled = [self.compile(body, inner) for body in bodies]
        is_filtered = node.value != "all" and (node.value not in ("map", "transformList") or len(bodies) == 2)
        sought = _sought(bodies[0], names) if is_filtered else None
        look_up = sought and (sought[0], self._compile(sought[1], variables))
        self._loop_depth -= 1
        return (
            Loop(node.value, source, slots, compiled, sum(map(_cost, bodies)), look_up),
            names[-1].value,
            slots[-1],
        )

    def _loop(self, node: Node, variables: Variables) -> Evaluate:
        made, item, slot = self._make_loop(node, variables)
        loop = made.run
        if self._loop_depth or node.value not in ("exists", "all"):
            return loop

        def with_witness(scope: Scope) -> Any:
            answer = loop(scope)
            if answer is (node.value == "exists"):
                scope.values[item] = scope.slots[slot]
            return answer

        return with_witness

    def _has(self, node: Node, variables: Variables) -> Evaluate:
        if len(node.children) != 1 or node.children[0].kind != "select":
            raise ExperienceError("has() needs a field: has(order.status).")
        field, (owner,) = node.children[0].value, node.children[0].children
        evaluate = self._compile(owner, variables)
        return lambda scope: access.has(scope, evaluate(scope), field, owner.text)

    def _bind(self, node: Node, variables: Variables) -> Evaluate:
        if len(node.children) != 3 or node.children[0].kind != "name":
            raise ExperienceError("cel.bind needs a name, a value and an expression: cel.bind(x, 1, x > 0).")
        name, value, body = node.children
        slot, initialise = next(self._slots), self._compile(value, variables)
        is_evidence = not self._loop_depth

        def read(scope: Scope) -> Any:
            if scope.slots[slot] is _PENDING:
                scope.spend(cost)
                scope.slots[slot] = initialise(scope)
                if is_evidence:
                    scope.values[name.value] = scope.slots[slot]
            return scope.slots[slot]

        def evaluate(scope: Scope) -> Any:
            scope.slots[slot] = _PENDING
            return compiled(scope)

        cost, compiled = _cost(value), self.compile(body, variables | {name.value: read})
        return evaluate

    def _matches(self, node: Node, variables: Variables) -> Evaluate:
        if (
            len(node.children) != 2
            or node.children[1].kind != "literal"
            or type(node.children[1].value) is not str
        ):
            raise ExperienceError('matches needs its pattern written out: text.matches("^a+$").')
        import re2  # Linear time, whatever the pattern.

        options = re2.Options()
        options.log_errors, options.never_capture, options.max_mem = False, True, 1 << 19
        try:
            pattern = re2.compile(node.children[1].value.encode(), options)  # Bytes spare it the offsets.
        except (re2.error, UnicodeError) as fault:
            cause = fault.args[0].decode(errors="replace") if isinstance(fault.args[0], bytes) else fault
            raise ExperienceError(f"The pattern is not valid RE2: {cause}.") from None

        program_size = pattern.programsize

        def search(scope: Scope, text: Any) -> bool:
            if type(text) is not str:
                raise mismatch("matches", text)
            scope.spend(20 + len(text) * program_size // 100)
            return pattern.search(text.encode()) is not None

        return _apply(search, [self.compile(node.children[0], variables)])


def _is_path(node: Node) -> bool:
    if node.kind == "select" or (node.kind == "call" and node.value == "[]"):
        return _is_path(node.children[0])
    return node.kind == "name"


def _sought(condition: Node, variables: Sequence[Node]) -> tuple[str, Node] | None:
    """The field and the value, when a loop's condition opens with `item.field == value`."""
    while condition.kind == "call" and condition.value == "&&":
        condition = condition.children[0]
    if condition.kind != "call" or condition.value != "==" or len(variables) != 1:
        return None
    left, right = condition.children
    item = variables[0].value
    is_field = left.kind == "select" and left.children[0].kind == "name" and left.children[0].value == item
    is_fixed = (right.kind == "literal" or _is_path(right)) and not any(
        part.kind == "name" and part.value == item for part in right.walk()
    )
    # A loop inside the value would be compiled twice at every level of nesting.
    is_plain = not any(part.kind == "call" and part.value in LOOPS for part in right.walk())
    return (left.value, right) if is_field and is_fixed and is_plain else None


def _cost(node: Node) -> int:
    """Steps for one evaluation. A loop inside pays for its own turns."""
    is_loop = node.kind == "call" and node.value in LOOPS
    return 5 + _cost(node.children[0]) if is_loop else 1 + sum(map(_cost, node.children))


def _constant(value: object) -> Evaluate:
    return lambda _: value


def _slot(slot: int, scope: Scope) -> Any:
    return scope.slots[slot]


def _fact(name: str, scope: Scope) -> Any:
    return scope.facts[name]


def _select(owner: Evaluate, field: str, owner_text: str) -> Evaluate:
    """Most of a check's time goes into `x.field`, so a plain `x` is read in place."""
    key: Any
    reader, key = (owner.func, owner.args[0]) if isinstance(owner, partial) else (None, None)

    def of_slot(scope: Scope) -> Any:
        value = scope.slots[key]
        if type(value) is dict and (found := value.get(field)) is not None and type(found) is not Omitted:
            return found
        return access.get(scope, value, field, owner_text)

    def of_other(scope: Scope) -> Any:
        value = scope.facts[key] if reader else owner(scope)
        if type(value) is dict and (found := value.get(field)) is not None and type(found) is not Omitted:
            return found
        return access.get(scope, value, field, owner_text)

    return of_slot if reader is _slot else of_other


def _map(_: Scope, *entries: Any) -> dict[Any, Any]:
    if any(type(key) not in (str, int, bool) for key in entries[::2]):
        raise error("a map's keys must be strings, whole numbers or bools")
    return dict(zip(entries[::2], entries[1::2], strict=True))


def _call(name: str, operands: list[Evaluate]) -> Evaluate:
    if name in ("&&", "||"):
        return either(operands, name == "||")
    if name == "?:":
        return lambda scope: operands[1 if truth(operands[0](scope)) else 2](scope)
    if name == "!":
        (operand,) = operands
        return lambda scope: not v if type(v := operand(scope)) is bool else OPERATORS["!"](scope, v)
    if name in ("==", "!="):
        return _equality(name == "==", *operands)
    if name in OPERATORS:
        return _apply(OPERATORS[name], operands)
    if name not in FUNCTIONS:
        raise ExperienceError(
            f"There is no function {name}.{did_you_mean(name, [*FUNCTIONS, *LOOPS, 'matches'])}"
        )
    if name == "size" and len(operands) == 1:
        return lambda scope: size(scope, operands[0](scope))
    if not FUNCTIONS[name].takes(len(operands)):
        raise ExperienceError(f"{name} is given the wrong number of arguments.")
    return _apply(partial(call, name), operands)


def _equality(wanted: bool, left: Evaluate, right: Evaluate) -> Evaluate:
    """`_apply`, written out for the operator that loops spend their time in."""

    def evaluate(scope: Scope) -> bool:
        try:
            one = left(scope)
        except Unknown as unknown:
            scope.spend(30)
            try:
                right(scope)
            except Unknown as more:
                raise Unknown(*dict.fromkeys(unknown.gaps + more.gaps)) from None
            raise
        other = right(scope)
        if type(one) is str is type(other) and len(one) < 1024:
            return (one == other) is wanted
        return equal(scope, one, other) is wanted

    return evaluate


def _apply(function: Callable[..., Any], operands: list[Evaluate]) -> Evaluate:
    """Every operand is tried, so that one answer names all the facts that are missing."""

    def evaluate(scope: Scope) -> Any:
        values = []
        gaps: tuple[Gap, ...] = ()
        for operand in operands:
            try:
                values.append(operand(scope))
            except Unknown as unknown:
                scope.spend(30)
                gaps += unknown.gaps
        if gaps:
            raise Unknown(*dict.fromkeys(gaps))
        try:
            return function(scope, *values)
        except (ArithmeticError, OSError):
            raise error("a number or a time is out of range") from None
        except ValueError as fault:
            raise error(str(fault)[:120].rstrip(".")) from None

    return evaluate
