"""A recorded conversation, whatever format it came in."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from experience_loader import arguments
from experience_loader.errors import ExperienceError
from experience_loader.events import Event
from experience_loader.format.text import encodable

_STATED_TIME = re.compile(
    r"(?:current (?:date and )?(?:time|date)|today(?:'s date)?)(?: is|:)\s*"
    r"(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?)",
    re.IGNORECASE,
)


class Said(NamedTuple):
    by_user: bool
    text: str


class Call(NamedTuple):
    tool: str
    args: dict[str, Any]
    call_id: str | None
    message: int
    """The position of its message in the transcript. Calls that share it came in one model turn."""
    number: int
    """Its position among the calls of that message."""


class Result(NamedTuple):
    call: Call
    content: Any
    ok: bool | None
    """None when the transcript has no flag, and only the content can tell."""


Step = Said | Call | Result


@dataclass(slots=True)
class Conversation:
    id: str
    passed: bool | None = None
    now: str | None = None
    steps: list[Step] = field(default_factory=list)
    events: dict[int, list[Event]] = field(default_factory=dict)
    """What only a stored task has, such as stated facts and intents, by the index of the step it precedes."""
    _unanswered: list[Call] = field(default_factory=list)

    def say(self, text: str, *, by_user: bool) -> None:
        if text.strip():
            self.steps.append(Said(by_user, encodable(text)))

    def call(self, tool: object, args: object, call_id: object, message: int, number: int) -> Call:
        if not isinstance(tool, str) or not tool:
            raise ExperienceError(f"A tool call in message {message} has no name.")
        call = Call(
            encodable(tool), arguments.call_arguments(args), str(call_id or "") or None, message, number
        )
        self.steps.append(call)
        self._unanswered.append(call)
        return call

    def answer(self, call_id: object, content: object, ok: bool | None = None, tool: object = None) -> None:
        """Ids can repeat or be missing, so a result goes to the first fitting call of the latest turn."""
        wanted = str(call_id or "") or None
        waiting = [call for call in self._unanswered if wanted and call.call_id == wanted] or [
            call for call in self._unanswered if None in (call.call_id, wanted)
        ]
        if waiting := [call for call in waiting if call.tool == tool] or waiting:
            self.answer_call(
                next(call for call in waiting if call.message == waiting[-1].message), content, ok
            )

    def answer_call(self, call: Call, content: object, ok: bool | None = None) -> None:
        """A call keeps its first result."""
        if call in self._unanswered:
            self._unanswered.remove(call)
            self.steps.append(Result(call, content, ok))

    def set_clock(self, *, instructions: object = None, timestamp: object = None) -> None:
        """The time that the agent was told outranks the time of recording."""
        stated = _STATED_TIME.search(instructions) if isinstance(instructions, str) else None
        with suppress(ValueError, OverflowError, OSError):
            if isinstance(timestamp, int | float) and timestamp:
                timestamp = datetime.fromtimestamp(timestamp, UTC).replace(microsecond=0)
            if stated or (timestamp and self.now is None):
                self.now = arguments.clock(stated[1] if stated else timestamp)
