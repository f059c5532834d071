"""Which reader a file's content calls for."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from experience_loader.errors import ExperienceError
from experience_loader.transcripts import chats, claude_code, codex, stored_tasks, swe_agent, tau2, traces
from experience_loader.transcripts.conversation import Conversation
from experience_loader.transcripts.files import NotJsonError, Warn, json_values
from experience_loader.transcripts.messages import is_message, is_message_list

FORMATS = (
    "Claude Code, Codex, OpenAI chat messages, OpenAI Responses, Anthropic Messages, LangChain, Pydantic AI, "
    "OpenTelemetry GenAI, OpenInference, SWE-agent, tau2 results, stored tasks"
)
# In a log, a conversation spreads over many values. A document is one value that holds whole conversations.
_LOGS = (claude_code, codex, traces)
_DOCUMENTS = (stored_tasks, tau2, swe_agent, chats)
_MOST_LEADING_STRAYS = 1_000


class UnknownFormatError(ExperienceError):
    """In a folder, such a file is only skipped."""


def read_file(path: Path, name: str, warn: Warn, advance: Callable[[int], object]) -> Iterator[Conversation]:
    try:
        values = _unpacked(json_values(path, warn, advance))
        head = _up_to_first_known(values, path)
    except NotJsonError as error:
        raise UnknownFormatError(f"{error} It is in no format that we read: {FORMATS}.") from None
    first, values = head[-1], chain(head, values)
    if log := next((log for log in _LOGS if log.recognises(first)), None):
        conversations = _read_log(log.read(values, name), log.NAME, path)
    elif is_message(first) and not any(reader.recognises(first) for reader in _DOCUMENTS):
        conversations = _read_log(chats.read_lines(values, name), chats.NAME, path)
    else:
        conversations = _read_documents(values, path, name, warn)
    found = False
    for conversation in conversations:
        found = True
        yield conversation
    if not found:
        raise ExperienceError(f"{path} holds no conversation.")


def _unpacked(values: Iterable[Any], depth: int = 2) -> Iterator[Any]:
    """An array of runs, lines or spans reads like the same values one on each line."""
    for value in values:
        if depth and isinstance(value, list) and value and not _is_one_chat(value):
            yield from _unpacked(value, depth - 1)
        else:
            yield value


def _is_one_chat(value: list[Any]) -> bool:
    return is_message_list(value) and not any(map(chats.recognises, value))


def _up_to_first_known(values: Iterator[Any], path: Path) -> list[Any]:
    head = []
    for value in islice(values, _MOST_LEADING_STRAYS):
        head.append(value)
        if is_message(value) or any(reader.recognises(value) for reader in (*_LOGS, *_DOCUMENTS)):
            return head
    if not head:
        raise ExperienceError(f"{path} is empty.")
    raise UnknownFormatError(f"{path} is in no format that we read: {FORMATS}.")


def _read_log(conversations: Iterator[Conversation], kind: str, path: Path) -> Iterator[Conversation]:
    with _malformed(str(path), kind):
        yield from conversations


def _read_documents(values: Iterator[Any], path: Path, name: str, warn: Warn) -> Iterator[Conversation]:
    """One bad record among good ones costs only itself."""
    start = list(islice(values, 2))
    faults, found = list[str](), False
    for number, document in enumerate(chain(start, values), 1):
        place = f":{number}" if len(start) > 1 else ""
        reader = next((reader for reader in _DOCUMENTS if reader.recognises(document)), None)
        if reader is None:
            faults.append(f"{path}{place} is not a conversation.")
            continue
        try:
            with _malformed(f"{path}{place}", reader.NAME):
                for conversation in reader.read(document, name + place):
                    found = True
                    yield conversation
        except ExperienceError as error:
            if not place:
                raise
            faults.append(str(error))
    if faults and not found:
        raise ExperienceError(faults[0])
    if faults:
        warn(f"Skipped {len(faults):,} of the records. The first: {faults[0]}")


@contextmanager
def _malformed(place: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        if str(error).startswith(place):
            raise
        reason = f"it lacks {error}." if isinstance(error, KeyError) else f"{str(error).rstrip('.')}."
        raise ExperienceError(f"{place} looks like {kind}, but is malformed: {reason}") from None
