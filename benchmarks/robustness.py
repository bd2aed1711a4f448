"""How a model's lesions hold up: against known outlines, and when the same tissue is changed.

    python -m benchmarks.robustness [--model NAME] [--outlined SLIDE OUTLINES] [--images IMAGE... --mpp X]

The changes of stain are simulated. Each image is read whole, so keep them under about 50 mm².
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
import shapely

from benchmarks.harness import report
from glandmap import map_slide, open_slide, read_annotations
from tests.support.components import STAIN_CHANGES, restain
from tests.support.slides import write_tiff


def measure_outlines(slide, outlines, model):
    result = map_slide(slide, model=model)
    marked = read_annotations(outlines).outlines_um(result.frame)
    truth = shapely.union_all([outline for label, outline in marked.items() if label.is_cancer])
    found = shapely.union_all([lesion.outline for lesion in result.lesions])
    report("tissue, mm²", result.tissue_mm2)
    report("tumour covered, %", 100 * (found & truth).area / truth.area, at_least=85)
    report(
        "benign covered, %", 100 * (found - truth).area / (result.tissue_mm2 * 1e6 - truth.area), at_most=2
    )


def changes(rgb):
    """Yield the name, pixels and µm/px of each change to a picture at 1 µm/px."""
    yield "unchanged", rgb, 1
    yield "turned by 90°", np.rot90(rgb), 1
    yield "mirrored", rgb[:, ::-1], 1
    yield "enlarged to 0.25 µm/px", cv2.resize(rgb, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC), 0.25
    for name, change in STAIN_CHANGES.items():
        yield name, restain(rgb, *change), 1


def measure_changes(images, mpp, model):
    areas_mm2 = {}
    with tempfile.TemporaryDirectory() as folder:
        for image in images:
            with open_slide(image, mpp=mpp) as slide:
                rgb = slide.read(slide.frame.bounds, 1).rgb
            for name, changed, changed_mpp in changes(rgb):
                path = Path(folder, "changed.tif")
                write_tiff(path, np.ascontiguousarray(changed), changed_mpp, factors=(1,))
                areas_mm2.setdefault(name, []).append(map_slide(path, model=model).cancer_mm2)
    before = np.array(areas_mm2.pop("unchanged"))
    for name, after in areas_mm2.items():
        report(
            f"{name}: change of cancer area, %", 100 * np.abs(after - before).sum() / before.sum(), at_most=10
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="default")
    parser.add_argument("--outlined", type=Path, nargs=2, metavar=("SLIDE", "OUTLINES"))
    parser.add_argument("--images", type=Path, nargs="+")
    parser.add_argument("--mpp", type=float)
    arguments = parser.parse_args()
    if arguments.outlined:
        measure_outlines(*arguments.outlined, arguments.model)
    if arguments.images:
        measure_changes(arguments.images, arguments.mpp, arguments.model)


if __name__ == "__main__":
    main()
