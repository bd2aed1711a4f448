"""The texture features of many slides or component maps, as one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from glandmap.components import DEFAULT_SETTINGS, MapSettings, read_regions
from glandmap.errors import FileError, UsageError
from glandmap.files import StrPath, atomic_file, refuse_overwriting
from glandmap.pipeline.inputs import SlideInput, find_slides
from glandmap.progress import track
from glandmap.slides import given_pixel_size
from glandmap.tables import csv_line
from glandmap.texture import FEATURE_NAMES, RegionFeatures, region_features

_POSITION_COLUMNS = ("path", "row", "column", "x_um", "y_um", "width_um", "height_um", "tissue_share")


@dataclass
class TableOutcome:
    regions: int = 0
    damaged: list[Path] = field(default_factory=list)  # measured, but for some unreadable pixels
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
    """Write a CSV with one row a region, for files, folders, or tables with a `path` column.

    An input that fails adds no row, and the others go on.
    """
    if Path(path).suffix.lower() != ".csv":
        raise UsageError(f"the table is a CSV file: end its name with .csv, unlike {Path(path).name}")
    if unknown := [name for name in names if name not in FEATURE_NAMES]:
        raise UsageError(f"there is no feature named {unknown[0]}")
    given_pixel_size(mpp)
    slides = find_slides(inputs)
    refuse_overwriting(path, [*inputs, *(slide.path for slide in slides)])
    outcome = TableOutcome()

    def lines_of(slide: SlideInput) -> Iterator[str]:
        try:
            measured = _measure(slide, settings, slide.mpp or mpp, workers)
        except FileError as error:
            outcome.failures.append(error)
        else:
            outcome.regions += len(measured.bounds)
            if measured.damaged.any():
                outcome.damaged.append(slide.path)
            yield from _lines(slide.path, measured, names)

    lines = chain.from_iterable(map(lines_of, track(slides, "Files", len(slides))))
    # With nothing measured, an earlier table of this name is worth more than an empty one.
    if first := next(lines, None):
        with (
            atomic_file(path) as scratch,
            scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="\r\n") as file,
        ):
            file.writelines(chain([csv_line([*_POSITION_COLUMNS, *names]) + "\n", first], lines))
    return outcome


def _measure(
    slide: SlideInput, settings: MapSettings, mpp: float | None, workers: int | None
) -> RegionFeatures:
    if slide.fault:
        raise FileError(slide.path, slide.fault)
    try:
        regions = read_regions(slide.path, settings, mpp=mpp, workers=workers)
        measured = region_features(regions, workers=workers)
    except UsageError as error:  # a table's own mpp
        raise FileError(slide.path, str(error)) from error
    if not measured.bounds:
        raise FileError(slide.path, "shows no tissue")
    return measured


def _lines(source: Path, measured: RegionFeatures, names: Sequence[str]) -> Iterator[str]:
    values = measured.values[:, [FEATURE_NAMES.index(name) for name in names]]
    # One format for a whole row is several times faster than the csv module.
    numbers = ",%.10g" * len(names) + "\n"
    for index, bounds in enumerate(measured.bounds):
        place = (bounds.left, bounds.top, bounds.width, bounds.height, float(measured.tissue_shares[index]))
        cells = [source, measured.rows[index], measured.columns[index], *(round(value, 4) for value in place)]
        yield csv_line(cells) + numbers % tuple(values[index].tolist())
