"""The main figures as bars: a row of panels for each size. The colours suit a light page and a dark one."""

from collections.abc import Iterator

from benchmarks.peers.figures import COLUMNS, MEASURES, figures_of, sizes_of
from benchmarks.peers.results import Results

PANELS = ("top_1", "p50_ms", "cases_a_second", "start_seconds", "serving_mb")
COLOURS = dict(zip(COLUMNS, ("#2f81f7", "#d97917", "#1f9e89", "#8b949e"), strict=True))
INK = "#767d86"
NAMES_WIDTH, PANEL_WIDTH, LONGEST_BAR, LINE = 175, 141, 88, 20


def draw(results: Results) -> str:
    shapes, y = list(_headings()), 2 * LINE
    for size in sizes_of(results):
        ways = [way for way in COLUMNS if way in results["sizes"][str(size)]]
        shapes += _row(results, size, ways, y)
        y += LINE * (len(ways) + 2)
    width = NAMES_WIDTH + PANEL_WIDTH * len(PANELS)
    frame = f'xmlns="http://www.w3.org/2000/svg" width="{width}" height="{y}" viewBox="0 0 {width} {y}"'
    font = f'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}"'
    return "\n".join([f"<svg {frame} {font}>", *shapes, "</svg>\n"])


def _headings() -> Iterator[str]:
    for column, key in enumerate(PANELS):
        measure, x = MEASURES[key], NAMES_WIDTH + column * PANEL_WIDTH
        better = "more" if measure.more_is_better else "less"
        yield _text(x, 14, measure.title, 'font-weight="bold"')
        yield _text(x, 31, f"{measure.unit}; {better} is better", 'font-size="11"')


def _row(results: Results, size: int, ways: list[str], top: int) -> Iterator[str]:
    """Each panel starts at zero and has a scale of its own."""
    yield f'<line x2="100%" y1="{top}" y2="{top}" stroke="{INK}" stroke-opacity="0.4"/>'
    yield _text(0, top + LINE, f"{size:,} cases", 'font-weight="bold"')
    baselines = {way: top + LINE * (place + 2) for place, way in enumerate(ways)}
    yield from (_text(0, y, COLUMNS[way]) for way, y in baselines.items())
    for column, key in enumerate(PANELS):
        figures, x = figures_of(results, size, key), NAMES_WIDTH + column * PANEL_WIDTH
        for way, figure in figures.items():
            length, y = max(1, round(LONGEST_BAR * figure / (max(figures.values()) or 1))), baselines[way]
            yield f'<rect x="{x}" y="{y - 12}" width="{length}" height="14" fill="{COLOURS[way]}"/>'
            yield _text(x + length + 5, y, MEASURES[key].show(figure))


def _text(x: int, y: int, text: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{text}</text>'
