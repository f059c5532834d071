"""A library's experiences with their checks compiled."""

import re
from collections.abc import Mapping
from functools import cached_property

from experience_loader.errors import ExperienceError
from experience_loader.format.experience import Experience
from experience_loader.format.problems import Problem
from experience_loader.format.settings import Mode, Settings
from experience_loader.format.situation import Clause
from experience_loader.gate.checks import Check, compile_check
from experience_loader.gate.names import is_listed, kind_returned, mention, sounds_read_only

_TOOL_LIKE = re.compile(r"\b[a-z]{2,20}(?:_[a-z0-9]{1,30}|[A-Z][a-z0-9]{1,30}){1,8}\b")


class Rule:
    """One experience. A line whose check does not compile counts as prose."""

    def __init__(self, experience: Experience) -> None:
        self.experience = experience
        self.clauses: list[tuple[Clause, Check | None]] = []
        self.broken: list[Problem] = []
        for clause in experience.clauses:
            self.clauses.append((clause, self._compile(clause)))
        self.kinds = tuple(dict.fromkeys(kind for _, check in self.clauses if check for kind in check.kinds))

    def _compile(self, clause: Clause) -> Check | None:
        try:
            return None if clause.check is None else compile_check(clause.check)
        except ExperienceError as error:
            message = "The check does not compile, so its line counts as prose."
            self.broken.append(Problem(self.experience.file, clause.line, message, str(error)))
            return None


class Rulebook:
    """Compiles an experience when it is first needed."""

    def __init__(self, active: Mapping[str, Experience], settings: Settings) -> None:
        self.active = active
        self.settings = settings
        self._rules: dict[Experience, Rule] = {}
        self._by_tool: dict[tuple[str, ...], list[Rule]] = {}
        self._readers: dict[str, str | None] = {}

    def rule(self, experience: Experience) -> Rule:
        if experience not in self._rules:
            self._rules[experience] = Rule(experience)
        return self._rules[experience]

    def rules(self) -> list[Rule]:
        return [self.rule(experience) for experience in self.active.values()]

    def for_tool(self, *names: str) -> list[Rule]:
        """The rules whose `Tools:` list any of a tool's names."""
        if names not in self._by_tool:
            listing = (e for e in self.active.values() if any(is_listed(name, e.tools) for name in names))
            self._by_tool[names] = list(map(self.rule, listing))
        return self._by_tool[names]

    def mode_of(self, name: str, task_mode: Mode) -> Mode:
        return "observe" if task_mode == "observe" else self.settings.modes.get(name, task_mode)

    def is_kind(self, name: str) -> bool:
        return name in self._kinds

    def reader_of(self, kind: str) -> str | None:
        """A tool that the library mentions and that, by its name, reads this kind of record."""
        if kind not in self._readers:
            declared = [
                tool for record in self.settings.records if record.name == kind for tool in record.tools
            ]
            mentioned = [
                tool for tool in self._reading_tools if kind_returned(tool) == kind and mention(tool, kind)
            ]
            best = sorted(mentioned, key=lambda tool: (not tool.startswith("get"), len(tool)))
            self._readers[kind] = next(iter(declared or best), None)
        return self._readers[kind]

    @cached_property
    def _kinds(self) -> set[str]:
        read = {kind for rule in self.rules() for kind in rule.kinds}
        return read | {kind.name for kind in self.settings.records}

    @cached_property
    def _reading_tools(self) -> list[str]:
        names = {name for experience in self.active.values() for name in _TOOL_LIKE.findall(experience.body)}
        return sorted(filter(sounds_read_only, names | set(self.settings.read_only)))
