"""The links under a case's `## Linked Experiences`."""

import posixpath
import re
from typing import NamedTuple

from experience_loader.errors import ExperienceError
from experience_loader.format.markdown import Line, walk
from experience_loader.format.patterns import regex
from experience_loader.format.problems import Problem
from experience_loader.format.uris import parse_reference

# CommonMark ends a target at a space, but OpenViking writes names with spaces and brackets as they are.
_LINK = regex(
    r"[\]］] ?[(（]\s*(?:<(?P<angled>[^<>\n]{1,500})>"
    r"|(?P<file>(?:(?!\]\()[^\n]){1,500}?\.md(?:#[^\s)）]{0,200})?)(?:\s+[\"'][^\n]{0,200}?[\"'])?\s*[)）]"
    r"|(?P<bare>[^()（）\n]{1,500})[)）])"
    r"|\[\[(?P<wiki>[^\[\]|\n]{1,500})(?:\|[^\[\]\n]{0,200})?\]\]",
    re.IGNORECASE,
)
_COMMENT = regex(r"<!--.{0,2000}?-->", re.DOTALL)
_ESCAPE = regex(r"\\([()\[\]_* ])")
_NOTHING = {"", "none", "n/a", "无", "無", "なし"}


class Link(NamedTuple):
    name: str
    user: str | None
    line: int


def parse_links(file: str, lines: list[Line]) -> tuple[tuple[Link, ...], list[Problem]]:
    """Links to experiences. Plain bullets count as names only when the section has no link at all."""
    rows = [(_COMMENT.sub("", line.source), line) for line in walk(lines)]
    targets = [
        (match[match.lastgroup or 0], line.number + source.count("\n", 0, match.start()))
        for source, line in rows
        for match in _LINK.finditer(source)
    ] or [(source.strip(" `*"), line.number) for source, line in rows if line.is_bullet]
    links: dict[tuple[str, str | None], Link] = {}
    problems = []
    for target, number in targets:
        written = target.strip() if "..\\" in target else _ESCAPE.sub(r"\1", target.strip())
        path = _from_library_root(file, written.replace("\\", "/"))
        if path.strip("().").casefold() in _NOTHING or "trajectories/" in path:
            continue
        try:
            reference = parse_reference(path)
        except ExperienceError:
            message = f"The link {target[:200]!r} leads outside experiences/, so it is ignored."
            problems.append(Problem(file, number, message, "Link to ../experiences/<name>.md."))
        else:
            links.setdefault(reference, Link(*reference, number))
    return tuple(links.values()), problems


def _from_library_root(file: str, target: str) -> str:
    if target.startswith("../"):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(file), target))
        return path if path.startswith(("experiences/", "trajectories/")) else f"../{path}"
    return target.removeprefix("./")
