"""`mcp`."""

import click

from experience_loader.cli import options
from experience_loader.format.settings import Mode
from experience_loader.library import Library, source_of
from experience_loader.tools import Toolbox


@click.command("mcp")
@options.mode
@options.now
@options.encoder
@options.library
def mcp_command(library: Library, mode: Mode | None, now: str | None) -> None:
    """Serve the agent's tools over MCP, on stdin and stdout."""
    toolbox = Toolbox(library, mode=mode, now=now)
    source_of(library).searcher().warm_up()

    import anyio

    from experience_loader.server.mcp import build_server, serve_stdio

    anyio.run(serve_stdio, build_server(toolbox))
