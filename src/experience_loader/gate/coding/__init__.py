"""One vocabulary for coding agents, whatever their client calls its tools. docs/coding-agents.md defines it."""

from experience_loader.gate.coding.calls import translate_call
from experience_loader.gate.coding.outcomes import translate_result

__all__ = ["translate_call", "translate_result"]
