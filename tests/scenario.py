"""The one scenario that every integration must pass, as data.

The user has two intents. One experience is excluded by the facts, a write is held until the agent dismisses
the experience, and the ending is held while the second intent is open.

To run it: write the library with `write`, send `USER_MESSAGE`, have the model take `STEPS` in order with
`Airline` as the host's tools, and give what the model was told to `verify`.
"""

from typing import NamedTuple

from helpers import reservation, write_library

write = write_library

USER_MESSAGE = "Cancel my reservation AAA111 and refund it, then change my flight BBB222 to a later day."
CANCELLATION = "viking://user/default/memories/experiences/refuse_cancellation.md"
CHANGE = "viking://user/default/memories/experiences/change_flights.md"
# What the search for the user's message must add to the model's context, once.
OFFERED = (CANCELLATION, CHANGE)

RESERVATIONS = {
    "AAA111": reservation("AAA111"),
    "BBB222": reservation("BBB222", cabin="basic_economy"),
}


class Call(NamedTuple):
    """The model calls a tool, and what comes back contains each of `told`."""

    tool: str
    args: dict
    told: tuple[str, ...] = ()
    held: bool = False


class Answer(NamedTuple):
    """The model tries to finish. If that is held, it is told each of `told` and goes on."""

    text: str
    told: tuple[str, ...] = ()
    held: bool = False


_FIRST, _SECOND = {"reservation_id": "AAA111"}, {"reservation_id": "BBB222"}
_STILL_OPEN = ("The user still wants", "change BBB222")

STEPS = (
    Call("track_intent", {"open": ["cancel AAA111", "change BBB222"]}, ("i1", "i2")),
    Call("get_reservation_details", _FIRST, ("economy",)),
    Call("cancel_reservation", _FIRST, ("Held: ", "not eligible"), held=True),
    Call(
        "check_experience",
        {
            "experience_uri": CANCELLATION,
            "subject": _FIRST,
            "dismiss_reason": "the airline cancelled the flight",
        },
        ("dismissed",),
    ),
    Call("cancel_reservation", _FIRST, ("cancelled",)),
    Call("track_intent", {"intent_id": "i1", "mark": "RETURN_COMPLETED"}, ("completed",)),
    Call("done", {}, ("Held: ", *_STILL_OPEN), held=True),
    Answer("AAA111 is cancelled. Goodbye.", _STILL_OPEN, held=True),
    Call("get_reservation_details", _SECOND, ("basic_economy",)),
    Call("check_experience", {"experience_uri": CHANGE, "subject": _SECOND}, ("excluded",)),
    Call("track_intent", {"intent_id": "i2", "mark": 'RETURN_BLOCKED(reason="basic economy")'}, ("blocked",)),
    Call("done", {}, ("finished",)),
    Answer("AAA111 is cancelled. BBB222 is basic economy, so it cannot be changed."),
)
# For a surface that sees no answers, such as the proxy.
CALLS = tuple(step for step in STEPS if isinstance(step, Call))

# The calls that reach the host's tools. The held ones are not among them.
RAN = [
    ("get_reservation_details", _FIRST),
    ("cancel_reservation", _FIRST),
    ("get_reservation_details", _SECOND),
    ("done", {}),
]
FINAL_STATUSES = ["completed", "blocked"]


class Airline:
    """The host's own tools, which note each call that reaches them."""

    def __init__(self):
        self.ran = []

    def get_reservation_details(self, reservation_id: str) -> dict:
        """Look a reservation up."""
        self.ran.append(("get_reservation_details", {"reservation_id": reservation_id}))
        return RESERVATIONS[reservation_id]

    def cancel_reservation(self, reservation_id: str) -> dict:
        """Cancel a reservation."""
        self.ran.append(("cancel_reservation", {"reservation_id": reservation_id}))
        return RESERVATIONS[reservation_id] | {"status": "cancelled"}

    def done(self) -> str:
        """End the conversation."""
        self.ran.append(("done", {}))
        return "finished"

    @property
    def tools(self):
        return {
            tool.__name__: tool for tool in (self.get_reservation_details, self.cancel_reservation, self.done)
        }


def verify(told, ran, ledger, steps=STEPS):
    """`told` has, for each step, the text that the model got back: "" after an answer that was let through."""
    assert len(told) == len(steps)
    for step, text in zip(steps, told, strict=True):
        assert all(part in text for part in step.told), (step, text)
        was_held = bool(text) if isinstance(step, Answer) else "was not run" in text
        assert was_held == step.held, (step, text)
    assert ran == RAN
    assert [intent["status"] for intent in ledger["intents"]] == FINAL_STATUSES
