"""The figures as Markdown, put between the two markers of peers.md."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.peers.chart import draw
from benchmarks.peers.figures import COLUMNS, MEASURES, figures_of, sizes_of
from benchmarks.peers.results import Results

BEGIN, END = "<!-- The benchmark writes from here. -->", "<!-- The benchmark writes up to here. -->"
INSTALLS = {"ours": "experience-loader", "chroma": "Chroma", "openviking": "OpenViking"}


def write_report(results: Results, docs: Path) -> str:
    """Refresh the page and the chart. Returns the part of the page that was written."""
    (docs / "images").mkdir(parents=True, exist_ok=True)
    (docs / "images" / "peers.svg").write_text(draw(results), encoding="utf-8")
    page, report = docs / "peers.md", "\n\n".join(_paragraphs(results))
    before, _, rest = (page.read_text(encoding="utf-8") if page.exists() else "").partition(BEGIN)
    after = rest.partition(END)[2] or "\n"
    page.write_text(f"{before}{BEGIN}\n\n{report}\n\n{END}{after}", encoding="utf-8")
    return report


def _paragraphs(results: Results) -> Iterator[str]:
    yield "![Bar charts of the main figures in the tables below](images/peers.svg)"
    yield f"Measured on {results['date']} with {results['machine']}. The best of each row is bold."
    for size in sizes_of(results):
        yield "\n".join(_table(results, size))
        if notes := " ".join(_notes(results["sizes"][str(size)])):
            yield notes
    installs = [f"{INSTALLS[system]} {size:,} MB" for system, size in results["installed_mb"].items()]
    yield f"A default install, without a model: {', '.join(installs)}."
    yield "## Where a peer wins"
    yield "\n".join(_wins(results)) or "On no measure that was taken of both."


def _table(results: Results, size: int) -> Iterator[str]:
    ways = [way for way in COLUMNS if way in results["sizes"][str(size)]]
    yield f"| {size:,} cases | {' | '.join(COLUMNS[way] for way in ways)} |"
    yield f"|---|{'--:|' * len(ways)}"
    for key, measure in MEASURES.items():
        if figures := figures_of(results, size, key):
            best = measure.show((max if measure.more_is_better else min)(figures.values()))
            cells = [measure.show(figures[way]) if way in figures else "" for way in ways]
            cells = [f"**{cell}**" if cell == best else cell for cell in cells]
            yield f"| {measure.title} ({measure.unit}) | {' | '.join(cells)} |"


def _notes(ways: dict[str, dict[str, float]]) -> Iterator[str]:
    ours = ways.get("ours", {})
    if scored := ours.get("scored_queries"):
        yield f"Quality is over {scored:,} queries, and times are over {ours['timed_queries']:,}."
    if alone := ways.get("encoder", {}).get("p50_ms"):
        yield f"The encoder alone takes {alone:.1f} ms."
    if (hop := ways.get("encoder_over_http", {}).get("above_encoder_ms")) is not None:
        yield f"Reaching it over HTTP, as OpenViking must, adds {hop:.1f} ms."
    yield from (f"{COLUMNS[way]} did not finish." for way in COLUMNS if "failed" in ways.get(way, {}))


def _wins(results: Results) -> Iterator[str]:
    """For each peer, every measure on which it beats us by enough to show in the table."""
    for peer in list(COLUMNS)[1:]:
        won = []
        for key, measure in MEASURES.items():
            sizes = []
            for size in sizes_of(results):
                figures = figures_of(results, size, key)
                ours, theirs = figures.get("ours"), figures.get(peer)
                if ours is None or theirs is None or measure.show(ours) == measure.show(theirs):
                    continue
                if (theirs > ours) == measure.more_is_better:
                    sizes.append(f"{size:,}")
            if sizes:
                won.append(f"  - {measure.title}, at {' / '.join(sizes)} cases")
        installs = results["installed_mb"]
        if peer in installs and installs[peer] < installs.get("ours", 0):
            won.append("  - Install size")
        if won:
            yield from (f"- {COLUMNS[peer]}:", *won)
