"""Which experiences, and which lines, say the same thing."""

import re
import unicodedata
from collections import defaultdict
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from experience_loader.format.experience import Experience

_Item = TypeVar("_Item")

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]+|[<>=≤≥]")
_FILLER = frozenset("a an the to of is are be it its their his her this that please s".split())
_LAYOUT = frozenset("situation approach reflect tool".split())
_COMMENT_OR_NUMBERING = re.compile(r"<!--.*?-->|^\s*\d+[.)]", re.MULTILINE | re.DOTALL)
_SAME_WHOLE, _SAME_SITUATION, _RELATED = 0.7, 0.75, 0.4


@lru_cache(maxsize=65_536)
def terms(text: str) -> tuple[str, ...]:
    """The words that carry meaning, in order. Scripts without spaces give pairs of characters."""
    found: list[str] = []
    for word in _WORD.findall(unicodedata.normalize("NFKC", text).casefold()):
        if re.match(f"[{_UNSPACED}]", word):
            found += [word[at : at + 2] for at in range(max(len(word) - 1, 1))]
        elif word not in _FILLER:
            found.append(word.removesuffix("s") if len(word) > 3 else word)
    return tuple(found)


def overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / (len(one | other) or 1)


class Profile(NamedTuple):
    name: str
    situation: frozenset[str]
    whole: frozenset[str]
    tools: frozenset[str]
    requirements: frozenset[str]
    """Their checks."""
    blocks: bool

    @staticmethod
    def of(experience: Experience, name: str | None = None) -> "Profile":
        checked = [clause for clause in experience.clauses if clause.check]
        return Profile(
            (name or experience.name).casefold(),
            frozenset(terms(experience.search_text)),
            frozenset(terms(_COMMENT_OR_NUMBERING.sub(" ", experience.body))) - _LAYOUT,
            frozenset(experience.tools),
            frozenset("".join(str(each.check).split()) for each in checked if each.role == "requirement"),
            any(clause.role == "block" for clause in checked),
        )

    def likeness(self, other: "Profile") -> float:
        """Above zero for a near-duplicate that one experience can stand for."""
        if self.requirements != other.requirements and (
            (self.requirements and other.requirements) or self.blocks or other.blocks
        ):
            return 0  # Two different cases, such as two cabins.
        if self.tools != other.tools and (
            (self.tools and other.tools)
            or (self.blocks and not self.tools)
            or (other.blocks and not other.tools)
        ):
            return 0  # A blocking check would come to hold calls that it did not.
        situation, whole = overlap(self.situation, other.situation), overlap(self.whole, other.whole)
        same_tools = bool(self.tools) and self.tools == other.tools
        if (
            (whole >= _SAME_WHOLE and situation >= _RELATED)
            or (situation >= _SAME_SITUATION and (same_tools or whole >= _RELATED))
            or (self.name == other.name and situation >= (_RELATED if same_tools else _SAME_SITUATION))
        ):
            return situation + whole + (self.name == other.name)
        return 0


class Neighbours(Generic[_Item]):
    """Finds near-duplicates without comparing every pair."""

    def __init__(self) -> None:
        self._entries: list[tuple[Profile, _Item]] = []
        self._by_term: dict[str, list[int]] = defaultdict(list)

    def add(self, profile: Profile, item: _Item) -> None:
        for term in profile.situation or [""]:
            self._by_term[term].append(len(self._entries))
        self._entries.append((profile, item))

    def near(self, profile: Profile) -> list[_Item]:
        """The most alike first."""
        # Whatever shares a given part of the terms must share one of the rarest of the rest.
        rarest = sorted(profile.situation or [""], key=lambda term: (len(self._by_term.get(term, ())), term))
        enough = rarest[: int(len(rarest) * (1 - _RELATED)) + 1]
        positions = {position for term in enough for position in self._by_term.get(term, ())}
        scored = [(-profile.likeness(self._entries[position][0]), position) for position in positions]
        return [self._entries[position][1] for score, position in sorted(scored) if score]
