"""For LangChain: `create_agent(model, tools, middleware=[ExperienceMiddleware(library)])`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Annotated, Any, NotRequired

from anyio.to_thread import run_sync

from experience_loader.extras import needs_extra
from experience_loader.integrations.adapter import Adapter
from experience_loader.integrations.calls import (
    calling,
    calling_task,
    failure_text,
    is_delegated,
    name_clash,
    run_own_tool,
)
from experience_loader.integrations.conversations import Conversation
from experience_loader.integrations.turns import before_finishing
from experience_loader.task import Task
from experience_loader.tools import TOOLS

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, hook_config
    from langchain.agents.middleware.types import PrivateStateAttr, ToolCallRequest
    from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain_core.tools import StructuredTool, ToolException
    from langgraph.errors import GraphBubbleUp
    from langgraph.runtime import Runtime
    from langgraph.types import Command

__all__ = ["ExperienceMiddleware"]

_OURS = "experience_loader"


class _State(AgentState[Any]):
    experience_conversation: NotRequired[Annotated[str, PrivateStateAttr]]
    experience_resumed_at: NotRequired[Annotated[str | None, PrivateStateAttr]]


def _own_tool(name: str) -> StructuredTool:
    def run(**given: Any) -> str:
        result = run_own_tool(calling_task.get(), name, given)
        if result.is_error:
            raise ToolException(result.text)
        return result.text

    return StructuredTool(
        name=name,
        description=TOOLS[name].description,
        args_schema=TOOLS[name].schema(hosted=True),
        func=run,
        handle_tool_error=True,
        metadata={_OURS: True},
    )


class ExperienceMiddleware(Adapter, AgentMiddleware[_State, Any, Any]):
    """Gives an agent the experience tools, and guards its own.

    A conversation is a `thread_id`. Without one, it is the messages that an earlier run returned.
    """

    state_schema = _State
    tools = tuple(map(_own_tool, TOOLS))

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        ids = (message.id for message in reversed(state["messages"]) if message.id)
        return {"experience_conversation": self._conversations.for_run(_thread(runtime), ids).name}

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        return handler(self._instructed(request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        task, held = self._decide(request)
        if held:
            return held
        try:
            with calling(task):
                result = handler(request)
        except Exception as error:
            _observe(task, request, error)
            raise
        _observe(task, request, result)
        return result

    @hook_config(can_jump_to=["model"])
    def after_model(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        task = self._conversation(state, runtime).task
        question = _is_finishing(state) and not is_delegated(task) and before_finishing(task)
        if not question:
            return None
        withdrawn = {"structured_response": None} if "structured_response" in state else {}
        return {"messages": [HumanMessage(question, name=_OURS)], "jump_to": "model", **withdrawn}

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        last = state["messages"][-1].id if state["messages"] else None
        results = takewhile(lambda message: isinstance(message, ToolMessage), reversed(state["messages"]))
        if last != state.get("experience_resumed_at") and any(
            _OURS in one.response_metadata for one in results
        ):
            return {"jump_to": "model", "experience_resumed_at": last}
        if last:
            self._conversations.bookmark(last, self._conversation(state, runtime))
        return None

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return await run_sync(self.before_agent, state, runtime)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        return await handler(await run_sync(self._instructed, request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        task, held = await run_sync(self._decide, request)
        if held:
            return held
        try:
            with calling(task):
                result = await handler(request)
        except Exception as error:
            await run_sync(_observe, task, request, error)
            raise
        await run_sync(_observe, task, request, result)
        return result

    @hook_config(can_jump_to=["model"])
    async def aafter_model(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await run_sync(self.after_model, state, runtime)

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await run_sync(self.after_agent, state, runtime)

    def _conversation(self, state: Mapping[str, Any], runtime: Any) -> Conversation:
        # The thread comes first: a checkpoint may be older than this middleware, or copied from another thread.
        return self._conversations.named(_thread(runtime) or state["experience_conversation"])

    def _instructed(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        for tool in request.tools:
            if not isinstance(tool, dict) and tool.name in TOOLS and _OURS not in (tool.metadata or {}):
                raise name_clash(tool.name)
        conversation = self._conversation(request.state, request.runtime)
        # The user is heard here, not when the run starts, so that a middleware that redacts has been first.
        unheard = list(takewhile(partial(_is_unheard, conversation), reversed(request.state["messages"])))
        if unheard:
            conversation.last_heard = unheard[0].id
            conversation.hear(
                message.text for message in reversed(unheard) if isinstance(message, HumanMessage)
            )
        ours, theirs = conversation.instructions(), request.system_message or SystemMessage("")
        if isinstance(theirs.content, str):
            content: Any = f"{theirs.content}\n\n{ours}".lstrip()
        else:
            content = [*theirs.content, {"type": "text", "text": ours}]
        return request.override(system_message=theirs.model_copy(update={"content": content}))

    def _decide(self, request: ToolCallRequest) -> tuple[Task, ToolMessage | None]:
        task, call = self._conversation(request.state, request.runtime).task, request.tool_call
        if call["name"] in TOOLS:
            return task, None
        reply = _last_reply(request.state["messages"])
        decision = task.before_call(
            call["name"], call["args"], call_id=call["id"], turn=reply.id if reply else None
        )
        if not decision.held:
            return task, None
        held = ToolMessage(decision.message, tool_call_id=call["id"], name=call["name"], status="error")
        if request.tool and request.tool.return_direct:
            held.response_metadata[_OURS] = "held"  # The run would end on it, so `after_agent` turns it back.
        return task, held

    def _of_result(self, result: object) -> Conversation | None:
        messages = result.get("messages", ()) if isinstance(result, Mapping) else ()
        return next(
            filter(None, (self._conversations.at(message.id) for message in reversed(messages))), None
        )


def _thread(runtime: Any) -> str | None:
    thread = runtime.execution_info and runtime.execution_info.thread_id
    return None if thread is None else str(thread)


def _is_unheard(conversation: Conversation, message: AnyMessage) -> bool:
    is_input = isinstance(message, HumanMessage | SystemMessage) and message.name != _OURS
    return is_input and message.id != conversation.last_heard


def _last_reply(messages: Sequence[AnyMessage]) -> AIMessage | None:
    return next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)


def _is_finishing(state: _State) -> bool:
    """A reply ends the run if it calls no tool, or only the one that gives the structured response."""
    reply = _last_reply(state["messages"])
    if reply is None or not reply.tool_calls:
        return reply is not None
    after = takewhile(lambda message: message is not reply, reversed(state["messages"]))
    answered = {one.tool_call_id for one in after if isinstance(one, ToolMessage) and one.status == "success"}
    return state.get("structured_response") is not None and all(
        call["id"] in answered for call in reply.tool_calls
    )


def _observe(task: Task, request: ToolCallRequest, outcome: object) -> None:
    call = request.tool_call
    if call["name"] in TOOLS or isinstance(outcome, GraphBubbleUp):  # An interrupt: the tool will run again.
        return
    observe = partial(
        task.observe, call["name"], call["args"], call_id=call["id"], read_only=_read_only(request)
    )
    if isinstance(outcome, Exception):
        observe(failure_text(outcome), ok=False)
    elif message := _reply_to(call["id"], outcome):
        is_structured = isinstance(message.artifact, dict) and message.artifact.get("structured_content")
        observe(
            message.artifact if is_structured else message.content,
            ok=False if message.status == "error" else None,
        )
    else:
        observe(None)


def _read_only(request: ToolCallRequest) -> bool | None:
    """The MCP annotation, where langchain.mcp keeps it."""
    found: Any = request.tool and request.tool.metadata
    for key in ("mcp", "tool", "annotations", "read_only_hint"):
        found = found.get(key) if isinstance(found, Mapping) else None
    return found if isinstance(found, bool) else None


def _reply_to(call_id: str | None, outcome: object) -> ToolMessage | None:
    """A tool may return its message inside a command, or a list of either."""
    if isinstance(outcome, Command):
        outcome = outcome.update.get("messages") if isinstance(outcome.update, Mapping) else None
    if isinstance(outcome, list):
        return next(filter(None, (_reply_to(call_id, part) for part in outcome)), None)
    return outcome if isinstance(outcome, ToolMessage) and outcome.tool_call_id == call_id else None
