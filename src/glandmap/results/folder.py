"""A folder of files with a JSON index. The index is written last, so a folder that has one is whole."""

import hashlib
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from glandmap.errors import FileError, blaming
from glandmap.files import atomic_file
from glandmap.locking import locked
from glandmap.parallel import map_threads
from glandmap.results.file_names import OUTDATED

Writer = Callable[[Path], object]
Move = tuple[Path, Path]
Upgrade = Callable[[dict[str, Any]], None]
Content = TypeVar("Content")

_LOCK = ".lock"
_SCRATCH = ".writing-"


def write_folder(
    index: Path, record: dict[str, Any], writers: Mapping[str, Writer], *, workers: int | None = None
) -> None:
    """Write each named file beside `index`, and then the record, which lists them, as `index`.

    A file of the same name that glandmap did not write, or that was changed since, is kept under a new name.
    If any step fails, the folder is left as it was.
    """
    folder = index.parent
    with changing(folder), tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder) as scratch:

        def write(name: str) -> tuple[str, str | None]:
            path = Path(scratch, name)
            path.parent.mkdir(exist_ok=True)
            try:
                writers[name](path)
            except FileError as error:
                # The scratch name would mean nothing to the user.
                raise type(error)(folder / name if error.path == path else error.path, error.cause) from error
            return name, file_digest(path)

        digests = dict(map_threads(write, writers, workers))
        Path(scratch, index.name).write_bytes(_readable_json(record | {"files": digests}))
        _move_all_or_none(_moves(index, record["format_version"], digests, Path(scratch)))


def withdraw(index: Path, version: int) -> None:
    """Pack the files of `index` into outdated.zip, where nothing takes them for current. A user's stay."""
    folder = index.parent
    if not os.path.isdir(folder):  # noqa: PTH112
        return
    with changing(folder):
        if not index.exists():
            return
        own = [index, *_unchanged(folder, _listed_digests(index, version))]
        with atomic_file(folder / OUTDATED) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for path in own:
                archive.write(path, path.relative_to(folder))
        for path in own:
            path.unlink()


@contextmanager
def changing(folder: Path) -> Iterator[None]:
    """Be the folder's only writer, clear what a killed one left, leave no empty folder. It may nest."""
    with blaming(folder, "written"):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with locked(folder / _LOCK):
                for leftover in folder.glob(f"{_SCRATCH}*"):
                    shutil.rmtree(leftover)
                yield
        finally:
            with suppress(OSError):
                if all(path.name == _LOCK for path in folder.iterdir()):
                    (folder / _LOCK).unlink(missing_ok=True)
                    folder.rmdir()


def between_writes(read: Callable[[Path], Content], folder: Path) -> Content:
    """Read without waiting. What looks damaged may be in the middle of a save, so look again after that."""
    try:
        return read(folder)
    except (FileError, FileNotFoundError):
        with suppress(OSError):
            if (folder / _LOCK).exists():
                with locked(folder / _LOCK):
                    return read(folder)
        raise


def read_index(index: Path, version: int, upgrades: Sequence[Upgrade] = ()) -> dict[str, Any]:
    """Return the record as plain values, with each file's digest under "files".

    `upgrades` change it in place: the first from format version 1 to 2, and so on up to `version`.
    """
    try:
        with blaming(index, "read"):
            record = json.loads(index.read_bytes())
        if (stored := record["format_version"]) not in range(1, version + 1):
            raise FileError(index, f"has format version {stored}; update glandmap to open it")
        for upgrade in upgrades[stored - 1 :]:
            upgrade(record)
        return record | {"format_version": version, "files": dict(record["files"])}
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise FileError(index, "is not a glandmap result, or is damaged") from error


def file_digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _moves(index: Path, version: int, new_digests: Mapping[str, str | None], scratch: Path) -> list[Move]:
    """Plan the change. The old index leaves first and the new one comes last. What a user made is kept."""
    folder, listed = index.parent, _listed_digests(index, version)
    old_digests = listed | {index.name: file_digest(index)} if listed else {}
    discarded = (scratch / f".old-{number}" for number in count())

    def vacate(name: str) -> list[Move]:
        path = folder / name
        if (digest := file_digest(path)) is None:
            return []
        if digest in (old_digests.get(name), new_digests.get(name)):
            return [(path, next(discarded))]
        spares = (path.with_name(path.name.replace(".", f".kept-{number}.", 1)) for number in count(1))
        return [(path, next(spare for spare in spares if not spare.exists()))]

    # A file that only the old result had would pass for part of the new one.
    stale = _unchanged(folder, {name: listed[name] for name in listed.keys() - new_digests.keys()})
    moves = [*vacate(index.name), *zip(stale, discarded, strict=False)]
    for name in new_digests:
        moves += [*vacate(name), (scratch / name, folder / name)]
    return [*moves, (scratch / index.name, index)]


def _move_all_or_none(moves: Sequence[Move]) -> None:
    """On Windows, a file that is open in another program cannot be moved."""
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(exist_ok=True)
            source.replace(target)
            undo.callback(target.rename, source)
        undo.pop_all()


def _listed_digests(index: Path, version: int) -> dict[str, str | None]:
    try:
        return read_index(index, version)["files"]
    except FileError:
        return {}


def _unchanged(folder: Path, digests: Mapping[str, str | None]) -> list[Path]:
    """Return the listed files that lie within the folder and are as they were written."""
    inside = (name for name in digests if (folder / name).resolve().is_relative_to(folder.resolve()))
    return [folder / name for name in inside if digests[name] and file_digest(folder / name) == digests[name]]


def _readable_json(record: dict[str, Any]) -> bytes:
    """Put one field on a line. Full indentation would give every coordinate its own."""
    lines = (
        f"  {json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}" for name, value in record.items()
    )
    # A file's name need not be valid text. Python's escape for the odd byte is also JSON's.
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="backslashreplace")
