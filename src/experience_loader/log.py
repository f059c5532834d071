"""The package's logger."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import logging


def logger() -> "logging.Logger":
    import logging  # Only a fault pays for the import.

    return logging.getLogger("experience_loader")
