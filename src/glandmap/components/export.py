"""Saving a whole slide's component map, with the evidence for its thresholds."""

import json
from dataclasses import asdict, dataclass
from tempfile import TemporaryFile

import numpy as np

from glandmap.components.levels import COLOURS
from glandmap.components.outputs import output_paths
from glandmap.components.plot import save_curve_plot
from glandmap.components.regions import component_regions
from glandmap.components.settings import DEFAULT_SETTINGS, MapSettings
from glandmap.components.survey import survey_stain
from glandmap.components.thresholds import Thresholds, choose_thresholds
from glandmap.errors import FileError, blaming
from glandmap.files import StrPath, refuse_overwriting, write_file
from glandmap.slides import Slide, Tissue, write_ome_pyramid

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class SavedMap:
    thresholds: Thresholds
    damaged_regions: int


def save_components(
    slide: Slide,
    tissue: Tissue,
    path: StrPath,
    settings: MapSettings = DEFAULT_SETTINGS,
    *,
    workers: int | None = None,
) -> SavedMap:
    """Write the three files of `output_paths`. Regions without tissue are left unmapped."""
    map_path, plot_path, record_path = outputs = output_paths(path)
    for output in outputs:
        refuse_overwriting(output, [slide.path])
    survey = survey_stain(slide, tissue, settings, workers=workers)
    if not survey.sample_count:
        raise FileError(slide.path, "shows no tissue")
    thresholds = choose_thresholds(survey, settings.rule)
    damaged = 0
    with blaming(map_path, "written"):
        map_path.parent.mkdir(parents=True, exist_ok=True)
        # Unreduced, a whole mount's map is several gigabytes, so it is put together on disk.
        with TemporaryFile(dir=map_path.parent) as scratch:
            mosaic = np.memmap(scratch, np.uint8, "w+", shape=slide.frame.bounds.shape_at(settings.map_mpp))
            for region in component_regions(slide, tissue, settings, thresholds=thresholds, workers=workers):
                top, left = region.row * settings.map_px, region.column * settings.map_px
                place = mosaic[top : top + region.levels.shape[0], left : left + region.levels.shape[1]]
                place[:] = region.levels[: place.shape[0], : place.shape[1]]
                damaged += region.damaged
            write_ome_pyramid(map_path, mosaic, settings.map_mpp, palette=COLOURS, workers=workers)
    save_curve_plot(plot_path, survey, thresholds)
    record = {"format_version": _FORMAT_VERSION, "samples": survey.sample_count, "damaged_regions": damaged}
    write_file(record_path, json.dumps(record | asdict(settings) | asdict(thresholds), indent=2) + "\n")
    return SavedMap(thresholds, damaged)
