"""Result files of tau2-bench."""

from collections.abc import Iterator
from typing import Any

from experience_loader.transcripts.conversation import Conversation, outcome_of
from experience_loader.transcripts.faults import Faults
from experience_loader.transcripts.messages import add_messages

NAME = "tau2 results"


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and (
        isinstance(document.get("simulations"), list) or {"messages", "reward_info"} <= document.keys()
    )


def read(document: Any, name: str, faults: Faults) -> Iterator[Conversation]:
    policy = _within(document, "info", "environment_info", "policy")
    for number, run in enumerate(document.get("simulations", [document]), 1):
        with faults.skipping(NAME, f"simulation {number}"):
            passed = outcome_of(run.get("reward_info") or {})
            conversation = Conversation(str(run.get("id") or f"{name}#{number}"), passed)
            conversation.set_clock(instructions=run.get("policy") or policy, timestamp=run.get("start_time"))
            # The user's own calls stand in the user's messages and are answered to the user, so both are skipped.
            add_messages(conversation, run.get("messages") or [])
            yield conversation


def _within(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
