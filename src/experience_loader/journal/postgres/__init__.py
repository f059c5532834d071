"""Stored tasks, counters and keys in the library's own database, where every replica finds them."""
