"""How long each page of `ui` takes over HTTP, with 10,000 cases, 50 proposals, a history and stored tasks."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import httpx2
from search_data import parser, read_examples, scratch_folder, write_library

from experience_loader import Library
from experience_loader.proposals import Draft, Proposal, propose, review
from experience_loader.server.pages.routes import token_of

TARGET_MILLISECONDS = 300
VISITS = 5
PAUSE_SECONDS = 0.7  # As a person would, so that each page looks for changed files.
TYPING_SECONDS = 1.5
TEXT = '## Situation\n- A card is lost. `when: card.status == "lost"`\n- Tools: `block_card`\n'


def fill(root: Path) -> list[Proposal]:
    """The proposals that are left waiting."""
    library = Library(root)
    drafts = [
        Draft(
            name=f"lesson{number:03}",
            situation=[f"About topic{number}."],
            tools=[f"tool_{number}"],
            approach=["Do it."],
            cases=[f"Request {each} on topic{number}" for each in range(10)],
        )
        for number in range(150)
    ]
    proposals = propose(library, drafts).proposals
    review.accept(library, proposals[:100])
    for number in range(100):
        task = library.task(id=f"task{number}")
        task.read("e000")
        for card in range(20):
            task.observe_user("I have lost my card.")
            task.observe("get_card", {"card_id": f"C{card}"}, {"card_id": f"C{card}", "status": "lost"})
    return proposals[100:]


def milliseconds(client: httpx2.Client, address: str, form: dict[str, str] | None = None) -> float:
    """A form's time includes that of the page to which it leads."""
    time.sleep(PAUSE_SECONDS)
    started = time.perf_counter()
    (client.post(address, data=form) if form else client.get(address)).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def measure(address: str, waiting: list[Proposal]) -> dict[str, list[float]]:
    client = httpx2.Client(follow_redirects=True, trust_env=False, timeout=600)
    client.base_url = str(client.get(address).url).removesuffix("library")
    csrf, search = {"csrf": token_of(address.partition("key=")[2])}, "library?q=my+card+has+not+arrived"
    while "is still being" in client.get(search).text:
        time.sleep(2)  # The model is loading, or indexing.
    pages = ["library", "library?sort=unused", search, "experience?name=e000", "review", "edit?name=e000"]
    pages += ["tasks", "task?id=stored:task0", "history"]
    times = {page: [milliseconds(client, page) for _ in range(VISITS)] for page in pages}
    typing = csrf | {"name": "e000", "text": TEXT, "task": "stored:task0"}
    times["lint and trial"] = [milliseconds(client, "check", typing) for _ in range(VISITS)]
    for proposal in waiting[:VISITS]:
        accepting = milliseconds(client, "accept", csrf | {"id": proposal.id})
        times.setdefault("accept, and the next proposal", []).append(accepting)
        times.setdefault("library, after a change", []).append(milliseconds(client, "library"))
        time.sleep(TYPING_SECONDS)
        times.setdefault("search, typed there", []).append(milliseconds(client, search))
    for proposal in waiting[-3:]:
        milliseconds(client, "accept", csrf | {"id": proposal.id})
        times.setdefault("search, straight after a change", []).append(milliseconds(client, search))
    times["change"] = [milliseconds(client, f"change?id={waiting[0].id}") for _ in range(VISITS)]
    return times


def main() -> None:
    options = parser(__doc__).parse_args()
    with scratch_folder() as scratch:
        os.environ["EXPERIENCE_STATE"] = str(scratch / "state")
        root, _ = write_library(scratch, read_examples(options.data, "banking77/more")[:9_000])
        waiting = fill(root)
        print(f"{len(list(root.glob('cases/*.md'))):,} cases")
        command = [sys.executable, "-m", "experience_loader", "ui", "--library", str(root)]
        command += ["--encoder", options.encoder] if options.encoder else []
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui:
            try:
                address = ui.stdout.readline().strip()
                print(f"First start: {time.perf_counter() - started:.1f} s")
                times = measure(address, waiting)
            finally:
                ui.terminate()
    for page, taken in times.items():
        verdict = "" if max(taken) < TARGET_MILLISECONDS else "  over the target"
        print(f"{page:<36} median {statistics.median(taken):5.0f} ms, slowest {max(taken):5.0f} ms{verdict}")


if __name__ == "__main__":
    main()
