"""Learning with no model: one draft for each action that the transcripts have something to say about."""

from experience_loader.learning.mining.drafts import mine
from experience_loader.learning.mining.runs import Run, read_run

__all__ = ["Run", "mine", "read_run"]
