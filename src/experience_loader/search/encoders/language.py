"""Tells English from other languages, by counting the words that a dictionary has and lacks."""

import re
import zlib
from collections.abc import Sequence, Set
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

SAMPLE = 500  # Texts that speak for a library.
FOREIGN_SHARE = 0.02  # Of an English library's texts: a few that are full of jargon always look foreign.
CHARACTERS = 400  # Of a text, enough to tell.

# Ids, paths, options and code say nothing about the language around them.
_TOKEN = re.compile(r"`[^`]*`|[!-~]+")
_CODE = re.compile(r"^-|[\d_/\\@=`{}<>]|\w[.:(]\w|[a-z][A-Z]")
_WORD = re.compile(r"([^\W\d_]+)(?:['’][a-z]{1,2}\b)?")
_TITLE_JOINT = re.compile(
    r"( [A-Z]\w+)(?: (?:of|the|and|in|on|to|for)){1,2}(?= [A-Z])"
)  # "Lord of the Rings"
# Two letters from the scripts that lie on either side of Vietnamese and the symbols.
_OTHER_SCRIPT = re.compile("[\u0370-\u1cff\u2e80-\ud7ff]{2}")


class Language(NamedTuple):
    """A library's language."""

    is_english: bool
    jargon: Set[str] = frozenset()
    """The words of its English texts that the dictionary lacks."""


class _Words(NamedTuple):
    english: int
    unknown: Sequence[str]


def language_of(texts: Sequence[str]) -> Language:
    # Chosen by checksum, so that neither the order of the texts nor an edit changes the rest of the sample.
    checksums = np.fromiter(map(zlib.crc32, map(str.encode, texts)), np.uint32)
    sample = [texts[row] for row in checksums.argsort()[:SAMPLE]]
    latin = [_words(text) for text in sample if not _OTHER_SCRIPT.search(text)]
    english = [words for words in latin if len(words.unknown) <= words.english + 1]
    jargon = {word for words in english if words.english for word in words.unknown}
    return Language(len(sample) - len(english) <= FOREIGN_SHARE * len(sample), jargon)


def is_english(query: str, jargon: Set[str] = frozenset()) -> bool:
    if _OTHER_SCRIPT.search(query):
        return False
    words = _words(query)
    return sum(word not in jargon for word in words.unknown) <= words.english


@lru_cache(maxsize=4 * SAMPLE)
def _words(text: str) -> _Words:
    prose = _TOKEN.sub(lambda token: " " if _CODE.search(token[0]) else token[0], text[:CHARACTERS])
    words = _WORD.findall(_TITLE_JOINT.sub(r"\1", prose))
    if any(word.islower() for word in words):  # Then a capital marks a name or a title, in any language.
        words = words[:1] + [word for word in words[1:] if not word[0].isupper()]
    telling = [word for word in map(str.lower, words) if word not in _dictionary("shared")]
    unknown = [word for word in telling if word not in _dictionary("english")]
    return _Words(len(telling) - len(unknown), unknown)


@cache
def _dictionary(name: str) -> frozenset[str]:
    return frozenset((Path(__file__).parent / "words" / f"{name}.txt").read_text(encoding="ascii").split())
