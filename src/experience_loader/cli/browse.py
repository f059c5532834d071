"""`list`, `search` and `read`."""

from collections import Counter
from contextlib import suppress

import click

from experience_loader.cli import options
from experience_loader.cli.output import COLOURS, show, show_json, show_table, warn
from experience_loader.errors import ExperienceError
from experience_loader.format.case import parse_case
from experience_loader.library import Library, resume_task, source_of


@click.command("list")
@options.library
@options.as_json
def list_command(library: Library, as_json: bool) -> None:
    """List the experiences."""
    catalog = source_of(library).catalog
    shelf = catalog.shelf()
    cases: Counter[str] = Counter()
    for name in catalog.store.listing("cases"):
        with suppress(ExperienceError):
            cases.update(shelf.linked(parse_case(name, catalog.store.read("cases", name)))[0])
    rows = [
        {
            "name": name,
            "uri": shelf.uri(name),
            "status": "active"
            if name in shelf.active
            else experience.status
            if experience.is_retired
            else "superseded",
            "cases": cases[name],
            "checks": sum(clause.check is not None for clause in experience.clauses),
            "tools": list(experience.tools),
            "situation": experience.situation,
        }
        for name, experience in shelf.experiences.items()
    ]
    warnings = [str(problem) for problem in shelf.unreadable.values()]
    if as_json:
        show_json({"experiences": rows, "warnings": warnings})
        return
    if rows:
        table = [
            (row["name"], row["status"], row["cases"], row["checks"], ", ".join(experience.tools))
            for row, experience in zip(rows, shelf.experiences.values(), strict=True)
        ]
        show_table(("experience", "status", "cases", "checks", "tools"), table)
    else:
        show("The library has no experiences yet. Start one with `experience-loader new NAME`.")
    for warning in warnings:
        warn(warning)


@click.command("search")
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=int, default=10, show_default=True, help="At most this many candidates.")
@options.task
@options.encoder
@options.library
@options.as_json
def search_command(
    library: Library, query: tuple[str, ...], limit: int, task_id: str | None, as_json: bool
) -> None:
    """Find the experiences for a task, as the agent would."""
    result = (resume_task(library, task_id) if task_id else library).search(" ".join(query), limit)
    if as_json:
        show_json(result.to_dict())
        return
    for candidate in result.candidates:
        case = candidate["task_signature"] or candidate["case_name"] or "(no case links this experience)"
        show(f"{candidate['rank']}. {case}  [{candidate['score']:.2f}]", wrap=True)
        for experience in candidate["experiences"]:
            show(experience["name"], indent=3, bold=True)
            show(experience["situation"].replace(" - ", "\n- "), indent=5, wrap=True)
            if "status" in experience:
                show(experience["verdict"], indent=5, colour=COLOURS[experience["status"]], wrap=True)
        if not candidate["experiences"]:
            show("(this case links no experience)", indent=3)
        show()
    for line in filter(None, (result.hint, *result.notes)):
        show(line, colour="yellow", wrap=True)
    for warning in result.warnings:
        warn(warning)


@click.command("read")
@click.argument("experience")
@options.task
@options.library
@options.as_json
def read_command(library: Library, experience: str, task_id: str | None, as_json: bool) -> None:
    """Print an experience, given its name or URI."""
    text = (resume_task(library, task_id) if task_id else library).read(experience)
    if as_json:
        shelf, found = source_of(library).experience(experience)
        show_json({"name": found.name, "uri": shelf.uri(found.name), "content": text})
    else:
        show(text)
