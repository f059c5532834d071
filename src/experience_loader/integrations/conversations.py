"""One task for each conversation of an agent that serves many."""

import os
import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import TypeVar

from experience_loader import skill
from experience_loader.errors import ExperienceError
from experience_loader.events import Configured, Event
from experience_loader.format.settings import Mode
from experience_loader.integrations.turns import offered_so_far, on_user_message
from experience_loader.library import Library
from experience_loader.task import Task, history_of

KEPT = 10_000

_skill = cache(skill.instructions)
_Kept = TypeVar("_Kept")


@dataclass(eq=False)
class Conversation:
    name: str
    task: Task
    offered: list[str]
    last_heard: str | None = None
    """The id of the newest user message, where the framework gives one."""

    def hear(self, texts: Iterable[str]) -> None:
        self.offered += filter(None, (on_user_message(self.task, text) for text in texts))

    def instructions(self) -> str:
        """Candidates go here, not among the messages, where the host's own filters expect the user's last."""
        return "\n\n".join([_skill(), *self.offered])


@dataclass
class _Bookmark:
    """Where a run left its conversation. `snapshot` is set once a later run has gone on from there."""

    conversation: Conversation
    snapshot: tuple[list[Event], list[str]] | None = None


class Conversations:
    """The most recently used conversations, by name. Opening one may block, so keep it off an event loop."""

    def __init__(
        self,
        library: Library | str | os.PathLike[str],
        mode: Mode | None,
        now: str | datetime | None,
        task_for: Callable[[str], Task] | None,
    ) -> None:
        if task_for and (mode or now):
            raise ExperienceError(
                "With `task_for`, give `mode` and `now` to the tasks that it makes instead."
            )
        opened = library if isinstance(library, Library) else Library(library)
        if not task_for:
            opened.task(mode=mode, now=now)  # A bad option or a broken policy should fail now, not in a run.
        self._task_for = task_for or (lambda _: opened.task(mode=mode, now=now))
        self._lock = threading.Lock()
        self._named: OrderedDict[str, Conversation] = OrderedDict()
        self._bookmarks: OrderedDict[str, _Bookmark] = OrderedDict()

    def named(self, name: object) -> Conversation:
        name = str(name)
        with self._lock:
            if name in self._named:
                self._named.move_to_end(name)
                return self._named[name]
        task = self._task_for(name)
        if not isinstance(task, Task):
            raise ExperienceError(f"`task_for` must return a Task, not {type(task).__name__}.")
        opened = Conversation(name, task, offered_so_far(task))
        with self._lock:
            return _keep(self._named, name, self._named.get(name, opened))

    def for_run(self, name: object, bookmarks: Iterable[str] = ()) -> Conversation:
        """The conversation with this name; else the one at the first known bookmark; else a new one."""
        if name is None or name == "":
            return self._continued(bookmarks) or self._new()
        conversation = self.named(name)
        try:
            conversation.task.ledger()
        except ExperienceError:  # Its stored task has expired or was deleted.
            self.forget(name)
            return self.named(name)
        return conversation

    def bookmark(self, key: str, conversation: Conversation) -> None:
        """Let a later run find the conversation by something that it will bring, such as its history."""
        with self._lock:
            _keep(self._bookmarks, key, _Bookmark(conversation))

    def at(self, key: str) -> Conversation | None:
        with self._lock:
            return self._bookmarks[key].conversation if key in self._bookmarks else None

    def forget(self, name: object) -> None:
        with self._lock:
            forgotten = self._named.pop(str(name), None)
            for key in [key for key, mark in self._bookmarks.items() if mark.conversation is forgotten]:
                del self._bookmarks[key]

    def _new(self) -> Conversation:
        return self.named(f"conversation_{secrets.token_hex(8)}")

    def _continued(self, keys: Iterable[str]) -> Conversation | None:
        """The first run to go on from a bookmark gets the conversation. Any other is a branch, and gets a copy."""
        with self._lock:
            mark = next((self._bookmarks[key] for key in keys if key in self._bookmarks), None)
            if mark is None:
                return None
            if mark.snapshot is None:
                found = mark.conversation
                mark.snapshot = list(history_of(found.task).events), list(found.offered)
                return _keep(self._named, found.name, found)
        branch, (events, offered) = self._new(), mark.snapshot
        branch.offered += offered
        history = history_of(branch.task)
        with history.current():
            for event in events:
                if not isinstance(event, Configured):
                    history.record(event)
        return branch


def _keep(recent: OrderedDict[str, _Kept], key: str, value: _Kept) -> _Kept:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > KEPT:
        recent.popitem(last=False)
    return value
