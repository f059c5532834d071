"""OpenViking's .ovpack, format 3: a zip of files with a manifest. Nothing is ever unpacked to disk."""

import hashlib
import io
import json
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from experience_loader import limits
from experience_loader.errors import ExperienceError
from experience_loader.format.text import shorten
from experience_loader.format.uris import Kind, file_of

NAME = "ovpack"
MOST_FILES, MOST_BYTES = 200_000, 200_000_000

Memories = dict[tuple[Kind, str], bytes]

_KIND, _VERSION, _ROOT = "openviking.ovpack", 3, "memories"
_MANIFEST, _RECORDS = "_ovpack/manifest.json", "_ovpack/index_records.jsonl"
_MANIFEST_BYTES = 64_000_000
_MEMORY = re.compile(r"(?P<owner>.*?)/memories/(?P<kind>cases|experiences)/(?P<name>.+)\.(?i:md)", re.DOTALL)
_ESCAPING = re.compile(r"\A(?:[/\\]|[A-Za-z]:)|(?:\A|[/\\])\.\.(?:[/\\]|\Z)")


class Pack(NamedTuple):
    memories: Memories
    others: list[str]
    """The paths of files that are neither cases nor experiences."""


def read_pack(path: Path) -> Pack:
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive)
    except ExperienceError as error:
        raise ExperienceError(f"{path} is refused: {error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError, OSError) as error:
        raise ExperienceError(f"{path} is a damaged zip file ({error}). Export it again.") from None
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        raise ExperienceError(f"{path} has a malformed manifest. Export it again.") from None


def _read(archive: zipfile.ZipFile) -> Pack:
    members = _members(archive)
    tops = [name.removesuffix(_MANIFEST) for name in members if name.partition("/")[2] == _MANIFEST]
    if len(tops) != 1:
        raise ExperienceError(f"it is a zip file, but not an .ovpack, which has one {_MANIFEST}.")
    manifest = json.loads(_content(archive, members[tops[0] + _MANIFEST], _MANIFEST_BYTES))
    if manifest.get("kind") != _KIND or manifest.get("format_version") != _VERSION:
        found = shorten(f"{manifest.get('kind')} {manifest.get('format_version')}", 60)
        raise ExperienceError(
            f"its format is {found}, not {_KIND} {_VERSION}. Export it with OpenViking 0.5."
        )
    root = str(manifest["root"].get("uri") or f"/{_ROOT}").rstrip("/")
    listed = {_nfc(entry["path"]): entry for entry in manifest["entries"] if entry["kind"] == "file"}
    folder = f"{tops[0]}files/"
    present = {name.removeprefix(folder): info for name, info in members.items() if name.startswith(folder)}
    pack, owners, total = Pack({}, []), set(), 0
    for file in sorted(listed.keys() | present.keys()):
        if any(part.startswith(".") for part in file.split("/")):
            continue
        if not (memory := _MEMORY.fullmatch(f"{root}/{file}")):
            pack.others.append(file)
            continue
        if file not in listed or file not in present:
            raise ExperienceError(
                f"the manifest and the archive disagree on {file[:200]!r}. Export it again."
            )
        data = _content(archive, present[file], limits.FILE_BYTES)
        if (total := total + len(data)) > MOST_BYTES:
            raise ExperienceError(f"it unpacks to over {MOST_BYTES:,} bytes. Export a smaller folder.")
        if listed[file].get("sha256", _sha256(data)) != _sha256(data):
            raise ExperienceError(f"{file[:200]!r} does not match its checksum. Export it again.")
        pack.memories["cases" if memory["kind"] == "cases" else "experiences", memory["name"]] = data
        owners.add(memory["owner"])
    if len(owners) != 1:
        held = "the memories of several users" if owners else "no cases or experiences"
        raise ExperienceError(f"it holds {held}. Export one viking://user/<user>/memories.")
    return pack


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    if len(archive.infolist()) > MOST_FILES:
        raise ExperienceError(f"it holds over {MOST_FILES:,} files. Export a smaller folder.")
    members = {}
    for info in archive.infolist():
        name = info.filename
        if not info.flag_bits & 0x800:  # Many zip tools write UTF-8 names without saying so.
            name = name.encode("cp437").decode(errors="replace")
        if _ESCAPING.search(name) or stat.S_ISLNK(info.external_attr >> 16):
            raise ExperienceError(f"{name[:200]!r} could lead out of the library.")
        name = _nfc(name.replace("\\", "/"))
        if name in members:
            raise ExperienceError(f"it holds {name[:200]!r} twice.")
        if not name.endswith("/"):
            members[name] = info
    return members


def _content(archive: zipfile.ZipFile, info: zipfile.ZipInfo, most: int) -> bytes:
    # Python can limit how far these two methods expand in one read, but not the others.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or info.flag_bits & 1:
        raise ExperienceError("it is encrypted, or not compressed with Deflate. Export it again.")
    with archive.open(info) as file:
        data = file.read(most + 1)
    if len(data) > most:
        raise ExperienceError(f"{info.filename[:200]!r} is over the limit of {most:,} bytes.")
    return data


def pack_bytes(memories: Mapping[tuple[Kind, str], bytes], user: str) -> bytes:
    """The same files give the same bytes. There is no index: OpenViking builds its own on import."""
    files = dict(sorted((file_of(*key), data) for key, data in memories.items()))
    folders = sorted({file[: slash.start()] for file in files for slash in re.finditer("/", file)})
    sums = [{"path": file, "sha256": _sha256(data), "size": len(data)} for file, data in files.items()]
    entries: list[dict[str, Any]] = [{"kind": "directory", "path": ""}]
    entries += [{"kind": "directory", "path": folder, "size": 0} for folder in folders]
    entries += [{"kind": "file", **each} for each in sums]
    manifest = {
        "kind": _KIND,
        "format_version": _VERSION,
        "root": {"name": _ROOT, "uri": f"viking://user/{user}/{_ROOT}", "scope": "user", "user_id": user},
        "entries": [entry | {"user_id": user} for entry in entries],
        "content_sha256": content_checksum(sums),
        "index": {"records": {"path": _RECORDS, "count": 0, "sha256": _sha256(b"")}},
    }
    members = dict.fromkeys(("", "files/", *(f"files/{folder}/" for folder in folders), "_ovpack/"), b"")
    members |= {f"files/{file}": data for file, data in files.items()}
    members |= {
        _RECORDS: b"",
        _MANIFEST: json.dumps(manifest, ensure_ascii=False, indent=2, sort_keys=True).encode(),
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            info = zipfile.ZipInfo(f"{_ROOT}/{name}")
            info.external_attr = (stat.S_IFDIR | 0o755 if info.is_dir() else stat.S_IFREG | 0o644) << 16
            archive.writestr(info, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def content_checksum(sums: list[dict[str, Any]]) -> str:
    """Of each file's path, checksum and size, in the order of their paths."""
    return _sha256(json.dumps(sums, ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode())


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)
