"""Measuring the regions of a slide, or of one patient's patches. This is the work that a cluster shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap import components, texture
from glandmap.components import ComponentMap, MapSettings
from glandmap.errors import FileError
from glandmap.labels import Cover
from glandmap.learning.cohort import CohortRow
from glandmap.learning.regions.truth import Marked
from glandmap.models.regions import sound_regions
from glandmap.models.tiles import whole_map
from glandmap.slides import Tissue, find_tissue, open_slide

COLOUR_FEATURES = 6


class Measure(StrEnum):
    """Each is an array with one entry for each sound region, image after image."""

    TRUTH = "truth"
    TEXTURE = "texture"
    COLOUR = "colour"
    MAPS = "maps"


Measured = dict[Measure, NDArray[Any]]
Failures = list[tuple[CohortRow, FileError]]


@dataclass(frozen=True)
class Job:
    """Images that share their stain thresholds, and what is to be measured on them."""

    batch: int
    rows: tuple[CohortRow, ...]
    settings: MapSettings
    measures: tuple[Measure, ...]

    @property
    def path(self) -> Path:
        return self.rows[0].path


def measure(job: Job, workers: int) -> tuple[Measured, Failures]:
    """Return the measures, or else what is wrong with each faulty image."""
    images, failures = [], []
    for row in job.rows:
        try:
            images.append(_Image(row, job, workers))
        except FileError as error:
            failures.append((row, error))
    if failures:
        return {}, failures
    batch = _Batch(images, job.settings, workers)
    measurers = {
        Measure.TRUTH: batch.truth,
        Measure.TEXTURE: batch.texture,
        Measure.COLOUR: batch.colour,
        Measure.MAPS: batch.maps,
    }
    try:
        return {kind: measurers[kind]() for kind in job.measures}, []
    except FileError as error:
        return {}, [(next(row for row in job.rows if row.path == error.path), error)]


def damage_error(row: CohortRow) -> FileError:
    return FileError(row.path, "is damaged: some of its tissue cannot be read. Replace it, or remove its row")


class _Image:
    def __init__(self, row: CohortRow, job: Job, workers: int) -> None:
        self.row = row
        with open_slide(row.path, mpp=row.mpp) as slide:
            self.tissue = find_tissue(slide, workers=workers)
            if {Measure.TEXTURE, Measure.MAPS} & set(job.measures):
                self.survey = components.survey_stain(slide, self.tissue, job.settings, workers=workers)
        self.sound = sound_regions(self.tissue.fraction(job.settings.region_um))
        if Measure.TRUTH in job.measures:
            self.truth = Marked(row, self.tissue, job.settings.region_um).truth()


@dataclass
class _Batch:
    images: Sequence[_Image]
    settings: MapSettings
    workers: int

    def truth(self) -> NDArray[Any]:
        """Return the truth of each region, beside the number of its image in the batch."""
        parts = [image.truth for image in self.images]
        records = np.concatenate(parts)
        records["image"] = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return records

    def texture(self) -> NDArray[np.float32]:
        # Imported here because it loads the compiler, which the other measures do not need.
        from glandmap.models.texture import whole_region_features

        found = texture.region_features(self._regions(), workers=self.workers)
        return whole_region_features(found, self.settings.region_um)

    def maps(self) -> NDArray[np.uint8]:
        """Return whole maps at two bits a pixel."""
        maps = (whole_map(region.levels, self.settings) for region in self._regions())
        return np.array([np.packbits([levels & 1, levels & 2]) for levels in maps], np.uint8)

    def colour(self) -> NDArray[np.float32]:
        """Return the mean and standard deviation of the tissue's red, green and blue."""
        values = [
            _colour(image.tissue, cell, self.settings.region_um)
            for image in self.images
            for cell in np.argwhere(image.sound)
        ]
        return np.array(values, np.float32).reshape(-1, COLOUR_FEATURES)

    @cached_property
    def _thresholds(self) -> "components.Thresholds":
        pooled = components.Survey.pooled(image.survey for image in self.images)
        return components.choose_thresholds(pooled, self.settings.rule)

    def _regions(self) -> Iterator["components.ComponentRegion"]:
        for image in self.images:
            with open_slide(image.row.path, mpp=image.row.mpp) as slide:
                for region in components.component_regions(
                    slide, image.tissue, self.settings, thresholds=self._thresholds, workers=self.workers
                ):
                    if region.damaged:
                        raise damage_error(image.row)
                    if image.sound[region.row, region.column]:
                        yield region


def unpack_map(packed: NDArray[np.uint8], side_px: int) -> ComponentMap:
    """Return the component map in one entry of `Measure.MAPS`."""
    low, high = np.unpackbits(packed, count=2 * side_px**2).reshape(2, side_px, side_px)
    return low + 2 * high


def _colour(tissue: Tissue, cell: NDArray[np.intp], region_um: float) -> NDArray[np.float64]:
    side_px = region_um / tissue.mpp
    window = tuple(slice(int(index * side_px), int(np.ceil((index + 1) * side_px))) for index in cell)
    rgb = tissue.overview[window][tissue.cover[window] == Cover.TISSUE.value]
    return np.concatenate([rgb.mean(0), rgb.std(0)])
