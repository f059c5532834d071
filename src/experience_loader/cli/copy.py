"""`copy`."""

from pathlib import Path

import click

from experience_loader.cli import options
from experience_loader.cli.output import count, show, show_json
from experience_loader.errors import ExperienceError
from experience_loader.stores import open_store
from experience_loader.stores.copy import copy_library


@click.command("copy")
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
@click.option("--user", help="Whose library, on both sides.")
@click.option("--to-user", help="Whose it becomes, if not the same user's.")
@options.as_json
def copy_command(source: str, target: str, user: str | None, to_user: str | None, as_json: bool) -> None:
    """Copy a library, with its settings, proposals and history, to a folder or a server.

    Nothing is overwritten or deleted. Run it again to finish a copy that was interrupted.
    """
    giving = open_store(source, user)
    _make_folder(target)
    taking = open_store(target, to_user or user)
    result = copy_library(giving, taking)
    if as_json:
        left_out = [{"file": file, "reason": reason} for file, reason in result.left_out.items()]
        show_json({"copied": result.copied, "present": result.present, "left_out": left_out})
    else:
        present = f"; {len(result.present):,} already there" if result.present else ""
        show(f"Copied {count(len(result.copied), 'file')} to {taking.identity}{present}.")
        for file, reason in result.left_out.items():
            show(f"{file}: {reason}", indent=2)
    if result.left_out:
        raise ExperienceError(f"Left out {count(len(result.left_out), 'file')}. Mend that, and copy again.")


def _make_folder(location: str) -> None:
    if location.strip() and "://" not in location and not location.startswith("starter:"):
        folder = Path(location).expanduser()
        try:
            if not folder.exists():
                folder.mkdir(parents=True)
        except OSError as error:
            raise ExperienceError(f"{folder} cannot be made: {error.strerror}.") from None
