"""An imaging contour against the lesions, once it is registered to the exported volumes."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray
from scipy import ndimage

from glandmap.errors import FileError
from glandmap.pathology.case.stack import MM3_PER_CC
from glandmap.results.case.record import HIT_PERCENT, Comparison, LesionMatch
from glandmap.results.case.volume_files import RAS_FROM_LPS
from glandmap.results.case.voxels import Voxels

MAX_VOXELS = 500_000_000
_MOST_LABELS = 64
_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


@dataclass(frozen=True, eq=False)
class Contour:
    """`parts` numbers each connected part of the contour, in the box around them all."""

    path: Path
    parts: NDArray[np.int32]
    affine_lps: NDArray[np.float64]


def read_contour(path: Path) -> Contour:
    """Read a NIfTI mask, in which every value above zero is tumour."""
    try:
        image: Any = nibabel.squeeze_image(nibabel.Nifti1Image.from_image(nibabel.load(path)))
        if len(image.shape) != 3 or np.prod(image.shape) > MAX_VOXELS:
            raise FileError(path, f"is not a 3-D mask of at most {MAX_VOXELS:,} voxels: it is {image.shape}")
        values = np.asanyarray(image.dataobj)
    except (OSError, EOFError, ValueError, zlib.error, ImageFileError, HeaderDataError) as error:
        raise FileError(path, f"cannot be read as a NIfTI mask ({error})") from error
    inside = values > 0
    if len(np.unique(values[inside])) > _MOST_LABELS:
        raise FileError(path, "holds a scan or probabilities, not a mask; threshold it first")
    box = ndimage.find_objects(inside.view(np.uint8))[0] if inside.any() else (slice(0, 1),) * 3
    affine = RAS_FROM_LPS @ image.affine @ nibabel.affines.from_matvec(np.eye(3), [at.start for at in box])
    affine[:3] *= _MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
    return Contour(path, ndimage.label(inside[box], np.ones((3, 3, 3)))[0], affine)


def compare(voxels: Voxels, contour: Contour) -> Comparison:
    lesions = voxels.lesions
    to_contour = np.linalg.inv(contour.affine_lps) @ voxels.affine_lps
    parts = ndimage.affine_transform(
        contour.parts, to_contour, output_shape=lesions.shape, order=0, mode="grid-constant"
    )
    inside, tumour = parts > 0, lesions > 0
    if contour.parts.any() and not inside.any():
        raise FileError(contour.path, "lies outside the case; register it to histology.nii.gz first")
    voxel_cc = _voxel_cc(voxels.affine_lps)
    contour_cc = inside.sum() * voxel_cc + _beyond_cc(contour, np.linalg.inv(to_contour), lesions.shape)
    both_cc = contour_cc + tumour.sum() * voxel_cc
    sizes_mm = nibabel.affines.voxel_sizes(voxels.affine_lps)
    distances_mm = ndimage.distance_transform_edt(~inside, sizes_mm) if inside.any() else None
    matches = [
        _match(int(number), None if distances_mm is None else distances_mm[where])
        for number, where in ndimage.value_indices(lesions, ignore_value=0).items()
    ]
    return Comparison(
        dice=2 * (inside & tumour).sum() * voxel_cc / both_cc if both_cc else None,
        contour_cc=contour_cc,
        hits=sum(match.hit for match in matches),
        misses=sum(not match.hit for match in matches),
        false_contours=contour.parts.max() - np.count_nonzero(np.unique(parts[tumour])),
        lesions=matches,
    )


def _match(number: int, distances_mm: NDArray[np.float64] | None) -> LesionMatch:
    covered = 0.0 if distances_mm is None else 100 * float(np.mean(distances_mm == 0))
    margin_mm = None if distances_mm is None else np.quantile(distances_mm, 0.95, method="inverted_cdf")
    return LesionMatch(
        number=number, covered_percent=covered, hit=covered >= HIT_PERCENT, margin_95_mm=margin_mm
    )


def _beyond_cc(contour: Contour, to_voxels: NDArray[Any], shape: tuple[int, ...]) -> float:
    """Return how much of the contour lies past the ends or sides of the case's volume."""
    indices = np.rint(nibabel.affines.apply_affine(to_voxels, np.argwhere(contour.parts)))
    return np.count_nonzero(((indices < 0) | (indices >= shape)).any(axis=1)) * _voxel_cc(contour.affine_lps)


def _voxel_cc(affine: NDArray[np.float64]) -> float:
    return abs(float(np.linalg.det(affine))) / MM3_PER_CC
