"""Finding slides that have moved since they were mapped."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from glandmap.errors import FileError
from glandmap.pipeline.reviewing import update_reports
from glandmap.results import Source
from glandmap.results.fingerprints import fingerprint
from glandmap.results.store import read_record, save_again
from glandmap.viewer.library import Library


def find_moved_slides(library: Library, place: Path) -> list[Path]:
    """Point each result whose slide is gone to the same image at or under `place`, whatever its name now.

    The results are saved, so `train` and later views find the slide too. Returns the slides' new paths.
    """
    if not place.exists():
        raise FileError(place, "does not exist")
    lost, suffixes = _lost_slides(library.folders.values())
    found: dict[Path, Path] = {}
    for path in [place.absolute(), *sorted(place.absolute().rglob("*"))] if lost else []:
        if lost and path.suffix.lower() in suffixes and (path.is_file() or path.is_dir()):
            with suppress(FileError):
                found |= dict.fromkeys(lost.pop(fingerprint(path), ()), path)
    for folder, path in found.items():
        save_again(folder, source=Source.model_validate(read_record(folder)["source"] | {"path": path}))
    for error in update_reports(library.folder, list(found)):
        raise error
    return list(found.values())


def _lost_slides(result_folders: Iterable[Path]) -> tuple[dict[str, list[Path]], set[str]]:
    """Return the results of missing or replaced slides by fingerprint, and the endings of their names."""
    lost, suffixes = defaultdict(list), set()
    for folder in result_folders:
        with suppress(FileError):
            source = read_record(folder)["source"]
            path = Path(source["path"])
            if not path.exists() or fingerprint(path) != source["fingerprint"]:
                lost[source["fingerprint"]].append(folder)
                suffixes.add(path.suffix.lower())
    return lost, suffixes
