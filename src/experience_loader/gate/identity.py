"""Which objects in a tool result are records, and of what kind."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from experience_loader.format.settings import RecordKind
from experience_loader.format.text import shorten
from experience_loader.gate.names import id_kind, is_listed, kind_returned, kind_under, mention, singular
from experience_loader.values import clean, parse_if_json

# Keys that always hold the answer, and keys that do so only in an object that is no record itself.
_WRAPPERS = frozenset(("data", "result", "results", "response", "payload"))
_WEAK_WRAPPERS = frozenset(
    "body content edges entries hits items list node nodes object output "
    "record records rows value values".split()
)
_ALL_WRAPPERS = _WRAPPERS | _WEAK_WRAPPERS
_REPLY_FIELDS = frozenset(("status", "success", "ok", "code", "message", "error", "meta", "jsonrpc"))
_ENVELOPE_IDS = frozenset(("request", "trace", "correlation", "span", "call", "tool_call", "tool_use"))


class Key(NamedTuple):
    kind: str
    id: str

    def __str__(self) -> str:
        """On one line, since an id comes from a tool or a model and goes into our messages."""
        return shorten(f"{self.kind} {self.id}", 160)


Found = tuple[Key, dict[str, Any]]


def as_id(value: object) -> str | None:
    """7, 7.0 and "7" are one id."""
    if type(value) is str:
        return value or None
    if type(value) is int or (type(value) is float and value.is_integer()):
        return str(int(value))
    return None


def own_id(fields: dict[str, Any]) -> str | None:
    return as_id(fields.get("id", fields.get("_id", fields.get("ID", fields.get("Id")))))


def ids_in(fields: dict[str, Any]) -> dict[str, str]:
    """The `<kind>_id` fields of an object, by kind."""
    return {kind: id_ for name, value in fields.items() if (kind := id_kind(name)) and (id_ := as_id(value))}


def declared_key(kind: RecordKind, *sources: dict[str, Any]) -> Key | None:
    """Each part of the key comes from the first source that has it."""
    if len(sources) == 1 and kind.key[0] not in sources[0]:
        return None  # The usual answer, for each kind at each call.
    parts = [next(filter(None, (as_id(source.get(name)) for source in sources)), None) for name in kind.key]
    return None if None in parts else Key(kind.name, " ".join(map(str, parts)))


class RecordFinder:
    """Finds the records in the result of one call."""

    def __init__(self, tool: str, args: dict[str, Any], declared: tuple[RecordKind, ...]) -> None:
        self._tool = tool
        self._args = args
        self._passed = {id_ for value in args.values() if (id_ := as_id(value))}
        self._declared_for_tool = [kind for kind in declared if is_listed(tool, kind.tools)]
        self._declared_anywhere = [kind for kind in declared if not kind.tools]

    def find(self, result: Any) -> Iterator[Found]:
        if isinstance(result, dict | list):
            yield from self._top_level(result, None)
        elif type(result) in (str, int, float, bool):
            for kind in self._declared_for_tool:
                fields = {kind.text_field or "": result.strip() if isinstance(result, str) else result}
                if kind.text_field and (key := declared_key(kind, fields, self._args)):
                    yield key, self._with_key(kind, fields)

    def _top_level(self, value: Any, shared: set[str] | None) -> Iterator[Found]:
        """`shared` is given for the items of a list: the kinds of id that are the same in all of them."""
        if type(value) is list:
            objects = [ids_in(item) for item in value if type(item) is dict]
            same = _shared_kinds(objects)
            # A look-up by id may answer with a list of one.
            wanted = kind_returned(self._tool)
            is_look_up = len(value) == len(objects) == 1 and wanted in objects[0].keys() & ids_in(self._args)
            for item in value:
                yield from self._top_level(item, None if is_look_up else same)
        elif type(value) is dict and (wrapped := _unwrapped(value)) is not None:
            yield from self._top_level(wrapped, shared)
        elif type(value) is dict:
            found = self._declared(value, self._declared_for_tool, self._args)
            found = found or self._declared(value, self._declared_anywhere)
            key = found[0] if found else self._top_level_key(value, shared)
            if key:
                yield found or (key, value)
            for name, inner in value.items():
                if name in _WRAPPERS and (key is None or type(inner) is list):
                    yield from self._top_level(_opened(inner), None)
                elif name in _WEAK_WRAPPERS and key is None and not self._names_its_items(name, inner):
                    yield from self._top_level(_opened(inner), shared)
                elif key is None and type(inner) is dict and own_id(inner) == name:
                    yield from self._top_level(inner, set())
                elif name not in _WRAPPERS:
                    yield from self._nested(inner if key else _opened(inner), name, None)

    def _top_level_key(self, fields: dict[str, Any], shared: set[str] | None) -> Key | None:
        ids = ids_in(fields)
        own = own_id(fields)
        if own and "jsonrpc" not in fields and (kind := self._kind_with_id(own, ids, shared is not None)):
            return Key(kind, own)
        if shared is not None:
            ids = {kind: id_ for kind, id_ in ids.items() if kind not in shared and id_ not in self._passed}
        named = [kind for kind in ids if mention(self._tool, kind)]
        passed = [kind for kind, id_ in ids.items() if id_ in self._passed]
        if named:
            kind = max(named, key=lambda kind: (kind == kind_returned(self._tool), mention(self._tool, kind)))
        else:
            kind = next(iter(passed or [kind for kind in ids if kind not in _ENVELOPE_IDS]), None)
        return Key(kind, ids[kind]) if kind else None

    def _kind_with_id(self, own: str, ids: dict[str, str], in_list: bool) -> str | None:
        """The kind of an object with a plain `id`. `modify_user_address(user_id=7)` returns user 7."""
        passed = [
            kind for kind, id_ in ids_in(self._args).items() if id_ == own and kind not in ids and not in_list
        ]
        returned = kind_returned(self._tool)
        named = [kind for kind in passed if mention(self._tool, kind)]
        if named and returned not in ids_in(self._args):
            return named[-1]
        return returned or next(iter(passed), None)

    @staticmethod
    def _names_its_items(name: str, inner: Any) -> bool:
        """`{"items": [{"item_id": 1}]}` holds items, whereas `{"items": [{"id": 1}]}` is any page."""
        first = inner[0] if type(inner) is list and inner else inner
        return type(first) is dict and singular(name) in ids_in(first)

    def _nested(self, value: Any, name: str, outer_name: str | None) -> Iterator[Found]:
        """`name` is the enclosing key, and `outer_name` the one around that if the value is in a map."""
        if type(value) is list:
            for item in value:
                if type(item) in (dict, list):
                    yield from self._nested(item, name, None)
        elif type(value) is dict:
            if found := self._declared(value, self._declared_anywhere):
                yield found
            elif key := _nested_key(value, name, outer_name):
                yield key, value
            for inner_name, inner in value.items():
                if type(inner) not in (dict, list):
                    continue
                if inner_name in _WRAPPERS or inner_name in ("edges", "node", "nodes"):
                    if "id" not in value:
                        yield from self._nested(inner, name, None)
                else:
                    yield from self._nested(inner, inner_name, name)

    def _declared(
        self, fields: dict[str, Any], kinds: list[RecordKind], *more: dict[str, Any]
    ) -> Found | None:
        for kind in kinds:
            is_wrapper = fields.keys().isdisjoint(kind.key) and not _ALL_WRAPPERS.isdisjoint(fields)
            if not is_wrapper and (key := declared_key(kind, fields, *more)):
                return key, self._with_key(kind, fields)
        return None

    def _with_key(self, kind: RecordKind, fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {name: self._args[name] for name in kind.key if not as_id(fields.get(name))}


def _shared_kinds(objects: list[dict[str, str]]) -> set[str]:
    """The kinds whose id is the same in several objects, and in all of them."""
    if len(objects) < 2:
        return set()
    return {kind for kind, id_ in objects[0].items() if all(ids.get(kind) == id_ for ids in objects)}


def _nested_key(fields: dict[str, Any], name: str, outer_name: str | None) -> Key | None:
    if own := own_id(fields):
        return Key(kind_under(outer_name if own == name and outer_name else name), own)
    ids = ids_in(fields)
    kind = kind_under(name) if ids else ""
    if kind in ids:
        return Key(kind, ids[kind])
    return next((Key(kind, id_) for kind, id_ in ids.items() if id_ == name), None)


def _unwrapped(fields: dict[str, Any]) -> dict[str, Any] | None:
    """The object under `data`, when all that stands beside it is ids and the reply's own status."""
    others = [name for name in fields if name not in _REPLY_FIELDS and name != "id" and not id_kind(name)]
    inner = _opened(fields[others[0]]) if len(others) == 1 and others[0] in _WRAPPERS else None
    if type(inner) is not dict:
        return None
    if own_id(inner) or ids_in(inner) or all(type(item) in (dict, list) for item in inner.values()):
        return inner
    return {name: value for name, value in fields.items() if name == "id" or id_kind(name)} | inner


def _opened(value: Any) -> Any:
    if type(value) is str and type(parsed := parse_if_json(value)) is not str:
        return clean(parsed)[0]
    return value
