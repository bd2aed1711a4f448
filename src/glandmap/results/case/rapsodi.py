"""The folder that RAPSODI, Slicer-RadPathFusion and ProsRegNet read."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import union
from glandmap.errors import FileError
from glandmap.geometry import UM_PER_INCH, RegionUm
from glandmap.results.case.assembly import Case
from glandmap.results.case.sections import Finding
from glandmap.results.drawing import Picture
from glandmap.results.folder import Writer

FOLDER = "rapsodi"
# Those tools work at about 7 µm/px, and scanners store a level at about 8.
MPP = 8.0
_MARGIN_UM = 1000.0


@dataclass(frozen=True)
class _Crop:
    """The gland on its slide, as scanned."""

    finding: Finding
    region: RegionUm
    mpp: float

    @property
    def dpi(self) -> int:
        return round(UM_PER_INCH / self.mpp)

    def write_image(self, path: Path) -> None:
        # The tools take the pixel size from each picture, not from the JSON.
        Image.fromarray(self._pixels()).save(path, quality=85, dpi=(self.dpi, self.dpi))

    def write_mask(self, geometry: BaseGeometry, path: Path) -> None:
        blank = Picture(np.zeros(self.region.shape_at(self.mpp), np.uint8), self.region)
        mask = blank.filled([(geometry, (255, 255, 255))], 1).rgb
        tifffile.imwrite(
            path,
            mask,
            compression="zlib",
            compressionargs={"level": 1},
            resolution=(self.dpi, self.dpi),
            maxworkers=1,
        )

    def _pixels(self) -> NDArray[np.uint8]:
        """If the slide has moved, enlarge its stored overview."""
        with suppress(FileError), self.finding.source.open() as slide:
            return slide.read(self.region, self.mpp).rgb
        section, longest_px = self.finding.section, max(self.region.shape_at(self.mpp))
        return Picture.from_raster(section.overview, section.overview_mpp, self.region, longest_px).rgb


def rapsodi_writers(case: Case, folder: Path) -> dict[str, Writer]:
    """The JSON names files in full, because the tools do not look beside it."""
    writers: dict[str, Writer] = {}
    slices = {}
    spacing_mm, first_mm = case.result.settings.spacing_mm, case.result.sections[0].entry.position_mm
    slice_number = 0
    for placed in case.whole_sections:
        crop, key = _crop(case.findings[placed]), f"slice{placed.number:03}"
        image, gland, cancer = (f"{FOLDER}/{key}{ending}" for ending in (".jpg", "_gland.tif", "_cancer.tif"))
        writers[image] = crop.write_image
        writers[gland] = partial(crop.write_mask, placed.section.gland)
        writers[cancer] = partial(crop.write_mask, union(each.outline for each in placed.section.lesions))
        slice_number = max(slice_number + 1, 1 + round((placed.slab.position_mm - first_mm) / spacing_mm))
        slices[key] = {
            "id": key,
            "filename": str(folder.absolute() / image),
            "resolution_x_um": crop.mpp,
            "resolution_y_um": crop.mpp,
            "slice_number": slice_number,
            "transform": {
                "flip": int(placed.pose.flip),
                "rotation_angle": round(placed.pose.rotation_deg, 2),
            },
            "regions": {
                "region00": {"filename": str(folder.absolute() / gland)},
                "region01": {"filename": str(folder.absolute() / cancer)},
            },
        }
    return writers | {f"{FOLDER}/pathology.json": lambda path: path.write_text(json.dumps(slices, indent=2))}


def _crop(finding: Finding) -> _Crop:
    # A JPEG can state only a whole number of pixels to the inch.
    mpp = UM_PER_INCH / math.ceil(UM_PER_INCH / max(MPP, finding.frame.mpp))
    section = finding.section
    bounds_um = np.array(union([section.gland, *(lesion.outline for lesion in section.lesions)]).bounds)
    left, top, right, bottom = mpp * np.round((bounds_um + _MARGIN_UM * np.array([-1, -1, 1, 1])) / mpp)
    return _Crop(finding, RegionUm(left, top, right - left, bottom - top), mpp)
