"""Our own stored tasks: from a library's journal, or as `tasks show --json` prints them."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from experience_loader.events import (
    Called,
    Configured,
    Ended,
    Event,
    Excluded,
    Flagged,
    Searched,
    UserMessage,
    decode_event,
)
from experience_loader.library import Library, resume_task
from experience_loader.task import history_of
from experience_loader.transcripts.conversation import Conversation

NAME = "a stored task"


def recognises(document: Any) -> bool:
    events = document.get("events") if isinstance(document, dict) else None
    first = events[0] if isinstance(events, list) and events else None
    return isinstance(first, dict) and first.get("type") == "configured"


def read(document: Any, name: str) -> Iterator[Conversation]:
    events = [
        decode_event(event["type"], json.dumps({key: value for key, value in event.items() if key != "type"}))
        for event in document["events"]
    ]
    yield _conversation(str(document.get("id") or name), events)


def read_stored(library: Library, task_id: str) -> Conversation:
    return _conversation(task_id, history_of(resume_task(library, task_id)).events)


def _conversation(task_id: str, events: Iterable[Event]) -> Conversation:
    conversation = Conversation(task_id)
    for position, event in enumerate(events):
        match event:
            case Configured(now=now):
                conversation.set_clock(timestamp=now)
            case UserMessage(text):
                conversation.say(text, by_user=True)
            case Called():
                call = conversation.call(event.tool, event.args, event.call_id, position, 0)
                conversation.answer_call(call, event.result, event.ok)
            case Ended(outcome):
                conversation.passed = outcome == "passed"
            case Flagged() | Excluded() | Searched():
                pass  # A replay makes its own decisions, and a search changes none.
            case _:
                conversation.events.setdefault(len(conversation.steps), []).append(event)
    return conversation
