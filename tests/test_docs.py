"""The manual's examples run, and its links and lists are true."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import write_library

from experience_loader import Library
from experience_loader.cli import commands
from experience_loader.format.settings import parse_settings
from experience_loader.gate.cel.functions import FUNCTIONS
from experience_loader.gate.checks import compile_check
from experience_loader.lint import lint
from experience_loader.tools import TOOLS

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted((ROOT / "docs").glob("*.md")))]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text_of(page), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/guard.md"])
def test_an_example_prints_what_the_page_says(page, tmp_path):
    write_library(tmp_path / ".experience", {"refund_order": blocks("README.md", "markdown")[0]})
    printed = subprocess.check_output(
        [sys.executable, "-c", blocks(page, "python")[0]], cwd=tmp_path, text=True
    )
    assert printed == blocks(page, "text")[0]


def test_the_example_library_lints_clean(tmp_path):
    page = "docs/experiences.md"
    experience, case = blocks(page, "markdown")
    write_library(tmp_path, {"change_flights": experience}, {"friday": case}, blocks(page, "toml")[0])
    assert list(lint(Library(tmp_path))) == []


def test_the_example_checks_compile_and_every_function_is_listed():
    page = "docs/checks.md"
    assert all(compile_check(source).tree.children for source in blocks(page, "cel")[0].splitlines())
    assert parse_settings(blocks(page, "toml")[0].encode()).records[0].text_field == "status"
    assert [name for name in FUNCTIONS if f"`{name}`" not in text_of(page)] == []


def test_the_reference_lists_every_command_and_tool():
    names = [*commands.list_commands(None), *TOOLS]
    assert [name for name in names if f"`{name}`" not in text_of("docs/reference.md")] == []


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
