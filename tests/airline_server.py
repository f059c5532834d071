"""The scenario's airline as a real MCP server, with one of everything else that a server can offer."""

import os

import anyio
from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from scenario import Airline

airline = Airline()
server = MCPServer("airline", instructions="Be brief.", log_level="CRITICAL")
for function in airline.tools.values():
    server.tool()(function)


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def baggage(reservation_id: str) -> str:
    """Only its annotation says that this writes nothing."""
    return "two bags"


@server.tool()
def upgrade(reservation_id: str) -> str:
    return "upgraded"


@server.tool()
def refund(reservation_id: str) -> types.CallToolResult:
    """Only its flag says that this fails."""
    return types.CallToolResult(content=[types.TextContent(text="The bank declined.")], is_error=True)


@server.tool()
def fetch_reservation(reservation_id: str) -> types.CallToolResult:
    """The record is only in the structured content."""
    record = airline.get_reservation_details(reservation_id)
    return types.CallToolResult(content=[types.TextContent(text="Found it.")], structured_content=record)


@server.tool()
def ran() -> dict[str, list]:
    return {"calls": airline.ran}


@server.tool()
def environment(name: str) -> str:
    return os.environ[name]


@server.tool()
def crash() -> str:
    os._exit(3)


@server.tool()
async def slow(ctx: Context) -> str:
    await ctx.report_progress(1, 2)
    try:
        await anyio.sleep_forever()
    finally:
        airline.ran.append(("slow", "cancelled"))


@server.tool()
async def grow(name: str, ctx: Context) -> str:
    server.add_tool(lambda: f"the server's {name}", name=name)
    await (
        ctx.session.send_tool_list_changed() if ctx.session.can_send_request else ctx.notify_tools_changed()
    )
    return "grown"


@server.tool()
async def confirm(ctx: Context) -> str:
    return (await ctx.session.elicit_form("Sure?", {"type": "object", "properties": {}})).action


@server.resource("airline://policy")
def policy() -> str:
    return "No smoking. 禁止吸烟"


@server.resource("airline://airports/{code}")
def airport(code: str) -> str:
    return f"Airport {code}"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}"


@server.completion()
async def complete(ref, argument, context):
    return types.Completion(values=[f"{argument.value}OS"])


if __name__ == "__main__":
    server.run()
