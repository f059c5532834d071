"""The `## Situation` of an experience: requirements, exclusions and `Tools:`."""

import re
from typing import Literal, NamedTuple

from experience_loader import limits
from experience_loader.format.exclusions import (
    excludes_nothing,
    is_exclusion_label,
    says_it_applies,
    split_exclusions,
)
from experience_loader.format.markdown import Line, walk
from experience_loader.format.patterns import regex
from experience_loader.format.prose import Prose, lines_under, prose_of
from experience_loader.format.text import shorten

Role = Literal["requirement", "exclusion", "block"]

_TOOLS_LABEL = (
    r"(?:(?:related|relevant)\s+)?tool(?:s|\(s\))?(?:\s+used)?|(?:相[关關]|使用|関連)?(?:工具|ツール)"
)
_TOOLS = regex(rf"(?:^|(?<=\n)|(?<=[.。]\s)|(?<=。))(?:{_TOOLS_LABEL})\s*(?:[:：]|\Z)([^\n]*)", re.IGNORECASE)
# Beside names in code spans, a plain word is one more only if it is spelt like one.
_SPAN_OR_IDENTIFIER = regex(r"`([^`]*)`|\([^()]*\)|\b([a-z]+[_A-Z]\w+)", re.ASCII)
_TOOL_NAME = regex(r"[A-Za-z_][\w-]*(?:[./:][\w-]+)*", re.ASCII)
_ROOM_FOR_REQUIREMENTS = 240


class Clause(NamedTuple):
    """One condition in words, with the check that decides it if it has one."""

    role: Role
    text: str
    line: int
    check: str | None = None
    reason: str = ""
    """What a `RETURN_BLOCKED` marker gives as its reason."""


class _Piece(NamedTuple):
    text: str
    excludes: bool


class Situation:
    def __init__(self) -> None:
        self.clauses: list[Clause] = []
        self.tools: dict[str, None] = {}
        self.tools_line = 1
        self._pieces: list[_Piece] = []

    def summary(self) -> str:
        """The Situation on one line, without checks. Only requirements are cut to keep it short."""
        kept_whole = sum(len(piece.text) + 1 for piece in self._pieces if piece.excludes)
        room = max(limits.SITUATION_CHARACTERS - kept_whole, _ROOM_FOR_REQUIREMENTS)
        shown = []
        for text, excludes in self._pieces:
            if excludes:
                shown.append(text)
            elif room > 4:
                shown.append(shorten(text, room))
                room -= len(text) + 1
        return " ".join(shown)

    def read(self, lines: list[Line], *, excluding: bool = False) -> None:
        """Add sibling lines. A label with nothing under it governs the siblings after it."""
        labelled, heading_level, after_bullet = False, 0, False
        for line in _with_tools_nested(lines):
            prose, children = prose_of(line), lines_under(line)
            if labelled and _ends_label(line, prose, heading_level, after_bullet):
                labelled = False
            after_bullet = line.is_bullet
            if tools := _TOOLS.search(prose.text):
                prose = self._read_tools(prose, tools, line, children)
                children = children if tools[1].strip() else []
            opens, announces = self._read_line(line, prose, excluding or labelled)
            self.read(children, excluding=opens)
            if announces and not children:
                labelled, heading_level = True, line.heading_level

    def _read_tools(self, prose: Prose, tools: re.Match[str], line: Line, children: list[Line]) -> Prose:
        """Take the names from a `Tools:` label, and return the rest of its line."""
        listed = tools[1].strip() or ", ".join(prose_of(child).words for child in walk(children))
        spans = [span or word for span, word in _SPAN_OR_IDENTIFIER.findall(listed)] if "`" in listed else []
        names = _TOOL_NAME.findall(" ".join(spans) or re.sub(r"\([^()]*\)|\b(?:and|or|none)\b", " ", listed))
        self.tools_line = line.number
        self.tools |= dict.fromkeys(names)
        self._pieces.append(_Piece("- Tools: " + ", ".join(f"`{name}`" for name in names), False))
        # A sentence after the names, such as an exclusion, is still part of the Situation.
        more = re.search(r"[.。;；]\s*(?=[^\w`]|\b[A-Z]|[^\x00-\x7f])|[.;]\s|\ue000", tools[1])
        end = tools.start(1) + more.start() if more else tools.end()
        return Prose(prose.text[: tools.start()] + prose.text[end:].lstrip(".。;；"), prose.checks)

    def _read_line(self, line: Line, prose: Prose, excluding: bool) -> tuple[bool, bool]:
        """Returns whether the line ends in an exclusion, and whether it only announces some."""
        parts = [(prose, True)] if excluding else split_exclusions(prose)
        bullet, announces = "- ", False
        for part, excludes in parts:
            words = part.words
            if not words and not part.checks:
                continue
            role: Role = "exclusion" if excludes else "requirement"
            is_label = words.endswith((":", "：")) or (excludes and is_exclusion_label(words))
            announces = excludes and is_label and not part.checks
            self._pieces.append(_Piece(bullet + (words or "(decided by a check)"), excludes))
            bullet = ""
            if part.checks:
                self.clauses += [Clause(role, words, line.number, check) for check in part.checks]
            elif not (is_label or line.heading_level or (excludes and excludes_nothing(words))):
                self.clauses.append(Clause(role, words, line.number))
        return parts[-1][1], announces and not excluding


def _with_tools_nested(lines: list[Line]) -> list[Line]:
    """The bullets after a `Tools` heading belong under it."""
    nested: list[Line] = []
    for line in lines:
        if line.is_bullet and nested and not nested[-1].is_bullet and is_tools_label(nested[-1]):
            label = nested[-1]
            nested[-1] = Line(label.source, label.number, label.heading_level)
            nested[-1].children = [*label.children, line]
        else:
            nested.append(line)
    return nested


def is_tools_label(line: Line) -> bool:
    tools = _TOOLS.match(line.source.strip("*_ "))
    return bool(tools and not tools[1].strip("*_ "))


def _ends_label(line: Line, prose: Prose, label_level: int, after_bullet: bool) -> bool:
    if line.heading_level:
        return not label_level or line.heading_level <= label_level
    if label_level:
        return False
    is_new_paragraph = not line.is_bullet and (after_bullet or prose.words.endswith((":", "：")))
    return is_new_paragraph or bool(re.match(r".{0,30}[:：]", prose.words) and says_it_applies(prose.words))
