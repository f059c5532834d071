"""A list of messages, bare or inside a request, a response, a logged pair of both, or a framework's state."""

from collections.abc import Iterator
from typing import Any

from experience_loader.transcripts.conversation import Conversation, outcome_of
from experience_loader.transcripts.faults import Faults
from experience_loader.transcripts.messages import add_messages, is_message, is_message_list
from experience_loader.transcripts.messages.parts import first_of, text_of

NAME = "a list of messages"

_LISTS = ("messages", "input", "traj", "history", "message_history", "all_messages", "items", "contents")
_WRAPPERS = ("request", "body", "params", "responses_create_params", "values", "checkpoint", "channel_values")


def recognises(document: Any) -> bool:
    return _holds_chat(document) or bool(_named_chats(document))


def read(document: Any, name: str, faults: Faults) -> Iterator[Conversation]:
    if _holds_chat(document):
        yield conversation_of(document, name)
        return
    for key, inner in _named_chats(document):
        with faults.skipping(NAME, f"conversation {key}"):
            yield conversation_of(inner, f"{name}#{key}")


def conversation_of(document: Any, name: str) -> Conversation:
    run = document if isinstance(document, dict) else {}
    request, messages = _request(document)
    conversation = Conversation(str(run.get("id") or run.get("thread_id") or name), outcome_of(run))
    response = run.get("response")
    for holder in (run, response if isinstance(response, dict) else {}):
        conversation.set_clock(timestamp=first_of(holder, "timestamp", "created_at", "created"))
    conversation.set_clock(instructions=text_of(first_of(request, "system", "instructions")))
    reply = _reply(response) or _reply({key: run.get(key) for key in ("choices", "output")})
    add_messages(conversation, [*_without_preamble(messages, conversation), *reply])
    return conversation


def _holds_chat(document: Any) -> bool:
    has_reply = isinstance(document, dict) and is_message_list(document.get("output"))
    return has_reply or bool(_request(document)[1])


def _named_chats(document: Any) -> list[tuple[str, Any]]:
    """An object whose values are conversations, or lists of them."""
    named = []
    for key, value in document.items() if isinstance(document, dict) and not is_message(document) else ():
        if isinstance(value, list) and any(map(_holds_chat, value)):
            named += [(f"{key}.{number}", run) for number, run in enumerate(value, 1) if _holds_chat(run)]
        elif _holds_chat(value):
            named.append((key, value))
    return named


def _request(document: Any, depth: int = 3) -> tuple[dict[str, Any], list[Any]]:
    """The object that holds the messages, and the messages."""
    if not isinstance(document, dict):
        return {}, document if is_message_list(document) else []
    for key in _LISTS:
        if is_message_list(document.get(key)):
            return document, document[key]
    if isinstance(document.get("input"), str) and ("model" in document or depth < 3):
        return document, [{"role": "user", "content": document["input"]}]
    inner = (_request(document[key], depth - 1) for key in _WRAPPERS if depth and key in document)
    return next((found for found in inner if found[1]), ({}, []))


def _reply(response: Any) -> list[Any]:
    if not isinstance(response, dict):
        return response if is_message_list(response) else []
    if is_message(response):
        return [response]
    if choices := response.get("choices"):
        return [choices[0].get("message")]
    return _reply(first_of(response, "output", "body"))


def _without_preamble(messages: list[Any], conversation: Conversation) -> list[Any]:
    """ReMe's agent has no system message: its instructions stand before the request, in the first message."""
    first = messages[0] if messages and isinstance(messages[0], dict) else {}
    text = text_of(first.get("content")) if first.get("role") == "user" and "time_created" in first else ""
    preamble, _, request = text.partition("\n\n")
    if not (preamble.startswith("You are a") and request.strip()):
        return messages
    conversation.set_clock(instructions=preamble)
    return [first | {"content": request.strip()}, *messages[1:]]
