"""Our own command lines in a client's settings: writing them, knowing them again, and their options."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence

Options = dict[str, str | None]
"""None is the value of a flag."""

_PLAIN_WORDS = re.compile(r"""(?:[^;&|<>()`$#'"\n]|'[^']*'|"[^"`$]*")*+""")
_PROGRAM = re.compile(r"(?:[^=]*[/\\])?experience-loader(?:\.exe)?")
_PYTHON = re.compile(r"(?:[^=]*[/\\])?(?:python|pypy|py)[\w.]*", re.IGNORECASE)


def join(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def split(command: str) -> list[str]:
    if os.name == "nt":
        return [word.strip('"') for word in shlex.split(command, posix=False)]
    return shlex.split(command)


def hook_options(command: str) -> Options | None:
    """None unless the line is our hook and nothing more. With anything else in it, it is the user's."""
    try:
        words = split(command)
    except ValueError:
        return None
    if "hook" not in words or not (join(words) == command or _PLAIN_WORDS.fullmatch(command.strip())):
        return None
    at = words.index("hook")
    match words[:at]:
        case [program] if _PROGRAM.fullmatch(program):
            return options_in(words[at + 1 :])
        case [python, *_, "-m", "experience_loader"] if _PYTHON.fullmatch(python):
            return options_in(words[at + 1 :])
    return None


def options_in(words: Sequence[str]) -> Options:
    options: Options = {}
    for word, following in zip(words, [*words[1:], "--"], strict=False):
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            options[name] = value if equals else None if following.startswith("--") else following
    return options


def words_of(options: Mapping[str, str | None]) -> list[str]:
    return [word for pair in options.items() for word in pair if word is not None]
