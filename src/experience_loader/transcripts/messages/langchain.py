"""LangChain messages: dumped flat, by `messages_to_dict`, or as `lc` constructors."""

from collections.abc import Iterator
from typing import Any

from experience_loader.transcripts.messages import chat
from experience_loader.transcripts.messages.parts import Part

_KINDS = ("human", "ai", "system", "tool", "function", "chat", "remove")


def recognises(message: dict[str, Any]) -> bool:
    return _kind(message) in _KINDS and not {"content", "tool_calls"}.isdisjoint(_fields(message))


def parts(message: dict[str, Any]) -> Iterator[Part]:
    fields, kind = _fields(message), _kind(message)
    extra = fields.get("additional_kwargs") or {}
    if extra.get("lc_source") == "summarization":
        return
    unparsed = [call for call in fields.get("invalid_tool_calls") or [] if call.get("name")]
    # `additional_kwargs` repeats the calls as the provider sent them. Old versions have only that.
    calls = [*(fields.get("tool_calls") or []), *unparsed] or extra.get("tool_calls")
    role = str(fields.get("role")) if kind == "chat" else kind
    yield from chat.parts(
        fields | {"role": role, "tool_calls": calls, "function_call": extra.get("function_call"), "id": None}
    )


def _fields(message: dict[str, Any]) -> dict[str, Any]:
    inner = message.get("kwargs") if "lc" in message else message.get("data")
    return inner if isinstance(inner, dict) else message


def _kind(message: dict[str, Any]) -> str:
    kind = message.get("type")
    if kind == "constructor":
        path = message.get("id")
        kind = _fields(message).get("type") or (path[-1] if isinstance(path, list) and path else None)
    return kind.lower().removesuffix("chunk").removesuffix("message") if isinstance(kind, str) else ""
