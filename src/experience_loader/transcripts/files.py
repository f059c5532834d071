"""The JSON values in a file: one, or one on each line."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from experience_loader.errors import ExperienceError
from experience_loader.format.text import decode

_VALUE_START = re.compile(r"\S")


def json_values(path: Path, warn: Callable[[str], None]) -> Iterator[Any]:
    try:
        text = decode(path.read_bytes())
    except OSError as error:
        raise ExperienceError(f"{path} cannot be read: {error.strerror}.") from None
    except ExperienceError as error:
        raise ExperienceError(f"{path}: {error}") from None
    decoder, position = json.JSONDecoder(strict=False), 0
    while found := _VALUE_START.search(text, position):
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            if position and "\n" not in text[start:].rstrip():
                warn(f"{path}: the last line is cut short, and was skipped.")
                return
            raise ExperienceError(f"{path} is not JSON or JSON Lines: {error}.") from None
        position = end
        yield value
