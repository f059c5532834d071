"""For Pydantic AI: `Agent(model, capabilities=[ExperienceCapability(library)])`."""

from functools import partial
from itertools import takewhile
from typing import Any

from anyio.to_thread import run_sync

from experience_loader.extras import needs_extra
from experience_loader.integrations.adapter import Adapter
from experience_loader.integrations.calls import calling, failure_text, is_delegated, run_own_tool
from experience_loader.integrations.conversations import Conversation
from experience_loader.integrations.turns import before_finishing
from experience_loader.tools import TOOLS

with needs_extra("pydantic-ai"):
    from pydantic_ai import (
        CallToolsNode,
        DeferredToolRequests,
        FunctionToolset,
        RunContext,
        Tool,
        ToolDefinition,
    )
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, SkipToolExecution, ToolFailed
    from pydantic_ai.messages import ModelRequest, ToolCallPart, ToolReturn, UserPromptPart
    from pydantic_graph import End

__all__ = ["ExperienceCapability"]


class ExperienceCapability(Adapter, AbstractCapability[Any]):
    """Gives an agent the experience tools, and guards its own. A conversation is a `conversation_id`."""

    # The base is a dataclass, by whose fields any two of these would be equal.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_instructions(self) -> Any:
        async def instructions(ctx: RunContext[Any]) -> str:
            return (await self._conversation(ctx)).instructions()

        return instructions

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([self._tool(name) for name in TOOLS], id="experience-loader")

    async def before_run(self, ctx: RunContext[Any]) -> None:
        conversation = await run_sync(self._conversations.for_run, _name(ctx))
        await run_sync(conversation.hear, _new_user_texts(ctx))

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, handler: Any
    ) -> Any:
        # Checks are written against the arguments as the model sends them, not as they are after validation.
        name, given, call_id = call.tool_name, call.args, call.tool_call_id
        if name in TOOLS:
            return await handler(args)
        task = (await self._conversation(ctx)).task
        turn = f"{ctx.run_id}:{ctx.run_step}"
        decision = await run_sync(partial(task.before_call, name, given, call_id=call_id, turn=turn))
        if decision.held:
            raise ToolFailed(decision.message)  # Unlike ModelRetry, this has no budget to run out of.
        read_only = tool_def.annotations.read_only if tool_def.annotations else None
        observe = partial(task.observe, name, given, call_id=call_id, read_only=read_only)
        try:
            with calling(task):
                result = await handler(args)
        except (ApprovalRequired, CallDeferred, SkipToolExecution):
            raise  # The tool has not run.
        except Exception as error:
            await run_sync(partial(observe, failure_text(error), ok=False))
            raise
        await run_sync(observe, result.return_value if isinstance(result, ToolReturn) else result)
        return result

    async def after_node_run(self, ctx: RunContext[Any], *, node: Any, result: Any) -> Any:
        # `run_stream` ends through another node, when its answer has gone out and cannot be taken back.
        is_ending = isinstance(result, End) and isinstance(node, CallToolsNode)
        if is_ending and not isinstance(result.data.output, DeferredToolRequests):
            task = (await self._conversation(ctx)).task
            if not is_delegated(task) and (question := await run_sync(before_finishing, task)):
                ctx.enqueue(question)
        return result

    def _tool(self, name: str) -> Tool[Any]:
        async def run(ctx: RunContext[Any], /, **given: Any) -> str:
            result = await run_sync(run_own_tool, (await self._conversation(ctx)).task, name, given)
            if result.is_error:
                raise ToolFailed(result.text)
            return result.text

        tool = Tool.from_schema(
            run, name, TOOLS[name].description, TOOLS[name].schema(hosted=True), takes_ctx=True
        )
        tool.strict = False  # Strict mode has no free-form objects, which `subject` and `stated` are.
        return tool

    async def _conversation(self, ctx: RunContext[Any]) -> Conversation:
        return await run_sync(self._conversations.named, _name(ctx))

    def _of_result(self, result: object) -> Conversation | None:
        name = getattr(result, "conversation_id", None)
        return self._conversations.named(name) if name else None


def _name(ctx: RunContext[Any]) -> str | None:
    return ctx.conversation_id or ctx.run_id


def _new_user_texts(ctx: RunContext[Any]) -> list[str]:
    """The prompt, or else what ends the history unanswered, which is how chat front ends send it."""
    if ctx.prompt is not None:
        prompts = [ctx.prompt]
    else:
        unanswered = list(
            takewhile(lambda message: isinstance(message, ModelRequest), reversed(ctx.messages))
        )
        parts = (part for message in reversed(unanswered) for part in message.parts)
        prompts = [part.content for part in parts if isinstance(part, UserPromptPart)]
    return [
        prompt if isinstance(prompt, str) else "\n".join(filter(None, map(_text, prompt)))
        for prompt in prompts
    ]


def _text(content: object) -> str:
    text = getattr(content, "content", content)
    return text if isinstance(text, str) else ""
