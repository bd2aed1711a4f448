"""A folder name for each slide: as plain as can be, and distinct on any file system."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

_LONGEST_BYTES = 200
_UNPORTABLE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f\ud800-\udfff]|^[. ]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)


def choose_names(paths: Sequence[Path], taken: Iterable[str]) -> list[str]:
    """Name each absolute path by its stem, or else by what tells it from the others and from `taken`."""
    used = set(map(_folded, taken))
    names: dict[Path, str] = {}
    for style in _STYLES:
        wanted = {path: _portable(style(path)) for path in paths if path not in names}
        counts = Counter(map(_folded, wanted.values()))
        for path, name in wanted.items():
            if counts[_folded(name)] == 1 and _folded(name) not in used:
                names[path] = name
                used.add(_folded(name))
    last_number: Counter[str] = Counter()
    for path in paths:
        stem = _portable(_stem(path))
        while path not in names:
            last_number[stem] += 1
            if _folded(name := f"{stem}-{last_number[stem]}") not in used:
                names[path] = name
                used.add(_folded(name))
    return [names[path] for path in paths]


def _stem(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


_STYLES: tuple[Callable[[Path], str], ...] = (
    _stem,
    lambda path: f"{path.parent.name}-{_stem(path)}",
    lambda path: f"{path.stem}-{path.suffix[1:]}",
    lambda path: f"{path.parent.parent.name}-{path.parent.name}-{_stem(path)}",
)


def _portable(name: str) -> str:
    short = name.encode(errors="replace")[:_LONGEST_BYTES].decode(errors="ignore")
    return _WINDOWS_DEVICE.sub(r"\1_", _UNPORTABLE.sub("_", short)) or "_"


def _folded(name: str) -> str:
    """Return the form in which macOS and Windows compare names."""
    return unicodedata.normalize("NFD", name).casefold()
