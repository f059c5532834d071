"""The manual's pages, and the examples on them."""

import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted((ROOT / "docs").glob("*.md")))]


class Example(NamedTuple):
    language: str
    text: str
    line: int = 0
    saved_as: str | None = None
    """The path after "Save this as" in the paragraph before."""
    output: str | None = None
    """A `text` block that follows with nothing between."""


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples_on(page):
    examples, prose = [], ""
    for token in MarkdownIt().parse(text_of(page)):
        if token.type == "inline":
            prose = token.content
        elif token.info == "text" and not prose:
            examples[-1] = examples[-1]._replace(output=token.content)
        elif token.type in ("fence", "code_block"):
            path = re.search(r"[Ss]ave this as\s+`(.+?)`", prose)
            examples.append(Example(token.info, token.content, token.map[0] + 1, path and path[1]))
            prose = ""
    return examples
