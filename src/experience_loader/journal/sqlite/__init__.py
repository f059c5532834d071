"""Stored tasks, counters and keys in the state folder, each in a file that only its owner can read."""
