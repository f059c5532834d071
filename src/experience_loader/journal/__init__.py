"""Where a task's events are kept."""
