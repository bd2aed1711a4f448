"""Voxels as NIfTI and as a 3D Slicer segmentation."""

from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import nrrd
import numpy as np
from numpy.typing import NDArray

from glandmap.results.case.voxels import Voxels
from glandmap.results.exports import score_label
from glandmap.results.folder import Writer
from glandmap.results.palette import Colour, label_colour

# NIfTI counts towards the right and the front. The matrix is its own inverse.
RAS_FROM_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_GLAND_COLOUR: Colour = (224, 176, 200)


def volume_writers(voxels: Voxels) -> dict[str, Writer]:
    volumes: dict[str, NDArray[Any]] = {
        "labels": voxels.labels,
        "lesions": voxels.lesions,
        "probability": voxels.probability,
        "histology": voxels.histology,
    }
    return {f"{name}.nii.gz": partial(_write_nifti, voxels, volume) for name, volume in volumes.items()} | {
        "lesions.seg.nrrd": partial(_write_segmentation, voxels)
    }


def _write_nifti(voxels: Voxels, volume: NDArray[Any], path: Path) -> None:
    image = nibabel.Nifti1Image(volume, RAS_FROM_LPS @ voxels.affine_lps)
    image.set_qform(image.affine, code="aligned")
    image.header.set_xyzt_units("mm")
    stated = voxels.case.result.settings.orientation.is_stated
    image.header["descrip"] = "glandmap" if stated else "glandmap: orientation not stated, sides are unknown"
    nibabel.save(image, path)


def _write_segmentation(voxels: Voxels, path: Path) -> None:
    """Segments of one layer cannot overlap, so the gland's is what is left of it beside the lesions."""
    lesions = voxels.case.result.lesions
    gland = len(lesions) + 1
    segments = [
        (
            lesion.number,
            f"Lesion {lesion.number}" + (f" (Gleason {lesion.score})" if lesion.score else ""),
            label_colour(score_label(lesion)),
        )
        for lesion in lesions
        if lesion.centre_mm
    ]
    volume = np.where((voxels.lesions == 0) & (voxels.labels > 0), gland, voxels.lesions)
    header: dict[str, Any] = {
        "space": "left-posterior-superior",
        "space directions": voxels.affine_lps[:3, :3].T,
        "space origin": voxels.affine_lps[:3, 3],
        "kinds": ["domain"] * 3,
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_MasterRepresentation": "Binary labelmap",
    }
    for index, (value, name, colour) in enumerate([*segments, (gland, "Rest of the gland", _GLAND_COLOUR)]):
        fields = {
            "ID": f"Segment_{value}",
            "Name": name,
            "LabelValue": value,
            "Layer": 0,
            "Color": " ".join(f"{channel / 255:.3f}" for channel in colour),
            "Extent": " ".join(f"0 {size - 1}" for size in volume.shape),
        }
        header |= {f"Segment{index}_{field}": str(content) for field, content in fields.items()}
    nrrd.write(str(path), volume, header, compression_level=1)
