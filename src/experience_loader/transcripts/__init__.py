"""Recorded conversations. Each format has a reader, and the content tells which one applies."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from experience_loader.errors import ExperienceError
from experience_loader.transcripts import openai_chat, tau2
from experience_loader.transcripts.conversation import Conversation
from experience_loader.transcripts.files import json_values

_READERS = (tau2, openai_chat)


def read_conversations(paths: Iterable[Path], warn: Callable[[str], None]) -> Iterator[Conversation]:
    for path in paths:
        documents = list(json_values(path, warn))
        if not documents:
            raise ExperienceError(f"{path} is empty.")
        if all(map(openai_chat.is_message, documents)):
            documents = [documents]
        elif isinstance(whole := documents[0], list) and whole and not openai_chat.recognises(whole):
            documents = whole + documents[1:]
        for number, document in enumerate(documents, 1):
            yield from _read(document, path, f"{path.name}:{number}" if len(documents) > 1 else path.name)


def _read(document: object, path: Path, name: str) -> Iterator[Conversation]:
    reader = next((reader for reader in _READERS if reader.recognises(document)), None)
    if reader is None:
        formats = ", ".join(reader.NAME for reader in _READERS)
        raise ExperienceError(f"{path.with_name(name)} is in no format that we read: {formats}.")
    try:
        yield from reader.read(document, name)
    except (AttributeError, KeyError, TypeError, ExperienceError) as error:
        raise ExperienceError(
            f"{path.with_name(name)} looks like {reader.NAME}, but is malformed: {error}"
        ) from None
