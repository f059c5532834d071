"""A line's words, told apart from the checks that stand among them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from experience_loader import limits
from experience_loader.errors import ExperienceError
from experience_loader.format.markdown import Line
from experience_loader.format.patterns import regex
from experience_loader.format.text import collapse

CHECK = "\ue000"
"""Stands in a line's text where a check was."""

_WHEN = regex(r"\s*when\s*[:：]", re.IGNORECASE)
_EMPTY_BRACKETS = regex(rf"[(（]\s*{CHECK}\s*[)）]")
_SPACE_BEFORE_PUNCTUATION = regex(rf" {CHECK}(?=[.,;。，；])")
_SENTENCE_END = regex(rf"(?:(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)[.!?](?=\s|$)|[。．！？;；])(?:\s*{CHECK})*\s*")


class Prose(NamedTuple):
    text: str
    """Without emphasis or comments; other code spans keep their backticks."""
    checks: tuple[str, ...]

    @property
    def words(self) -> str:
        text = _SPACE_BEFORE_PUNCTUATION.sub("", _EMPTY_BRACKETS.sub("", self.text))
        return collapse(text.replace(CHECK, " "))

    def part(self, start: int, end: int) -> "Prose":
        first = self.text.count(CHECK, 0, start)
        text = self.text[start:end]
        return Prose(text, self.checks[first : first + text.count(CHECK)])


def prose_of(line: Line) -> Prose:
    """A check that stands alone in a bullet under the line belongs to the line."""
    text, checks = _read(line)
    for child in line.children:
        below = _read(child)
        if is_bare_check(below) and not _is_label(text):
            text, checks = f"{text} {below.text}", checks + below.checks
    return Prose(text, checks)


def lines_under(line: Line) -> list[Line]:
    """The children that `prose_of` has not taken into the line itself."""
    if _is_label(_read(line).text):
        return line.children
    return [
        kept
        for child in line.children
        for kept in (child.children if is_bare_check(_read(child)) else [child])
    ]


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """Where each starts and ends, with the checks that follow it."""
    start = 0
    for stop in _SENTENCE_END.finditer(text):
        yield start, stop.end()
        start = stop.end()
    if start < len(text):
        yield start, len(text)


def is_bare_check(prose: Prose) -> bool:
    return bool(prose.checks) and not prose.words


def _is_label(text: str) -> bool:
    return text.rstrip().endswith((":", "："))


def _read(line: Line) -> Prose:
    if len(line.source) > limits.PARAGRAPH_CHARACTERS:
        most = f"{limits.PARAGRAPH_CHARACTERS:,} characters"
        raise ExperienceError(f"The paragraph at line {line.number} is over the limit of {most}. Split it.")
    if not re.search(r"[`*_\\<\[&]", line.source):
        return Prose(line.source.replace(CHECK, ""), ())
    pieces, checks = [], []
    for token in line.tokens():
        content = token.content.replace(CHECK, "")
        if token.type == "code_inline" and (when := _WHEN.match(content)):
            pieces.append(CHECK)
            checks.append(content[when.end() :].strip())
        elif token.type == "code_inline":
            pieces.append(f"`{content}`")
        elif token.type in ("softbreak", "hardbreak"):
            pieces.append("\n")
        elif not content.startswith("<!--"):
            pieces.append(content)
    return Prose("".join(pieces), tuple(checks))
