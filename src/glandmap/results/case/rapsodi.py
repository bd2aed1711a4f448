"""The folder that RAPSODI, Slicer-RadPathFusion and ProsRegNet read."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import shapely
import tifffile
from numpy.typing import NDArray
from PIL import Image
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import union
from glandmap.errors import FileError
from glandmap.geometry import UM_PER_INCH, RegionUm
from glandmap.pathology.case import End, Placed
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
    """The JSON names files in full, because the tools do not look beside it.

    They make one slice an entry, and pair entries with the MRI's slices in order. So a gap has an entry too,
    which repeats the nearest section.
    """
    sections, count = _numbered(case)
    keys = [f"slice{number:0{max(3, len(str(count)))}}" for number in range(1, count + 1)]
    writers: dict[str, Writer] = {}
    entries = {}
    for number, placed in sections.items():
        upright = case.result.settings.orientation.to_lps[:2, :2] @ placed.pose.matrix_um[:, :2]
        crop = _crop(case.findings[placed], upright)
        endings = ".jpg", "_gland.tif", "_cancer.tif"
        image, gland, cancer = (f"{FOLDER}/{keys[number - 1]}{ending}" for ending in endings)
        writers[image] = crop.write_image
        writers[gland] = partial(crop.write_mask, placed.section.gland)
        writers[cancer] = partial(crop.write_mask, union(each.outline for each in placed.section.lesions))
        entries[number] = {
            "section": placed.number,
            "filename": str(folder.absolute() / image),
            "resolution_x_um": crop.mpp,
            "resolution_y_um": crop.mpp,
            "transform": {
                "flip": int(np.linalg.det(upright) < 0),
                "rotation_angle": round(math.degrees(math.atan2(-upright[0, 1], upright[1, 1])), 2) + 0,
            },
            "regions": {
                "region00": {"filename": str(folder.absolute() / gland)},
                "region01": {"filename": str(folder.absolute() / cancer)},
            },
        }
    seen = np.array(list(entries))
    slices = {
        key: {"id": key, "slice_number": number, "assumed": number not in entries}
        | entries[seen[abs(seen - number).argmin()]]
        for number, key in enumerate(keys, 1)
    }
    return writers | {f"{FOLDER}/pathology.json": lambda path: path.write_text(json.dumps(slices, indent=2))}


def _numbered(case: Case) -> tuple[dict[int, Placed], int]:
    """Number whole sections from the apex, as axial slices are, leaving room for gaps. Count all slices."""
    settings = case.result.settings
    step = -1 if settings.orientation.first_section is End.BASE else 1
    first_mm, last_mm = [case.result.sections[end].entry.position_mm for end in (0, -1)][::step]
    sections, number = {}, 0
    for placed in case.whole_sections[::step]:
        number = max(number + 1, 1 + round(abs(placed.slab.position_mm - first_mm) / settings.spacing_mm))
        sections[number] = placed
    return sections, number + round(abs(last_mm - sections[number].slab.position_mm) / settings.spacing_mm)


def _crop(finding: Finding, upright: NDArray[np.float64]) -> _Crop:
    """The tools size their volume by the pictures, so each has room for its gland once that is turned."""
    # A JPEG can state only a whole number of pixels to the inch.
    mpp = UM_PER_INCH / math.ceil(UM_PER_INCH / max(MPP, finding.frame.mpp))
    section = finding.section
    points_um = shapely.get_coordinates([section.gland, *(lesion.outline for lesion in section.lesions)])
    middle_um = (points_um.min(axis=0) + points_um.max(axis=0)) / 2
    reach_um = np.maximum(np.ptp(points_um, axis=0), np.ptp(points_um @ upright.T, axis=0)) / 2 + _MARGIN_UM
    left, top, right, bottom = mpp * np.round(np.r_[middle_um - reach_um, middle_um + reach_um] / mpp)
    return _Crop(finding, RegionUm(left, top, right - left, bottom - top), mpp)
