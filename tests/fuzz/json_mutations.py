"""JSON that still parses, but in which a few values are of the wrong kind, missing or extreme."""

import copy
import json
from contextlib import suppress

# Python cannot write these, so they stand in the value by name.
_RAW = {"<deep>": "[" * 800 + "]" * 800, "<huge>": "9" * 5_000}
TEXTS = [
    *("", " ", "\n", "\0", "\ud800", "`", '"', "\\1", "{id}", "²", "_", "İ", "CON", "../x", "x" * 3_000),
    *("Error: ", "## Situation", "`when: true`", 'RETURN_BLOCKED(reason="x")', "<!--", *_RAW.values()),
    *("0001-01-01T00:00:00+23:59", "{'a': {1}, 2: b'x', (1,): 1j}", "{'a': 0x" + "f" * 5_000 + "}"),
]
_OTHERS = [
    *(None, True, False, 0, -1, 2**63, 1e308, float("nan"), float("inf"), *_RAW),
    *([], {}, [[]], [None], [1], ["a"], [{}], {"a": {}}, {"$omitted": "x"}),
]


def dumps(value):
    text = json.dumps(value)
    for name, raw in _RAW.items():
        text = text.replace(f'"{name}"', raw)
    return text


def altered(random, value):
    """A copy with a few changes, some of them in JSON that stands inside a string."""
    value = copy.deepcopy(value)
    places = list(_places(value))
    for _ in range(random.choice((1, 1, 2, 5)) if places else 0):
        with suppress(LookupError):  # An earlier change took the place away.
            _change(random, *random.choice(places), places)
    return value


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def _change(random, owner, key, places):
    old, text, roll = owner[key], random.choice(TEXTS), random.random()
    if isinstance(old, str) and old.startswith(('{"', '[{"')) and roll < 0.7:
        with suppress(ValueError, RecursionError):
            owner[key] = dumps(altered(random, json.loads(old)))
    elif isinstance(old, str) and roll < 0.3:
        at = random.randint(0, len(old))
        for other, place in places:  # Everywhere, so that a habit or a refusal still repeats.
            if other[place] == old:
                other[place] = old[:at] + text + old[at:]
    else:
        other, place = random.choice(places)
        new = random.choice([text, [old], other[place], random.choice(_OTHERS), random.choice(_OTHERS)])
        del owner[key]
        if random.random() < 0.85 and isinstance(owner, list):
            owner.insert(key, copy.deepcopy(new))
        elif random.random() < 0.85 and isinstance(owner, dict):
            owner[random.choice([key] * 6 + [text])] = copy.deepcopy(new)
