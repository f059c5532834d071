"""OpenAI chat messages: a list of them, or a request body, with or without its response."""

from collections.abc import Iterator
from typing import Any

from experience_loader.transcripts.conversation import Conversation

NAME = "OpenAI chat messages"


def recognises(document: Any) -> bool:
    messages = document.get("messages") if isinstance(document, dict) else document
    return isinstance(messages, list) and bool(messages) and all(map(is_message, messages))


def is_message(value: Any) -> bool:
    if not isinstance(value, dict) or "role" not in value:
        return False
    parts = value["content"] if isinstance(value.get("content"), list) else []
    return not any(
        isinstance(part, dict) and part.get("type") in ("tool_use", "tool_result") for part in parts
    )


def read(document: Any, name: str) -> Iterator[Conversation]:
    body = document if isinstance(document, dict) else {"messages": document}
    reward = body.get("reward")
    passed = reward >= 1 if isinstance(reward, int | float) else None
    conversation = Conversation(str(body.get("id") or name), passed)
    response = body.get("response")
    choices = response.get("choices") or [] if isinstance(response, dict) else []
    add_messages(conversation, [*body["messages"], *(choice["message"] for choice in choices[:1])])
    yield conversation


def add_messages(conversation: Conversation, messages: list[dict[str, Any]]) -> None:
    for position, message in enumerate(messages):
        role, content = message["role"], message.get("content")
        conversation.set_clock(timestamp=message.get("timestamp"))
        if role in ("system", "developer"):
            conversation.set_clock(instructions=_text(content))
        elif role in ("user", "assistant"):
            conversation.say(_text(content), by_user=role == "user")
        elif role in ("tool", "function") and message.get("requestor") != "user":
            ok = False if message.get("error") is True else None
            conversation.answer(message.get("tool_call_id") or message.get("id"), content, ok)
        if role == "assistant":
            calls = message.get("tool_calls") or filter(None, [message.get("function_call")])
            for number, call in enumerate(calls):
                function = call.get("function") or call.get("custom") or call
                given = function.get("arguments", function.get("input"))
                conversation.call(function.get("name"), given, call.get("id"), position, number)


def _text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(
            filter(None, (_text(part.get("text") if isinstance(part, dict) else part) for part in content))
        )
    return content if isinstance(content, str) else ""
