"""`replay`."""

from pathlib import Path
from typing import Any

import click

from experience_loader.cli import options
from experience_loader.cli.output import COLOURS, count, note, show, show_json, show_table, warn_all
from experience_loader.cli.timeline import call_text, result_text, show_step
from experience_loader.errors import ExperienceError, did_you_mean
from experience_loader.format.settings import Mode
from experience_loader.gate.guard import Decision, objections_of
from experience_loader.learning.labels import Labels, read_labels
from experience_loader.learning.replay import play, start_task
from experience_loader.learning.report import Report, replay
from experience_loader.library import Library
from experience_loader.transcripts import read_conversations
from experience_loader.transcripts.conversation import Call, Conversation, Said, Step

_MISTAKES_SHOWN = 10


@click.command("replay")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--labels", "labels_file", metavar="FILE", type=click.Path(path_type=Path), help="Which calls were right."
)
@click.option("--show", "shown", metavar="ID", help="Show this one conversation as a timeline.")
@click.option(
    "--html",
    "html_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a report to send on.",
)
@click.option(
    "--max-right-stops",
    type=click.IntRange(min=0),
    metavar="N",
    help="Exit with 1 if more than N right calls are stopped.",
)
@options.mode
@options.now
@options.library
@options.as_json
def replay_command(
    library: Library,
    files: tuple[Path, ...],
    labels_file: Path | None,
    shown: str | None,
    html_file: Path | None,
    max_right_stops: int | None,
    mode: Mode | None,
    now: str | None,
    as_json: bool,
) -> int:
    """Show what the guard would have done in recorded conversations.

    Each FILE is a transcript, a folder of them, or task:ID for a stored task.
    """
    warnings: list[str] = []
    labels = read_labels(labels_file, warnings.append) if labels_file else {}
    conversations = read_conversations(files, warnings.append, library=library)
    timeline: list[dict[str, Any]] = []
    if shown is not None:
        conversation = _choose(list(conversations), shown)
        conversations = iter([conversation])
        labels = {place: label for place, label in labels.items() if place[0] == shown}
        steps = play(start_task(library, conversation, now=now, mode=mode), conversation)
        timeline = [_entry(shown, step, decision, labels) for step, decision in steps]
    kept = list(conversations) if html_file else None  # Otherwise they pass through one at a time.
    report = replay(library, conversations if kept is None else kept, labels=labels, now=now, mode=mode)
    report.warnings[:0] = warnings
    if html_file:
        from experience_loader.server.pages.report import html_report

        _write_report(html_file, html_report(library, kept or [], report, labels=labels, now=now, mode=mode))

    if as_json:
        show_json(report.to_dict() | ({"timeline": timeline} if shown else {}))
    else:
        _show_timeline(timeline)
        _show_report(report)
    if max_right_stops is None:
        return 0
    if not report.labelled["right"] and not report.runs["passed"]:
        raise ExperienceError(
            "--max-right-stops has nothing to go by: no call is labelled right, and no run passed."
        )
    return int(sum(flag.stops_a_right_call for flag in report.flags) > max_right_stops)


def _write_report(path: Path, html: bytes) -> None:
    """`--html runs/*.json` makes the first transcript the report's name, and must not cost that transcript."""
    try:
        if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
            raise ExperienceError(
                f"{path} exists and is no HTML file, so it was kept. Use --html report.html."
            )
        path.write_bytes(html)
    except OSError as error:
        raise ExperienceError(f"{path} cannot be written: {error.strerror}.") from None
    note(f"Wrote {path}. It quotes the conversations, so read it before you send it.")


def _choose(conversations: list[Conversation], wanted: str) -> Conversation:
    by_id = {conversation.id: conversation for conversation in reversed(conversations)}
    if wanted not in by_id:
        advice = (
            did_you_mean(wanted, by_id)
            or f" The ids start with {', '.join(c.id for c in conversations[:3])}."
        )
        raise ExperienceError(f"There is no conversation {wanted!r}.{advice}")
    return by_id[wanted]


def _entry(conversation: str, step: Step, decision: Decision | None, labels: Labels) -> dict[str, Any]:
    if isinstance(step, Said):
        return {"step": "user" if step.by_user else "agent", "text": step.text}
    if not isinstance(step, Call):
        return {"step": "result", "text": result_text(step.content)}
    return {
        "step": "call",
        "text": call_text(step.tool, step.args),
        "label": labels.get((conversation, step.message, step.number)),
        "decision": decision and decision.to_dict(),
    }


def _show_timeline(timeline: list[dict[str, Any]]) -> None:
    for entry in timeline:
        show_step(entry["step"], entry["text"])
        if entry.get("label"):
            show_step("labelled", entry["label"])
        if (decision := entry.get("decision")) and decision["action"] != "allow":
            show_step(decision["action"], "", colour=COLOURS[decision["action"]])
            show(decision["message"], indent=10, colour=COLOURS[decision["action"]], wrap=True)
    if timeline:
        show()


def _show_report(report: Report) -> None:
    figures = report.to_dict()
    runs = ", ".join(f"{number} {outcome}" for outcome, number in figures["runs"].items() if number)
    show(
        f"{count(figures['conversations'], 'conversation')} ({runs}), {count(report.tool_calls, 'tool call')}.\n"
    )
    rows = [
        (
            name,
            *(
                counts[action][key]
                for action in ("stop", "verify")
                for key in ("calls", "in_passed_runs", "in_failed_runs")
            ),
        )
        for name, counts in (*figures["experiences"].items(), ("all calls", figures["total"]))
    ]
    show_table(("experience", "stop", "in passed", "in failed", "verify", "in passed", "in failed"), rows)
    if figures["labels"]:
        show()
        show_table(
            ("label", "calls", "stop", "verify"),
            [(label, *n.values()) for label, n in figures["labels"].items()],
        )
    if mistakes := [flag for flag in report.flags if flag.stops_a_right_call]:
        show(
            f"\n{count(len(mistakes), 'right call')} would have been stopped (see one with --show ID):",
            colour="red",
        )
        for flag in mistakes[:_MISTAKES_SHOWN]:
            show(
                f"{flag.conversation}: {flag.call.tool}. {objections_of(flag.decision)[0].reason}",
                indent=2,
                wrap=True,
            )
    warn_all(report.warnings)
