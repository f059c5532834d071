"""`init` and `new`."""

import re
import shutil
import unicodedata
from pathlib import Path

import click

from experience_loader.cli import options
from experience_loader.cli.output import show
from experience_loader.errors import ExperienceError
from experience_loader.folders import DEFAULT_FOLDER
from experience_loader.format import settings
from experience_loader.format.filenames import is_safe_name
from experience_loader.format.uris import Kind, file_of
from experience_loader.integrations.coding import command_lines
from experience_loader.library import Library, source_of
from experience_loader.stores import database_of, is_postgres, open_store, starter_folder
from experience_loader.stores.copy import copy_library
from experience_loader.stores.protocol import Store

_SETTINGS = f"""\
format = {settings.FORMAT}

# Everything below is optional.
#
# [clock]
# timezone = "America/New_York"   # for `today`, and for times that name no zone
#
# [tools]
# ending = ["done"]               # held while an intent is open
#
# [modes]
# some_experience = "observe"     # try it out before it holds anything
"""
_EXPERIENCE = """\
## Situation
- {words}.
<!-- Say when this applies. Then add what you need of these, outside this comment:
- Tools: `the_tool_to_guard`
- Does not apply to:
  - orders that have shipped `when: order.status == "shipped"`
-->

## Approach
1. Look up the facts.
2. Do it, and tell the user. RETURN_COMPLETED
<!-- A check on a RETURN_BLOCKED line holds calls to the Tools above:
2. Large refunds need a manager. RETURN_BLOCKED(reason="over the limit") `when: args.amount > 500`
-->

## Reflect
<!-- What went wrong before, a bullet each. -->
"""
_CASE = """\
# {name}

## Task Signature
{words}.

## Linked Experiences
- [{name}](../experiences/{name}.md)
"""


@click.command("init")
@click.argument("folder", metavar="[FOLDER | URL]", required=False)
@click.option("--starter", metavar="NAME", help="Begin with a copy of a starter: airline, retail or coding.")
@options.location
@options.user
def init_command(folder: str | None, starter: str | None, location: str | None, user: str | None) -> None:
    """Create a library, by default in .experience/.

    A URL names a PostgreSQL database.
    """
    named = folder or location or DEFAULT_FOLDER
    if is_postgres(named):
        _init_database(open_store(named, user), starter)
        return
    if named.startswith("starter:") or "://" in named:
        shown = "That URL" if "://" in named else named  # It may hold a password.
        raise ExperienceError(f"{shown} is not a folder. To copy a starter: init FOLDER --starter NAME.")
    if user:
        raise ExperienceError("A folder is one user's library, so leave out --user.")
    root, source = Path(named).expanduser(), starter_folder(starter) if starter else None
    if root.exists() and not root.is_dir():
        raise ExperienceError(f"{root} is a file, not a folder.")
    if (root / settings.FILE).exists() or any(root.glob("cases/*")) or any(root.glob("experiences/*")):
        raise ExperienceError(f"{root} is a library already, and was left as it is.")
    for kind in ("cases", "experiences"):
        (root / kind).mkdir(parents=True, exist_ok=True)
    (root / settings.FILE).write_text(_SETTINGS, encoding="utf-8")
    # File by file, so that the copy does not inherit a read-only install's permissions.
    if source:
        for file in source.rglob("*.*"):
            shutil.copyfile(file, root / file.relative_to(source))
    is_found = root.name == DEFAULT_FOLDER or named == location
    step = "list" if starter else "new NAME"
    option = "" if is_found else f" --library {command_lines.quote(root.as_posix())}"
    show(f"Created {root}. Next: experience-loader {step}{option}")


def _init_database(store: Store, starter: str | None) -> None:
    with store.writing():
        if store.read_settings() or store.listing("cases") or store.listing("experiences"):
            raise ExperienceError(f"{store.identity} is a library already, and was left as it is.")
        if starter:
            copy_library(open_store(f"starter:{starter.removeprefix('starter:')}", None), store)
    show(f"{store.identity} is ready. Next: experience-loader {'list' if starter else 'copy FOLDER URL'}")


@click.command("new")
@click.argument("name", type=options.text)
@options.library
def new_command(library: Library, name: str) -> None:
    """Start an experience, and a case that links to it."""
    store = source_of(library).catalog.store
    if database_of(store):  # The blank form would be served at once, and no editor can open a row.
        raise ExperienceError(
            "An experience is written in a folder. Run `init DRAFTS` and `new NAME --library DRAFTS`, "
            "edit the files, and add them with `copy DRAFTS URL`."
        )
    name = "_".join(unicodedata.normalize("NFC", name).removesuffix(".md").split())
    if not re.fullmatch(r"\w[\w-]{0,79}", name) or not is_safe_name(name):
        raise ExperienceError(f"{name!r} cannot be a file's name everywhere. Use letters, digits, _ and -.")
    words = re.sub(r"[_-]+", " ", name).strip().capitalize()
    files: dict[Kind, str] = {
        "experiences": _EXPERIENCE.format(words=words),
        "cases": _CASE.format(name=name, words=words),
    }
    with store.writing():
        for kind in files:
            if taken := [other for other in store.listing(kind) if other.casefold() == name.casefold()]:
                raise ExperienceError(
                    f"{file_of(kind, taken[0])} exists already. Edit it, or choose another name."
                )
        for kind, text in files.items():
            store.write(kind, name, text.encode())
    for kind in files:
        show(f"Created {store.identity}/{file_of(kind, name)}")
    show("Edit both, then run `experience-loader lint`.")
