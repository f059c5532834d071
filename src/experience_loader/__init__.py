"""Experience for AI agents that is checked against the facts before it is followed.

The names in `__all__` are public. Everything else in the package is private and may change.
"""

from experience_loader.errors import ExperienceError
from experience_loader.gate.guard import Decision
from experience_loader.gate.verdicts import CheckResult, Verdict
from experience_loader.library import Library
from experience_loader.replies import SearchResult
from experience_loader.task import Task

__all__ = ["CheckResult", "Decision", "ExperienceError", "Library", "SearchResult", "Task", "Verdict"]
