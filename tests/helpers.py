"""Small libraries and records for tests."""

import json
import subprocess
import sys
from pathlib import Path

CHANGE_FLIGHTS = """\
## Situation
- The user wants other flights on an existing reservation.
- Tools: `update_reservation_flights`
- Does not apply to:
  - basic economy `when: reservation.cabin == "basic_economy"`

## Approach
1. Get the reservation with get_reservation_details.
2. A certificate cannot pay. RETURN_BLOCKED(reason="pay by card") `when: args.payment_id.startsWith("certificate")`
3. List the change, get a yes, call `update_reservation_flights`. RETURN_COMPLETED
"""

REFUSE_CANCELLATION = """\
## Situation
- The user wants to cancel a reservation and get a refund.
- Tools: `cancel_reservation`
- Does not apply to business class. `when: reservation.cabin == "business"`

## Approach
1. Uninsured bookings cannot be cancelled. RETURN_BLOCKED(reason="not eligible") `when: reservation.insurance == "no"`
"""


def case(signature, *experiences):
    links = "".join(f"- [{name}](../experiences/{name}.md)\n" for name in experiences)
    return f"## Task Signature\n{signature}\n\n## Linked Experiences\n{links}"


def write_library(root, experiences=None, cases=None, settings=None):
    """With no experiences given: the two above, with a case each. Text is saved as UTF-8, bytes as they are."""
    if experiences is None:
        experiences = {"change_flights": CHANGE_FLIGHTS, "refuse_cancellation": REFUSE_CANCELLATION}
        cases = cases or {
            "later_flight": case("Change my flight to a later day", "change_flights"),
            "cancel_trip": case("Cancel my reservation and refund it", "refuse_cancellation"),
        }
    root = Path(root)
    for kind, files in (("experiences", experiences), ("cases", cases or {})):
        (root / kind).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (root / kind / f"{name}.md").write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
    if settings is not None:
        (root / "library.toml").write_text(settings, encoding="utf-8")
    return root


def reservation(reservation_id="AAA111", **fields):
    return {
        "reservation_id": reservation_id,
        "user_id": "u1",
        "cabin": "economy",
        "insurance": "no",
        **fields,
    }


def see_reservation(task, reservation_id="AAA111", **fields):
    """Show a task a reservation, as a tool's text, and return the subject that names it."""
    subject = {"reservation_id": reservation_id}
    task.observe("get_reservation_details", subject, json.dumps(reservation(reservation_id, **fields)))
    return subject


def run_cli(*arguments, cwd=None, input=None):
    """The real command, in a process of its own."""
    command = [sys.executable, "-m", "experience_loader", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, input=input, capture_output=True, encoding="utf-8", timeout=300)
