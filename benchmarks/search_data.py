"""Libraries made from the public intent data sets: one experience per intent, one case per text."""

import argparse
import json
import os
import random
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import platformdirs


class Example(NamedTuple):
    text: str
    intent: str


def parser(description: str) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    arguments.add_argument("data", nargs="?", type=Path, default=default, help="the folder that has intents/")
    arguments.add_argument("--encoder", help="as for Library")
    return arguments


def read_examples(data: Path, name: str) -> list[Example]:
    with (data / "intents" / f"{name}.jsonl").open(encoding="utf-8") as lines:
        return [Example(**json.loads(line)) for line in lines]


def distinct_cases(data: Path, size: int) -> list[Example]:
    """Banking77's ten for each intent; else its training texts, and past those, pairs of short ones."""
    if size == 770:
        return read_examples(data, "banking77/cases")
    intents = {" ".join(text.split()): intent for text, intent in read_examples(data, "banking77/more")}
    pairs = {}
    for intent in sorted(set(intents.values())):
        texts = sorted((text for text in intents if intents[text] == intent), key=len)
        pairs |= {" ".join(pair): intent for pair in permutations(texts[: len(texts) // 2], 2)}
    chance = random.Random(0)
    cases = chance.sample(list(intents.items()), min(size, len(intents)))
    cases += chance.sample([pair for pair in pairs.items() if pair[0] not in intents], size - len(cases))
    return [Example(*case) for case in cases]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A place for libraries and their indexes. The converted model stays where it is."""
    cache = os.environ.get("EXPERIENCE_CACHE") or platformdirs.user_cache_path("experience-loader", False)
    os.environ.setdefault("EXPERIENCE_MODELS", str(Path(cache) / "models"))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["EXPERIENCE_CACHE"] = str(Path(folder) / "cache")
        yield Path(folder)


def write_library(scratch: Path, cases: list[Example]) -> tuple[Path, dict[str, str]]:
    """The new library and each experience's intent. Names and Situations give nothing away."""
    root = Path(tempfile.mkdtemp(dir=scratch))
    (root / "cases").mkdir()
    (root / "experiences").mkdir()
    names = {intent: f"e{number:03}" for number, intent in enumerate(sorted({case.intent for case in cases}))}
    for name in names.values():
        (root / "experiences" / f"{name}.md").write_text(
            f"## Situation\n- The user has a request of type {name}.\n\n"
            "## Approach\n- Handle it.\n\n## Reflect\n- Nothing to add.\n",
            encoding="utf-8",
        )
    for number, (text, intent) in enumerate(cases):
        (root / "cases" / f"c{number:06}.md").write_text(
            f"# c{number:06}\n\n## Task Signature\n{' '.join(text.split())}\n\n"
            f"## Linked Experiences\n- [{names[intent]}](../experiences/{names[intent]}.md)\n",
            encoding="utf-8",
        )
    return root, {name: intent for intent, name in names.items()}
