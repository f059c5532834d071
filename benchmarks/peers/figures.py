"""What the report and the chart show, and how a figure is written."""

from typing import NamedTuple

from benchmarks.peers.results import Results

COLUMNS = {
    "ours": "experience-loader",
    "chroma": "Chroma",
    "openviking_fastest": "OpenViking at its fastest",
    "openviking": "OpenViking as usual",
}


class Measure(NamedTuple):
    title: str
    unit: str
    more_is_better: bool = False

    def show(self, figure: float) -> str:
        return f"{figure:,.0f}" if figure >= 100 or self.unit == "MB" else f"{figure:.1f}"


MEASURES = {
    "top_1": Measure("Top-1", "%", more_is_better=True),
    "top_3": Measure("Top-3", "%", more_is_better=True),
    "p50_ms": Measure("Search, p50", "ms"),
    "p99_ms": Measure("Search, p99", "ms"),
    "above_encoder_ms": Measure("Search above the encoder, p50", "ms"),
    "after_pause_ms": Measure("Search after a pause", "ms"),
    "cases_a_second": Measure("Indexing", "cases/s", more_is_better=True),
    "start_seconds": Measure("Start-up", "s"),
    "indexing_mb": Measure("Memory, indexing", "MB"),
    "serving_mb": Measure("Memory, serving", "MB"),
}


def sizes_of(results: Results) -> list[int]:
    return sorted(map(int, results["sizes"]))


def figures_of(results: Results, size: int, key: str) -> dict[str, float]:
    """One measure at one size, for each column that has it."""
    ways = results["sizes"][str(size)]
    return {way: figure for way in COLUMNS if (figure := ways.get(way, {}).get(key)) is not None}
