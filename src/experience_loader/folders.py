"""Where the default library is, and where we keep what does not belong in one."""

import os
from pathlib import Path

from experience_loader.errors import ExperienceError

DEFAULT_FOLDER = ".experience"


def cache_folder() -> Path:
    """Models and indexes: safe to delete at any time."""
    if chosen := os.environ.get("EXPERIENCE_CACHE"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("experience-loader", appauthor=False)


def state_folder() -> Path:
    """Stored tasks, which hold customers' data."""
    if chosen := os.environ.get("EXPERIENCE_STATE"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_state_path("experience-loader", appauthor=False)


def nearest_library(start: Path | None = None) -> Path:
    start = start or Path.cwd()
    for folder in (start, *start.parents):
        if (folder / DEFAULT_FOLDER).is_dir():
            return folder / DEFAULT_FOLDER
    raise ExperienceError(
        f"There is no {DEFAULT_FOLDER}/ here or above. Run `experience-loader init`, or name a library with "
        "--library or EXPERIENCE_LIBRARY."
    )
