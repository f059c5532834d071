"""What a message holds, in any provider's or framework's spelling."""

from typing import Any, NamedTuple


class Text(NamedTuple):
    role: str
    """`system`, `user` or `assistant`."""
    text: str


class ToolCall(NamedTuple):
    name: Any
    args: Any
    id: Any


class ToolResult(NamedTuple):
    id: Any
    content: Any
    ok: bool | None = None
    name: Any = None


Part = Text | ToolCall | ToolResult


def unless_failed(failed: object) -> bool | None:
    """Frameworks mark success whenever a tool did not raise, even for "Error: ...", so only failure is believed."""
    return False if failed else None


def text_of(content: object) -> str:
    """The words in a string or a list of blocks, without media and reasoning."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        is_reasoning = content.get("thought") or content.get("type") in (
            "thinking",
            "reasoning",
            "reasoning_text",
        )
        is_text = (
            "text" in (content.get("type"), content.get("kind")) or content.get("kind") == "text-content"
        )
        text = content.get("text") or content.get("refusal") or (is_text and content.get("content"))
        return text if isinstance(text, str) and not is_reasoning else ""
    return content if isinstance(content, str) else ""


def first_of(fields: dict[str, Any], *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)
