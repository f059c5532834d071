"""A task's events, printed in order."""

from collections.abc import Iterable
from typing import Any

from experience_loader import events
from experience_loader.cli.output import COLOURS, show
from experience_loader.format.text import shorten
from experience_loader.gate.evidence import quote
from experience_loader.values import to_json

_LENGTH = 300


def show_step(label: str, text: str, *, colour: str | None = None) -> None:
    show(f"{label:<9} {shorten(text, _LENGTH)}", colour=colour)


def call_text(tool: str, args: dict[str, Any]) -> str:
    return f"{tool}({', '.join(f'{name}={quote(value)}' for name, value in args.items())})"


def result_text(result: object) -> str:
    return result if isinstance(result, str) else to_json(result)


def show_events(history: Iterable[events.Event]) -> None:
    for event in history:
        match event:
            case events.Configured(mode, now):
                show_step("mode", mode + (f", with the clock at {now}" if now else ""))
            case events.HostFacts(facts):
                show_step("host", quote(facts))
            case events.UserMessage(text):
                show_step("user", text)
            case events.Called(tool, args, result, ok):
                show_step("call", call_text(tool, args))
                show_step("result" if ok else "failed", result_text(result))
            case events.Searched(query, found):
                show_step("search", f"{quote(query)} found {', '.join(found) or 'nothing'}")
            case events.Read(experience):
                show_step("read", experience)
            case events.Excluded(experience):
                show_step("excluded", experience)
            case events.Ended(outcome):
                show_step("outcome", outcome)
            case events.Stated(subject, facts):
                show_step("stated", f"{quote(facts)} of {quote(subject) if subject else 'the whole task'}")
            case events.Flagged(tool=tool, action=action, held=held, summary=summary):
                show_step(
                    action, f"{tool} was {'held' if held else 'not held'}: {summary}", colour=COLOURS[action]
                )
            case events.Dismissed(experience, subject, reason, by):
                show_step(
                    "dismissed",
                    f"{experience} for {quote(subject) if subject else 'the whole task'}, by the {by}: {reason}",
                )
            case events.IntentOpened(intent, text):
                show_step("intent", f"{intent} opened: {text}")
            case events.IntentMarked(intent, status, reason):
                show_step("intent", f"{intent} {status}" + (f": {reason}" if reason else ""))
