"""Where we keep what does not belong in a library."""

import os
from pathlib import Path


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
