"""A reviewer's own changes: to a case or an experience, and to an experience's mode."""

import codecs
import hashlib
import unicodedata

import tomlkit

from experience_loader.errors import ExperienceError
from experience_loader.format import settings
from experience_loader.format.document import parse_document
from experience_loader.format.problems import Problem
from experience_loader.format.settings import Mode
from experience_loader.format.text import encodable, encoding_of
from experience_loader.format.uris import Kind
from experience_loader.library import Library, source_of
from experience_loader.proposals import Edit, Proposal, findings, review
from experience_loader.proposals.files import Files
from experience_loader.server.access import Refused, as_conflict
from experience_loader.server.pages.editing import editable, edited

KINDS: tuple[Kind, ...] = ("cases", "experiences")


def read_file(library: Library, path: str) -> tuple[str, str]:
    """The text, without OpenViking's trailer, and its version."""
    data = Files(source_of(library).catalog.store).read(_file_at(path))
    if data is None:
        raise Refused(404, "There is no such file.")
    return editable(data), _version(data)


def write_file(
    library: Library, path: str, text: str | None, version: str | None
) -> tuple[str | None, list[Problem]]:
    """The new version, and what lint says of the change. None stands for no file, on either side."""
    store, file = source_of(library).catalog.store, _file_at(path).checked()
    before = Files(store).read(file)
    if version != (None if before is None else _version(before)):
        raise Refused(
            409, f"Conflict: {file.file} is not at that version. Nothing was written. Read it again."
        )
    after = None if text is None else edited(before, encodable(text), next_version=True)
    edit, lint = file._replace(before=before, after=after).checked(), []
    if after is not None:
        parse_document(edit.file, after)
    if edit.action != "keep":
        kind = "new" if before is None else "change"
        proposal = Proposal(name=edit.name, kind=kind, edits=[edit], origin="the API")
        lint = findings(library, proposal)
        with as_conflict():
            review.commit(library, proposal)
        # An OpenViking server may add a trailer. But another writer's version is not the caller's to replace.
        if after and (stored := Files(store).read(edit)) and editable(stored) == editable(after):
            after = stored
    return None if after is None else _version(after), lint


def set_mode(library: Library, uri: str, mode: Mode | None) -> None:
    """In library.toml, whose comments and layout stay. None leaves the experience to the task's mode."""
    source = source_of(library)
    store, shelf = source.catalog.store, source.catalog.shelf(fresh=True)
    # The mode of an experience that is gone or unreadable can still be cleared.
    name = uri if mode is None and uri in shelf.settings.modes else shelf.get(uri).name
    if mode == "enforce" and (broken := source.rulebook(shelf).rule(shelf.experiences[name]).broken):
        raise Refused(409, f"A broken experience cannot be enforced. {broken[0]}")
    with store.writing():
        data = store.read_settings()
        if settings.parse_settings(data).modes.get(name) != mode:
            store.write_other(settings.FILE, _with_mode(data, name, mode))
    source.catalog.shelf(fresh=True)


def _with_mode(data: bytes, name: str, mode: Mode | None) -> bytes:
    encoding = encoding_of(data)
    if not data.startswith(codecs.BOM_UTF8):
        encoding = encoding.removesuffix("-sig")
    text = data.decode(encoding).lstrip("\ufeff").rstrip("\x1a\0")
    line_end = "\r\n" if "\r\n" in text else "\r" if "\r" in text else "\n"
    document = tomlkit.parse(text.replace(line_end, "\n"))
    modes = document.setdefault("modes", tomlkit.table())
    if mode is None:
        del modes[name]
    else:
        modes[name] = mode
    written = document.as_string().replace("\n", line_end).encode(encoding)
    if settings.parse_settings(written).modes.get(name) != mode:
        raise ExperienceError(
            f"{settings.FILE} is laid out in a way that cannot be edited here. Edit it by hand."
        )
    return written


def _file_at(path: str) -> Edit:
    folder, _, name = unicodedata.normalize("NFC", path).partition("/")
    for kind in KINDS:
        if folder == kind and name.endswith(".md"):
            return Edit(kind, name.removesuffix(".md"), None, None)
    raise Refused(404, "A file's path is cases/NAME.md or experiences/NAME.md.")


def _version(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
