"""An output folder that many runs share: which input owns which subfolder, and the summary of them all.

Each result.json says whose it is. The ledger adds what no result can say: the order of the inputs, the
names that runs under way have reserved, and the failures.
"""

import json
import os
import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Final, Self

from glandmap.errors import FileError, blaming
from glandmap.files import StrPath, write_file
from glandmap.pipeline.inputs import SlideInput, identity
from glandmap.pipeline.names import choose_names
from glandmap.results.file_names import RESULT
from glandmap.results.fingerprints import fingerprint
from glandmap.results.folder import Writer, changing, write_folder
from glandmap.results.index_page import INDEX, write_index_page
from glandmap.results.store import current_record, read_record
from glandmap.results.summary import SUMMARY, SlideSummary, write_summary

LEDGER = ".inputs.json"
_SUMMARY_DIGESTS = ".summary.json"
# A mistyped path must not take the name that the right one will want.
_NO_FOLDER = ".none-"
FORMAT_VERSION: Final = 1


@dataclass
class _Entry:
    path: str
    origin: str = ""
    failure: str = ""


@dataclass
class _Ledger:
    # By the name of the slide's subfolder.
    entries: dict[str, _Entry] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """A ledger that is lost or damaged is made again from the results."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            stored = json.loads((folder / LEDGER).read_bytes())
            if (version := stored["format_version"]) != FORMAT_VERSION:
                raise FileError(folder / LEDGER, f"has format version {version}; update glandmap to open it")
            return cls({name: _Entry(**entry) for name, entry in stored["entries"].items()})
        return cls()

    def write(self, folder: Path) -> None:
        write_file(folder / LEDGER, json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}))

    def names(self, folder: Path) -> list[str]:
        """Return the names in the ledger, then those of results that came by other means."""
        with blaming(folder, "read"):
            others = set(os.listdir(folder)) - set(self.entries)  # noqa: PTH208
        visible = (name for name in others if not name.startswith("."))
        return [*self.entries, *sorted(name for name in visible if os.path.isfile(folder / name / RESULT))]  # noqa: PTH113


def slide_folders(folder: StrPath) -> list[Path]:
    """Return the folder of each finished result, in order. A slide's own folder gives itself."""
    folder = Path(folder)
    if (folder / RESULT).is_file():
        return [folder]
    names = _Ledger.read(folder).names(folder)
    return [folder / name for name in names if (folder / name / RESULT).is_file()]


def claim_folders(folder: Path, slides: Sequence[SlideInput]) -> list[Path]:
    """Return the subfolder of each slide: the one it had, or a new one that is now reserved."""
    paths = [slide.path.absolute() for slide in slides]
    with _editing_ledger(folder) as ledger:
        _forget_failures(ledger, folder, slides)
        sources = _learn_owners(ledger, folder)
        owned = {identity(Path(entry.path)): name for name, entry in reversed(ledger.entries.items())}
        names = {path: name for path in paths if (name := owned.get(identity(path)))}
        usable = [path for path, slide in zip(paths, slides, strict=True) if not slide.fault]
        unclaimed = {name: sources[name] for name in sources.keys() - names.values()}
        names |= _moved([path for path in usable if path not in names], unclaimed)
        new = [path for path in usable if path not in names]
        taken = [SUMMARY, INDEX, RESULT, *ledger.entries, *(path.name for path in folder.iterdir())]
        names |= zip(new, choose_names(new, taken), strict=True)
        for path, slide in zip(paths, slides, strict=True):
            name = names.setdefault(path, f"{_NO_FOLDER}{secrets.token_hex(8)}")
            known = ledger.entries.get(name, _Entry(""))
            ledger.entries[name] = replace(known, path=str(path), origin=slide.origin)
    return [folder / names[path] for path in paths]


def update_summary(folder: StrPath, causes: Mapping[str, str] | None = None) -> None:
    """Write summary.csv and index.html from the results now in `folder`, whichever runs made them.

    `causes` has, for each subfolder that a run has dealt with, why it failed or else an empty text.
    """
    folder = Path(folder)
    with _editing_ledger(folder) as ledger:
        for name, cause in (causes or {}).items():
            if name in ledger.entries and (cause or (folder / name / RESULT).exists()):
                ledger.entries[name].failure = cause
        summaries = (_summarise(folder / name, ledger.entries.get(name)) for name in ledger.names(folder))
        slides = list(filter(None, summaries))
        writers: dict[str, Writer] = {
            SUMMARY: lambda path: write_summary(path, slides),
            INDEX: lambda path: write_index_page(path, folder.resolve().name, slides),
        }
        write_folder(folder / _SUMMARY_DIGESTS, {"format_version": FORMAT_VERSION}, writers, workers=1)


@contextmanager
def _editing_ledger(folder: Path) -> Iterator[_Ledger]:
    with changing(folder):
        ledger = _Ledger.read(folder)
        yield ledger
        ledger.write(folder)


def _forget_failures(ledger: _Ledger, folder: Path, slides: Sequence[SlideInput]) -> None:
    """Drop the failures that a folder or table no longer lists, and the stand-in names of mended inputs."""
    origins = {slide.origin for slide in slides}
    listed = {identity(slide.path): slide for slide in slides}
    for name, entry in list(ledger.entries.items()):
        if slide := listed.get(identity(Path(entry.path))):
            is_past = name.startswith(_NO_FOLDER) and not slide.fault
        else:
            is_past = bool(entry.failure) and entry.origin in origins and not (folder / name).exists()
        if is_past:
            del ledger.entries[name]


def _learn_owners(ledger: _Ledger, folder: Path) -> dict[str, Any]:
    """Bring the ledger into line with the results, and return the `source` of each."""
    sources = {}
    for name in ledger.names(folder):
        with suppress(FileError, KeyError, TypeError):
            source = read_record(folder / name)["source"]
            ledger.entries.setdefault(name, _Entry("")).path = source["path"]
            sources[name] = source
    return sources


def _moved(paths: list[Path], sources: dict[str, Any]) -> dict[Path, str]:
    """Match slides with the results of equal files that are gone, so that a move costs no work or review."""
    gone = defaultdict(list)
    for name, source in sorted(sources.items()):
        if not os.path.exists(source["path"]):  # noqa: PTH110
            gone[source.get("fingerprint")].append(name)
    names = {}
    for path in paths if gone else []:
        with suppress(FileError):
            if matches := gone.get(fingerprint(path)):
                names[path] = matches.pop(0)
    return names


def _summarise(folder: Path, entry: _Entry | None) -> SlideSummary | None:
    """Return None for a slide that no run has finished, or whose folder the user has removed."""
    if entry and entry.failure:
        return SlideSummary.failed(Path(entry.path), entry.failure)
    try:
        return SlideSummary.of(current_record(folder), folder)
    except FileError as error:
        cause = str(error)
    except (LookupError, TypeError, ValueError, AttributeError):
        cause = f"{folder / RESULT}: is damaged"
    return SlideSummary.failed(Path(entry.path), cause) if entry and (folder / RESULT).exists() else None
