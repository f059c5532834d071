"""The least that it takes to make a `search_experience` reply of a peer's hits."""

import json
import re
from collections.abc import Callable, Iterable

LIMIT = 10  # The tool's default.
_LINK = re.compile(r"\]\(\.\./experiences/([^)]+)\.md\)")


def section(text: str, title: str) -> str:
    return text.partition(f"## {title}\n")[2].partition("\n## ")[0].strip()


def reply(query: str, hits: Iterable[tuple[str, float, str]], read: Callable[[str], str]) -> str:
    """A hit is a case's name, score and text. `read` gives an experience's text by its name."""
    candidates = [
        {
            "rank": rank,
            "score": score,
            "case_name": name,
            "task_signature": section(case, "Task Signature"),
            "experiences": [
                {"name": link, "situation": section(read(link), "Situation")} for link in _LINK.findall(case)
            ],
        }
        for rank, (name, score, case) in enumerate(hits, start=1)
    ]
    return json.dumps({"query": query, "count": len(candidates), "candidates": candidates})
