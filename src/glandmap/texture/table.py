"""The features of many files as one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from glandmap.components import DEFAULT_SETTINGS, MapSettings, read_regions
from glandmap.errors import FileError, UsageError
from glandmap.files import StrPath, refuse_overwriting
from glandmap.progress import track
from glandmap.tables import write_csv
from glandmap.texture.features import FEATURE_NAMES
from glandmap.texture.regions import RegionFeatures, region_features

POSITION_COLUMNS = ("path", "row", "column", "x_um", "y_um", "width_um", "height_um", "tissue_share")


@dataclass
class TableOutcome:
    regions: int = 0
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

    def rows_of(source: StrPath) -> Iterator[list[object]]:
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
            yield from _rows(source, measured, names)

    rows = chain.from_iterable(map(rows_of, track(inputs, "Files", len(inputs))))
    # With nothing measured, an earlier table of this name is worth more than an empty one.
    if first := next(rows, None):
        write_csv(path, chain([first], rows), columns=[*POSITION_COLUMNS, *names])
    return outcome


def _rows(source: StrPath, measured: RegionFeatures, names: Sequence[str]) -> Iterator[list[object]]:
    values = measured.values[:, [FEATURE_NAMES.index(name) for name in names]]
    for index, bounds in enumerate(measured.bounds):
        place = (bounds.left, bounds.top, bounds.width, bounds.height, float(measured.tissue_shares[index]))
        cell = int(measured.rows[index]), int(measured.columns[index])
        yield [str(source), *cell, *(round(number, 4) for number in place), *values[index].tolist()]
