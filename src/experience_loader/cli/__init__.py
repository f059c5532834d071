"""The `experience-loader` command."""

import importlib
import io
import sys

import click

from experience_loader.cli.output import plain
from experience_loader.errors import ExperienceError

# Each command's module, which is imported only when the command runs.
_COMMANDS = {
    "demo": "demo",
    "init": "scaffold",
    "new": "scaffold",
    "list": "browse",
    "search": "browse",
    "read": "browse",
    "check": "check",
    "lint": "lint",
    "replay": "replay",
    "tasks": "tasks",
    "learn": "learn",
    "review": "review",
    "history": "history",
    "revert": "history",
    "stats": "stats",
    "import": "exchange",
    "export": "exchange",
    "copy": "copy",
    "serve": "serve",
    "keys": "keys",
    "ui": "ui",
    "mcp": "mcp",
    "proxy": "proxy",
    "install": "install",
    "uninstall": "install",
    "doctor": "doctor",
    "hook": "hook",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command


@click.group("experience-loader", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="experience-loader")
def commands() -> None:
    """Find experience for an agent's task, test it against the facts, and hold the call that would go wrong."""


def main(arguments: list[str] | None = None) -> int:
    """Any failure that is the input's fault is one line on stderr."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        return int(commands.main(arguments, "experience-loader", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except (ExperienceError, OSError) as error:
        return _fail(str(error), 1)
    except click.Abort:
        return 130


def _fail(message: str, exit_code: int) -> int:
    click.echo(f"Error: {plain(' '.join(message.splitlines()))}", err=True)
    return exit_code
