"""Skillbooks of Kayba's agentic-context-engine, which were once called playbooks."""

from collections.abc import Iterator
from typing import Any

from experience_loader.learning.importers.entries import Entry, text_in

NAME = "Kayba skillbook"


def recognises(values: list[Any]) -> bool:
    book = values[0] if len(values) == 1 and isinstance(values[0], dict) else {}
    return any(isinstance(book.get(key), dict | list) for key in ("skills", "bullets")) and (
        "sections" in book or "next_id" in book or any(entry.advice for entry in read(values))
    )


def read(values: list[Any]) -> Iterator[Entry]:
    skills = values[0].get("skills") or values[0].get("bullets") or {}
    for key, skill in skills.items() if isinstance(skills, dict) else enumerate(skills, 1):
        fields = skill if isinstance(skill, dict) else {}
        status = text_in(fields, "status").lower() or (
            "inactive" if fields.get("active") is False else "active"
        )
        evidence = text_in(fields, "evidence")
        yield Entry(
            id=text_in(fields, "id") or str(key),
            advice=text_in(fields, "content") or text_in(fields, "insight"),
            when=text_in(fields, "issue"),
            topic=text_in(fields, "section"),
            reasons=[text_in(fields, "justification"), evidence and f"Evidence: {evidence}"],
            helpful=_count(fields, "helpful"),
            harmful=_count(fields, "harmful"),
            unwanted="" if status == "active" else f"Its status is {status[:40]!r}.",
        )


def _count(fields: dict[str, Any], name: str) -> int:
    written = str(fields.get(name, fields.get(f"{name}_count"))).removesuffix(".0")
    return int(written) if written.isdecimal() and len(written) < 20 else 0
