"""The project that a coding agent works in: its library, its files and its branch."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from experience_loader.errors import ExperienceError
from experience_loader.folders import nearest_library

_NAMES_KEPT = 1_000


def find_library(named: str | None, working_folder: Path) -> str | Path:
    """The client's project comes first: the agent may `cd` out of it, and its MCP server does not follow."""
    if named:
        return named
    for variable in ("EXPERIENCE_PROJECT", "CLAUDE_PROJECT_DIR"):
        if (folder := os.environ.get(variable)) and Path(folder).is_dir():
            with suppress(ExperienceError):
                return nearest_library(Path(folder))
    return nearest_library(working_folder)


def host_facts(folder: Path) -> dict[str, Any]:
    """`files` has the names in `folder` and in each folder above it in its repository."""
    upward = [folder, *folder.parents]
    root = next((each for each in upward if os.path.exists(each / ".git")), None)  # noqa: PTH110 - Never raises.
    names: set[str] = set()
    for each in upward[: upward.index(root or folder) + 1]:
        with suppress(OSError):
            names.update(sorted(entry.name for entry in each.iterdir())[:_NAMES_KEPT])
    return {"files": sorted(names), "branch": _branch(root) if root else ""}


def _branch(root: Path) -> str:
    """Read from git's files, since starting git would take as long as the rest of the hook."""
    git = root / ".git"
    try:
        if git.is_file():  # A worktree or a submodule.
            git = root / git.read_text(encoding="utf-8").removeprefix("gitdir:").strip()
        return (git / "HEAD").read_text(encoding="utf-8").partition("ref: refs/heads/")[2].strip()
    except (OSError, ValueError):
        return ""
