"""Secrets, personal details and one-off ids, replaced by placeholders such as `{email}`.

Braces mean nothing in Markdown, whereas `<email>` would be a tag and `[email]` could become a link.
"""

from collections.abc import Callable, Iterable, Sequence

from experience_loader.masking import ids, people, secrets
from experience_loader.masking.spans import Span

Rule = Callable[[str], Iterable[Span]]

# A rule sees what earlier ones left, so the specific come before the general.
_RULES: tuple[Rule, ...] = (
    secrets.private_keys,
    secrets.passwords_in_addresses,
    secrets.known_keys,
    secrets.labelled_secrets,
    people.emails,
    people.home_folders,
    people.handles,
    ids.uuids,
    ids.network_addresses,
    people.cards,
    people.phones,
    ids.grouped_ids,
    ids.single_words,
)
_PRIVATE_RULES = [rule for rule in _RULES if rule.__module__ != ids.__name__]
# Chinese and Japanese keyboards type ASCII in full width. One character maps to one, so positions agree.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code) not in "，；！？"} | {
    **dict.fromkeys((0xA0, 0x2009, 0x202F, 0x3000), ord(" ")),
    **dict.fromkeys((0x2010, 0x2011, 0x2012, 0x2013, 0x2212), ord("-")),
}
_MOST_PASSES = 5


def mask(text: str) -> str:
    """The text with a placeholder for each secret, personal detail and one-off id."""
    return _settled(text, _RULES)


def mask_private(text: str) -> str:
    """As `mask`, but ids stay: in a finished library file they are part of names, links and checks."""
    return _settled(text, _PRIVATE_RULES)


def _settled(text: str, rules: Sequence[Rule]) -> str:
    # A placeholder can give its neighbour the boundary that a rule was looking for.
    for _ in range(_MOST_PASSES):
        masked = _mask_once(text, rules)
        if masked == text:
            break
        text = masked
    return text


def _mask_once(text: str, rules: Sequence[Rule]) -> str:
    narrow = text if text.isascii() else text.translate(_NARROW)
    for rule in rules:
        if spans := sorted(rule(narrow)):
            text, narrow = _replace(text, spans), _replace(narrow, spans)
    return text


def _replace(text: str, spans: Iterable[Span]) -> str:
    pieces, position = [], 0
    for start, end, placeholder in spans:
        if start >= position:
            pieces += [text[position:start], placeholder]
        position = max(position, end)
    return "".join(pieces) + text[position:]
