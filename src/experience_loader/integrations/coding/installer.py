"""Adding our skill, MCP entry and hooks to a client's settings, and taking them out again."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from experience_loader import skill
from experience_loader.errors import ExperienceError
from experience_loader.format.text import decode
from experience_loader.integrations.coding.clients import CLIENTS, NAME, Client, locate
from experience_loader.integrations.coding.settings_file import (
    SettingsFile,
    Table,
    read_if_there,
    replace_file,
)

_OUR_HOOK = re.compile(r"""experience[-_]loader(?:\.exe)?["']? hook(?: |$)""")
_SECONDS = 30
# Codex gives a server hardly any of its environment, and the server has to find the hook's stored tasks.
_PASSED_ON = (
    "EXPERIENCE_LIBRARY EXPERIENCE_STATE EXPERIENCE_CACHE EXPERIENCE_MODELS EXPERIENCE_TASK_DAYS EXPERIENCE_ENCODER "
    "EXPERIENCE_ENCODER_MODEL EXPERIENCE_ENCODER_KEY XDG_STATE_HOME XDG_CACHE_HOME".split()
)


class Change(NamedTuple):
    """None stands for a file that is not there."""

    part: str
    path: Path
    before: bytes | None
    after: bytes | None

    @property
    def action(self) -> str:
        if self.before == self.after:
            return "unchanged"
        return "create" if self.before is None else "remove" if self.after is None else "update"


def plan_install(client: Client, options: Sequence[str]) -> list[Change]:
    """`options` go to both `mcp` and `hook`. Every file is read here, so one bad file stops all changes."""
    program, *start = launcher()
    servers_file = SettingsFile(client.servers_file)
    servers = servers_file.table(servers_file.data, client.servers_key)
    entry = servers_file.table(servers, NAME)
    if "url" not in entry:  # A remote server of this name is the user's own choice.
        wanted: dict[str, Any] = {"command": program, "args": [*start, "mcp", *options]}
        if client.name == "codex":
            defaults = {"startup_timeout_sec": _SECONDS, "env_vars": _PASSED_ON}
            wanted |= {key: value for key, value in defaults.items() if key not in entry}
        if client.name == "cursor":  # It does not start servers in the project's folder.
            wanted["env"] = {"EXPERIENCE_PROJECT": "${workspaceFolder}", **servers_file.table(entry, "env")}
        entry.update(wanted)
        if NAME not in servers:
            servers_file.add(client.servers_key, NAME, entry)
    changes = [*_skill_changes(client, shipped_skill()), _change("MCP server", servers_file)]
    if client.hooks_file:
        command = _command_line([program, *start, "hook", "--client", client.name, *options])
        changes.append(_change("hooks", _with_hooks(SettingsFile(client.hooks_file), client.events, command)))
    return changes


def plan_uninstall(client: Client, project: Path | None) -> list[Change]:
    servers_file = SettingsFile(client.servers_file)
    servers = servers_file.table(servers_file.data, client.servers_key)
    if "command" in servers_file.table(servers, NAME):
        del servers[NAME]
        if not servers:
            servers_file.data.pop(client.servers_key, None)
    changes = [] if _shares_skill(client, project) else _skill_changes(client, None)
    changes.append(_change("MCP server", servers_file))
    if client.hooks_file:
        changes.append(_change("hooks", _without_hooks(SettingsFile(client.hooks_file))))
    return changes


def apply(client: Client, changes: list[Change]) -> None:
    for change in changes:
        if change.action == "unchanged":
            continue
        if change.after is not None:
            replace_file(change.path, change.after)
        elif change.part != "skill" and change.path.is_symlink():
            replace_file(change.path, b"{}\n" if change.path.suffix == ".json" else b"")
        else:
            change.path.unlink()
            with suppress(OSError):  # Up to the first folder that has something else in it.
                for folder in change.path.parents:
                    if client.root in folder.parents:
                        folder.rmdir()


def launcher() -> list[str]:
    """How a client starts us. The bare name suits shared settings, unless only an active venv provides it."""
    beside = shutil.which(NAME, path=str(Path(sys.executable).parent))
    on_path = shutil.which(NAME)
    if on_path and beside and Path(on_path).samefile(beside):
        in_venv = sys.prefix != sys.base_prefix and Path(on_path).parent == Path(beside).parent
        if not in_venv:
            return [NAME]
    # -P keeps the project's own modules from standing in for ours.
    return (
        [Path(beside).as_posix()]
        if beside
        else [Path(sys.executable).as_posix(), "-P", "-m", "experience_loader"]
    )


def shipped_skill() -> bytes:
    return (skill.FOLDER / "SKILL.md").read_bytes()


def is_shipped_skill(content: bytes) -> bool:
    """A checkout may have changed its line ends."""
    try:
        return decode(content) == decode(shipped_skill())
    except ExperienceError:
        return False


def server_entry(client: Client) -> Table:
    file = SettingsFile(client.servers_file)
    return file.table(file.table(file.data, client.servers_key), NAME)


def our_hooks(file: SettingsFile, event: str) -> list[Table]:
    return [
        handler for group in _groups(file, event) for handler in group.get("hooks", ()) if _is_ours(handler)
    ]


def _groups(file: SettingsFile, event: str) -> list[Table]:
    groups = file.table(file.data, "hooks").get(event, [])
    if not isinstance(groups, list) or not all(
        isinstance(group, dict) and isinstance(group.get("hooks", []), list) for group in groups
    ):
        raise file.fault(f"has {event} hooks in a form that the client does not define")
    return groups


def _is_ours(handler: object) -> bool:
    return isinstance(handler, dict) and bool(_OUR_HOOK.search(str(handler.get("command"))))


def _with_hooks(file: SettingsFile, events: Sequence[str], command: str) -> SettingsFile:
    hooks = file.data["hooks"] = file.table(file.data, "hooks")
    for event in events:
        if present := our_hooks(file, event):
            for handler in present:
                handler["command"] = command
        else:
            ours = {"hooks": [{"type": "command", "command": command, "timeout": _SECONDS}]}
            hooks[event] = [*_groups(file, event), ours]
    return file


def _without_hooks(file: SettingsFile) -> SettingsFile:
    hooks = file.table(file.data, "hooks")
    for event in [event for event in hooks if isinstance(hooks[event], list) and our_hooks(file, event)]:
        for group in list(hooks[event]):
            if any(map(_is_ours, group.get("hooks", ()))):
                group["hooks"] = [handler for handler in group["hooks"] if not _is_ours(handler)]
                if not group["hooks"]:
                    hooks[event].remove(group)
        if not hooks[event]:
            del hooks[event]
        if not hooks:
            del file.data["hooks"]
    return file


def _skill_changes(client: Client, wanted: bytes | None) -> list[Change]:
    present = read_if_there(client.skill)
    if present is None or is_shipped_skill(present):
        return [Change("skill", client.skill, present, wanted and (present or wanted))]
    # It is an older release's, or the user has edited it.
    copies = (client.skill.with_name(f"SKILL.md.{number}.bak") for number in range(1, sys.maxsize))
    copy = next(path for path in copies if not path.exists())
    return [
        Change("copy of the earlier skill", copy, None, present),
        Change("skill", client.skill, present, wanted),
    ]


def _shares_skill(client: Client, project: Path | None) -> bool:
    """Codex and Cursor read the same folder."""
    for other in (locate(name, project) for name in CLIENTS if name != client.name):
        with suppress(ExperienceError):
            if other.skill == client.skill and server_entry(other):
                return True
    return False


def _change(part: str, file: SettingsFile) -> Change:
    return Change(part, file.path, file.original, file.content())


def _command_line(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
