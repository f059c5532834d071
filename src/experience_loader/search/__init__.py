"""Finds the cases and experiences that fit a query. docs/search.md explains how."""

from experience_loader.search.searcher import Hit, Matches, Searcher

__all__ = ["Hit", "Matches", "Searcher"]
