"""The features of many files as one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from glandmap.components import DEFAULT_SETTINGS, MapSettings, read_regions
from glandmap.errors import FileError, UsageError
from glandmap.files import StrPath, atomic_file, refuse_overwriting
from glandmap.progress import track
from glandmap.tables import csv_line
from glandmap.texture.features import FEATURE_NAMES
from glandmap.texture.regions import RegionFeatures, region_features

_POSITION_COLUMNS = ("path", "row", "column", "x_um", "y_um", "width_um", "height_um", "tissue_share")


@dataclass
class TableOutcome:
    regions: int = 0
    damaged: list[StrPath] = field(default_factory=list)  # measured, but for some unreadable pixels
    failures: list[FileError] = field(default_factory=list)


def save_features(
    inputs: Sequence[StrPath],
    path: StrPath,
    settings: MapSettings = DEFAULT_SETTINGS,
    *,
    names: Sequence[str] = FEATURE_NAMES,
    mpp: float | None = None,
    workers: int | None = None,
) -> TableOutcome:
    """Write a CSV with one row a region. An input that fails adds no row, and the others go on."""
    if Path(path).suffix.lower() != ".csv":
        raise UsageError(f"the table is a CSV file: end its name with .csv, unlike {Path(path).name}")
    if unknown := [name for name in names if name not in FEATURE_NAMES]:
        raise UsageError(f"there is no feature named {unknown[0]}")
    refuse_overwriting(path, inputs)
    outcome = TableOutcome()

    def lines_of(source: StrPath) -> Iterator[str]:
        try:
            measured = region_features(
                read_regions(source, settings, mpp=mpp, workers=workers), workers=workers
            )
            if not measured.bounds:
                raise FileError(source, "shows no tissue")
        except FileError as error:
            outcome.failures.append(error)
        else:
            outcome.regions += len(measured.bounds)
            if measured.damaged.any():
                outcome.damaged.append(source)
            yield from _lines(source, measured, names)

    lines = chain.from_iterable(map(lines_of, track(inputs, "Files", len(inputs))))
    # With nothing measured, an earlier table of this name is worth more than an empty one.
    if first := next(lines, None):
        with (
            atomic_file(path) as scratch,
            scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="\r\n") as file,
        ):
            file.writelines(chain([csv_line([*_POSITION_COLUMNS, *names]) + "\n", first], lines))
    return outcome


def _lines(source: StrPath, measured: RegionFeatures, names: Sequence[str]) -> Iterator[str]:
    values = measured.values[:, [FEATURE_NAMES.index(name) for name in names]]
    # One format for a whole row is several times faster than the csv module.
    numbers = ",%.10g" * len(names) + "\n"
    for index, bounds in enumerate(measured.bounds):
        place = (bounds.left, bounds.top, bounds.width, bounds.height, float(measured.tissue_shares[index]))
        cells = [source, measured.rows[index], measured.columns[index], *(round(value, 4) for value in place)]
        yield csv_line(cells) + numbers % tuple(values[index].tolist())
