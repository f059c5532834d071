"""What is kept beside a library: stored tasks, counters and keys. `sqlite/` and `postgres/` each hold all three."""
