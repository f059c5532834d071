"""The benchmark's report, from made-up figures. Nothing is measured here."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]


def test_the_page_is_refreshed_in_place_and_owns_up_to_each_loss(tmp_path):
    page = (ROOT / "docs" / "peers.md").read_text(encoding="utf-8")
    (tmp_path / "peers.md").write_text(page, encoding="utf-8")
    ways = {
        "ours": {"top_1": 80.0, "p50_ms": 2.0, "p99_ms": 9.04, "cases_a_second": 1500},
        "chroma": {"top_1": 90.0, "p50_ms": 1.0, "p99_ms": 9.01, "cases_a_second": 1200},
        "openviking": {"failed": "It ended."},
    }
    results = {"date": "2026-01-01", "machine": "one core", "installed_mb": {"ours": 2, "chroma": 1}}
    (tmp_path / "peers.json").write_text(json.dumps(results | {"sizes": {"5000": ways}}), encoding="utf-8")

    command = [sys.executable, "-m", "benchmarks.peers", "--sizes", "--docs", tmp_path]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert run.returncode == 1 and "A system failed" in run.stderr
    written = (tmp_path / "peers.md").read_text(encoding="utf-8")
    assert written.startswith(page.partition("<!--")[0]) and written.endswith(page.rpartition("-->")[2])
    assert written.count("## Where a peer wins") == 1
    assert "| Top-1 (%) | 80.0 | **90.0** |  |\n| Search, p50 (ms) | 2.0 | **1.0** |  |" in written
    assert "OpenViking as usual did not finish." in written
    wins = "- Chroma:\n  - Top-1, at 5,000 cases\n  - Search, p50, at 5,000 cases\n  - Install size\n\n"
    assert wins in written
    assert "1,500" in ElementTree.parse(tmp_path / "images" / "peers.svg").getroot().itertext()
