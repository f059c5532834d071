"""Result files of tau2-bench."""

from collections.abc import Iterator
from typing import Any

from experience_loader.transcripts.chats import outcome_of
from experience_loader.transcripts.conversation import Conversation
from experience_loader.transcripts.messages import add_messages

NAME = "tau2 results"


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and (
        isinstance(document.get("simulations"), list) or {"messages", "reward_info"} <= document.keys()
    )


def read(document: Any, name: str) -> Iterator[Conversation]:
    policy = ((document.get("info") or {}).get("environment_info") or {}).get("policy")
    for number, run in enumerate(document.get("simulations", [document]), 1):
        passed = outcome_of(run.get("reward_info") or {})
        conversation = Conversation(str(run.get("id") or f"{name}#{number}"), passed)
        conversation.set_clock(instructions=run.get("policy") or policy, timestamp=run.get("start_time"))
        # The user's own calls stand in the user's messages and are answered to the user, so both are skipped.
        add_messages(conversation, run.get("messages") or [])
        yield conversation
