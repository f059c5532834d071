"""The JSON values in a file: one, or one on each line. The file may be gzipped."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from experience_loader.errors import ExperienceError
from experience_loader.format.text import encoding_of

Warn = Callable[[str], None]

# One value has to fit in memory, and a small gzip file can unpack to any size.
VALUE_CHARACTERS = 1_000_000_000
_BLOCK = 1 << 20
_MOST_WARNINGS = 5
# Ctrl-Z and zeros are how some programs pad a file, and joined files have a mark at each joint.
_VALUE_START = re.compile(r"[^\s\ufeff\x1a\x1e\0]")
_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODER = json.JSONDecoder(strict=False)


class NotJsonError(ExperienceError):
    """The file does not even begin like JSON."""


def json_values(path: Path, warn: Warn, advance: Callable[[int], object] = lambda _: None) -> Iterator[Any]:
    """JSON Lines are read one at a time. `advance` is told how many more bytes of the file are done."""
    with _opened(path, warn, advance) as text:
        lines = ((number, line) for number, line in _lines(text, path) if _VALUE_START.search(line))
        number, line = next(lines, (0, ""))
        if not (start := _VALUE_START.search(line)):
            return
        if start[0] in "{[" and (first := _parsed(line)):
            _check_encoding(line, number, path)
            yield from first
            yield from _line_values(lines, path, warn)
            return
        second = text.readline(VALUE_CHARACTERS)
        if second.startswith("{") and _parsed(second) and not line.rstrip().endswith(("[", ",", ":")):
            # JSON Lines under a banner, or whose start was cut off.
            rest = ((later + 1, each) for later, each in lines)
            yield from _line_values(chain([(number, line), (number + 1, second)], rest), path, warn)
        elif start[0] in "{[":
            yield from _whole("\n" * (number - 1) + line + second + _rest(text, path), path, warn)
        else:
            raise NotJsonError(f"{path} is not JSON or JSON Lines: line {number} starts with {start[0]!a}.")


def _parsed(line: str) -> list[Any]:
    """The values on a line, or none if any of it is not JSON."""
    try:
        return list(_values(line))
    except (ValueError, RecursionError):
        return []


def _line_values(lines: Iterator[tuple[int, str]], path: Path, warn: Warn) -> Iterator[Any]:
    broken: list[int] = []
    number = 0
    for number, line in lines:
        if not (values := _parsed(line)):
            broken.append(number)
            continue
        _check_encoding(line, number, path)
        yield from values
    if broken and broken[-1] == number:
        warn(f"{path}: the last line is cut short or is not JSON, and was skipped.")
        broken.pop()
    if broken:
        more = f" and {len(broken) - _MOST_WARNINGS:,} more" if len(broken) > _MOST_WARNINGS else ""
        warn(
            f"{path}: skipped what is not JSON, on line {', '.join(map(str, broken[:_MOST_WARNINGS]))}{more}."
        )


def _whole(text: str, path: Path, warn: Warn) -> Iterator[Any]:
    """Values that each take several lines."""
    _check_encoding(text, 1, path)
    count = 0
    try:
        for value in _values(text):
            count += 1
            yield value
    except (ValueError, RecursionError) as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
        if not count:
            raise ExperienceError(f"{path} is not JSON or JSON Lines: {reason}.") from None
        warn(f"{path}: what follows value {count} is not JSON, and was skipped: {reason}.")


def _values(text: str) -> Iterator[Any]:
    position = 0
    while found := _VALUE_START.search(text, position):
        value, position = _DECODER.raw_decode(text, found.start())
        yield value


def _check_encoding(text: str, first_line: int, path: Path) -> None:
    if not text.isascii() and (found := _UNDECODED.search(text)):
        line = first_line + text.count("\n", 0, found.start())
        raise ExperienceError(f"{path}: line {line} is not UTF-8 or UTF-16 text. Save the file as UTF-8.")


def _lines(text: io.TextIOWrapper, path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: text.readline(VALUE_CHARACTERS + 1), ""), 1):
        _check_size(len(line), path)
        yield number, line


def _rest(text: io.TextIOWrapper, path: Path) -> str:
    blocks = []
    while block := text.read(_BLOCK):
        blocks.append(block)
        _check_size((len(blocks) - 1) * _BLOCK + len(block), path)
    return "".join(blocks)


def _check_size(characters: int, path: Path) -> None:
    if characters > VALUE_CHARACTERS:
        raise ExperienceError(
            f"{path} holds a value of over {VALUE_CHARACTERS:,} characters. Split it, or save it as JSON Lines."
        )


@contextmanager
def _opened(path: Path, warn: Warn, advance: Callable[[int], object]) -> Iterator[io.TextIOWrapper]:
    try:
        with path.open("rb") as file:
            data = io.BufferedReader(_Tap(file.read, advance))
            if data.peek(2).startswith(b"\x1f\x8b"):
                data = io.BufferedReader(_Tap(_unpacker(gzip.GzipFile(fileobj=data), path, warn)))
            encoding = encoding_of(data.peek(400)[:400])
            # Bad bytes are judged later: in a line that is cut short, they are no fault of the encoding.
            yield io.TextIOWrapper(data, encoding, "surrogateescape" if "8" in encoding else "replace")
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ExperienceError(f"{path} is a damaged gzip file: {error}.") from None
    except OSError as error:
        raise ExperienceError(f"{path} cannot be read: {error.strerror}.") from None


def _unpacker(archive: gzip.GzipFile, path: Path, warn: Warn) -> Callable[[int], bytes]:
    def read(size: int) -> bytes:
        try:
            return b"" if archive.closed else archive.read1(size)
        except EOFError:
            warn(f"{path}: the gzip data is cut short, so its end is missing.")
            archive.close()
            return b""

    return read


class _Tap(io.RawIOBase):
    """A stream made of a `read` function, which reports how much has passed. Pipes cannot `tell`."""

    def __init__(
        self, read: Callable[[int], bytes], advance: Callable[[int], object] = lambda _: None
    ) -> None:
        self._read, self._advance = read, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        self._advance(len(data))
        return len(data)
