"""The manual's links lead somewhere, and its lists are whole."""

import re

import pytest
from manual.pages import PAGES, ROOT, examples_on, text_of

from experience_loader.cli import commands
from experience_loader.gate.cel.functions import FUNCTIONS
from experience_loader.tools import TOOLS


def test_every_function_in_a_check_is_listed():
    assert [name for name in FUNCTIONS if f"`{name}`" not in text_of("docs/checks.md")] == []


def test_the_reference_lists_every_command_and_tool():
    names = [*commands.list_commands(None), *TOOLS]
    assert [name for name in names if f"`{name}`" not in text_of("docs/reference.md")] == []


def test_the_readme_links_every_page():
    assert [page for page in PAGES[1:] if f"]({page})" not in text_of("README.md")] == []


def test_the_architecture_has_one_diagram():
    assert [example.language for example in examples_on("docs/architecture.md")].count("mermaid") == 1


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text_of(page), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
