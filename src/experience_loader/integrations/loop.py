"""For an agent loop that you wrote yourself. Make one task for each conversation."""

import inspect
import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any, Literal

from anyio.to_thread import run_sync

from experience_loader.errors import ExperienceError, did_you_mean
from experience_loader.integrations.calls import CallResult, awaited, failure_text, name_clash, run_own_tool
from experience_loader.integrations.turns import before_finishing, on_user_message
from experience_loader.log import logger
from experience_loader.skill import instructions
from experience_loader.task import Task
from experience_loader.tools import TOOLS
from experience_loader.values import clean, to_json

__all__ = [
    "CallResult",
    "anthropic_tools",
    "arun_call",
    "before_finishing",
    "instructions",
    "on_user_message",
    "openai_tools",
    "run_call",
]

Functions = Mapping[str, Callable[..., Any]]
Arguments = Mapping[str, Any] | str | None


def openai_tools(*, api: Literal["chat", "responses"] = "chat") -> list[dict[str, Any]]:
    """The experience tools, for the Chat Completions API or the Responses API."""
    if api not in ("chat", "responses"):
        raise ExperienceError(f"`api` must be chat or responses, not {api!r}.")
    # Strict mode has no free-form objects, which `subject` and `stated` are.
    functions = [described | {"strict": False} for described in _described("parameters")]
    return [{"type": "function", **({"function": one} if api == "chat" else one)} for one in functions]


def anthropic_tools() -> list[dict[str, Any]]:
    """The experience tools, for the Messages API."""
    return _described("input_schema")


def run_call(
    task: Task,
    name: str,
    args: Arguments,
    functions: Functions,
    *,
    call_id: str | None = None,
    turn: str | int | None = None,
) -> CallResult:
    """Run a call that the model made, to an experience tool or, unless it is held, to one of `functions`.

    `args` may be JSON text. Give the calls of one model reply the same `turn`, unique in the conversation.
    A function's exception is logged, and becomes a failed result.
    """
    call = _prepare(task, name, args, functions, call_id, turn)
    if isinstance(call, CallResult):
        return call
    try:
        result = call()
    except Exception as error:
        result = error
    if inspect.iscoroutine(result):
        result.close()
        raise ExperienceError(f"{name} is async. Use `await arun_call(...)`.")
    return _conclude(task, name, call.keywords, result, call_id)


async def arun_call(
    task: Task,
    name: str,
    args: Arguments,
    functions: Functions,
    *,
    call_id: str | None = None,
    turn: str | int | None = None,
) -> CallResult:
    """As `run_call`. Async functions are awaited, and whatever may block runs in a thread."""
    call = await run_sync(_prepare, task, name, args, functions, call_id, turn)
    if isinstance(call, CallResult):
        return call
    try:
        result = await awaited(call() if inspect.iscoroutinefunction(call) else await run_sync(call))
    except Exception as error:
        result = error
    return await run_sync(_conclude, task, name, call.keywords, result, call_id)


def _described(schema_key: str) -> list[dict[str, Any]]:
    return [
        {"name": tool.name, "description": tool.description, schema_key: deepcopy(tool.schema(hosted=True))}
        for tool in TOOLS.values()
    ]


def _prepare(
    task: Task, name: str, args: Arguments, functions: Functions, call_id: str | None, turn: str | int | None
) -> CallResult | partial[Any]:
    """The call to make, or the answer if none is to be made."""
    if not isinstance(functions, Mapping):
        raise ExperienceError(
            f"`functions` must map names to functions, not be a {type(functions).__name__}."
        )
    if name in TOOLS:
        if name in functions:
            raise name_clash(name)
        return run_own_tool(task, name, args)
    if name not in functions:
        hint = did_you_mean(str(name), [*functions, *TOOLS])
        return CallResult(f"Error: There is no tool {name!r}.{hint}", is_error=True)
    try:
        given = json.loads(args.strip() or "{}") if isinstance(args, str) else args or {}
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, Mapping):
        return CallResult(f"Error: The arguments of {name} must be a JSON object.", is_error=True)
    decision = task.before_call(name, given, call_id=call_id, turn=turn)
    if decision.held:
        return CallResult(decision.message, is_error=True, held=True)
    return partial(functions[name], **given)


def _conclude(task: Task, name: str, args: dict[str, Any], result: object, call_id: str | None) -> CallResult:
    if isinstance(result, Exception):
        logger().warning("The tool %s raised an exception.", name, exc_info=result)
        task.observe(name, args, failure_text(result), ok=False, call_id=call_id)
        return CallResult(failure_text(result), is_error=True)
    task.observe(name, args, result, call_id=call_id)
    return CallResult(result if isinstance(result, str) else to_json(clean(result)[0]))
