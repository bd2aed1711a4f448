"""The names of the three files of a saved component map."""

import re
from pathlib import Path

from glandmap.errors import UsageError
from glandmap.files import StrPath

PLOT_ENDING = ".curve.png"
THRESHOLDS_ENDING = ".thresholds.json"


def output_paths(path: StrPath) -> tuple[Path, Path, Path]:
    """Return the paths of a map, of its plot and of its thresholds."""
    path = Path(path)
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise UsageError(f"the map is an OME-TIFF: end its name with .ome.tif, unlike {path.name}")
    stem = re.sub(r"(?i)\.ome$", "", path.stem)
    return path, path.with_name(stem + PLOT_ENDING), path.with_name(stem + THRESHOLDS_ENDING)
