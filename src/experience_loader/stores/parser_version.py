"""Tells a cache of parsed files when the parser has changed, so that nobody has to remember to raise a number."""

import os
import zlib

from experience_loader import format as format_package


def parser_version() -> str:
    """A checksum of the parser's source. Reinstalling the same release keeps it."""
    checksum = 0
    with os.scandir(format_package.__path__[0]) as entries:
        for path in sorted(entry.path for entry in entries if entry.name.endswith(".py")):
            with open(path, "rb") as source:  # noqa: PTH123
                checksum = zlib.crc32(source.read(), checksum)
    return f"{checksum:08x}"
