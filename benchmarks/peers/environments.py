"""Each system's own Python environment, outside the repository, and what it weighs."""

import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

ROOT = Path(__file__).resolve().parents[2]
HOME = platformdirs.user_cache_path("experience-loader-benchmarks", appauthor=False)
PEERS = {"chroma": "chromadb==1.5.9", "openviking": "openviking==0.5.2"}
PUBLISHED_BEFORE = "2026-12-25"  # Pins the peers' dependencies too.


def install_ours(scratch: Path) -> Path:
    """A default install of this checkout. It is never kept, since the source may have changed."""
    return _install(scratch / "ours", str(ROOT), "--reinstall-package", "experience-loader")


def install_peer(name: str) -> Path:
    folder = HOME / PEERS[name].replace("==", "-")
    if not (folder / "installed").exists():
        _install(folder, PEERS[name], "--exclude-newer", PUBLISHED_BEFORE)
        (folder / "installed").touch()
    return folder


def site_packages(environment: Path) -> Path:
    return next(environment.glob("lib/python*/site-packages"))


def installed_megabytes(environment: Path) -> float:
    files = site_packages(environment).rglob("*")
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


def _install(folder: Path, *arguments: str) -> Path:
    """With bytecode, as pip does it: without, every start would include compiling."""
    print(f"Installing {arguments[0]}", file=sys.stderr)
    uv = [shutil.which("uv", path=ROOT / ".uv" / "bin") or "uv", "--quiet", "--no-config"]
    subprocess.run([*uv, "venv", "--clear", "--no-project", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, *arguments], check=True)
    return folder
