"""Labels that say which recorded calls were right."""

from collections.abc import Callable
from pathlib import Path

from experience_loader.errors import ExperienceError
from experience_loader.transcripts.files import json_values

Labels = dict[tuple[str, int, int], str]
"""By conversation, position of the message, and position of the call in it."""


def read_labels(path: Path, warn: Callable[[str], None]) -> Labels:
    values = list(json_values(path, warn))
    rows = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    labels = {}
    for number, row in enumerate(rows, 1):
        try:
            labels[str(row["run"]), int(row["message"]), int(row["call"])] = row["label"].strip().lower()
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            shape = '{"run": id, "message": index, "call": index, "label": "right"}'
            raise ExperienceError(f"{path}: label {number} is not of the form {shape}.") from None
    if not labels:
        raise ExperienceError(f"{path} holds no labels.")
    return labels
