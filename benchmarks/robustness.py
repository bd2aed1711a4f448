"""How a model's lesions hold up: against known outlines, under changes, and among artefacts.

    python -m benchmarks.robustness --outlined SLIDE OUTLINES
    python -m benchmarks.robustness --images IMAGE... [--stains IMAGE...]
    python -m benchmarks.robustness --benign IMAGE...

Changes and artefacts are simulated. `--stains` lend their colours to the images. Each image is read whole, so
keep them under about 50 mm². `--mpp` is for those that state no pixel size.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import shapely

from benchmarks.harness import report
from glandmap import load_model, map_slide, open_slide, read_annotations
from glandmap.errors import FileError
from glandmap.models import without_second_look
from tests.support.components import STAIN_CHANGES, restain
from tests.support.slides import GLASS, write_tiff

PALEST_STAIN = 215
SIDE_PX = 2000
# The share of red, green and blue that each ink lets through.
CASTS = {"pink": (1, 0.88, 0.95), "blue": (0.85, 0.93, 1), "halogen": (1, 0.92, 0.75)}
INKS = {"black": (0.15, 0.15, 0.17), "blue": (0.15, 0.4, 0.9), "green": (0.2, 0.75, 0.5)}


def measure_outlines(slide, outlines, model):
    result = map_slide(slide, model=model)
    marked = read_annotations(outlines).outlines_um(result.frame)
    truth = shapely.union_all([outline for label, outline in marked.items() if label.is_cancer])
    found = shapely.union_all([lesion.outline for lesion in result.lesions])
    report("tissue, mm²", result.tissue_mm2)
    foci = [focus for lesion in result.lesions for focus in lesion.outline.geoms]
    report("false foci", sum(not focus.intersects(truth) for focus in foci))
    report("suspicious foci", len(result.suspicious))
    report("tumour covered, %", 100 * (found & truth).area / truth.area, at_least=90)
    report(
        "benign covered, %", 100 * (found - truth).area / (result.tissue_mm2 * 1e6 - truth.area), at_most=1
    )


def read(image, mpp):
    """Return a whole image at 1 µm/px."""
    try:
        slide = open_slide(image)
    except FileError:
        slide = open_slide(image, mpp=mpp)
    with slide:
        return slide.read(slide.frame.bounds, 1).rgb


def mapped(rgb, mpp, model, quality=None):
    """With a `quality`, every level of the pyramid is a JPEG with halved colour resolution."""
    jpeg = {"compression": "jpeg", "compressionargs": {"level": quality}, "subsampling": (2, 2)}
    storage = {"factors": (1, 2, 4), **jpeg} if quality else {"factors": (1,)}
    with tempfile.TemporaryDirectory() as folder:
        path = write_tiff(Path(folder, "changed.tif"), np.ascontiguousarray(rgb), mpp, **storage)
        return map_slide(path, model=model)


def recoloured(rgb, example):
    """Give the stained pixels the mean and spread of the example's, in Lab (Reinhard et al., 2001)."""
    own, other = (cv2.cvtColor(np.float32(each) / 255, cv2.COLOR_RGB2Lab) for each in (rgb, example))
    stained, lent = rgb[..., 1] < PALEST_STAIN, other[example[..., 1] < PALEST_STAIN]
    own[stained] = (own[stained] - own[stained].mean(0)) / own[stained].std(0) * lent.std(0) + lent.mean(0)
    return cv2.convertScaleAbs(cv2.cvtColor(own, cv2.COLOR_Lab2RGB).clip(0, 1), alpha=255)


def changes(rgb, stains):
    """Yield the name, pixels and µm/px of each change to a picture at 1 µm/px."""
    yield "unchanged", rgb, 1
    yield "turned by 90°", np.rot90(rgb), 1
    yield "mirrored", rgb[:, ::-1], 1
    yield "enlarged to 0.25 µm/px", cv2.resize(rgb, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC), 0.25
    for name, passed in CASTS.items():
        yield f"{name} cast", np.uint8(rgb * passed), 1
    yield "blurred by 1.5 µm", cv2.GaussianBlur(rgb, (0, 0), 1.5), 1
    for name, change in STAIN_CHANGES.items():
        yield name, restain(rgb, *change), 1
    for stain in stains:
        yield f"colours of {stain.name}", recoloured(rgb, read(stain, 1)), 1


def measure_changes(pictures, stains, model):
    areas_mm2 = defaultdict(list)
    for rgb in pictures:
        for name, changed, mpp in changes(rgb, stains):
            areas_mm2[name].append(mapped(changed, mpp, model).cancer_mm2)
        for quality in (60, 80):
            areas_mm2[f"JPEG {quality}"].append(mapped(rgb, 1, model, quality).cancer_mm2)
    before = np.array(areas_mm2.pop("unchanged"))
    report("cancer, mm²", before.sum())
    for name, after in areas_mm2.items():
        percent = 100 * np.abs(after - before).sum() / before.sum()
        report(
            f"{name}: change of cancer area, %",
            percent,
            at_most=10 if name in STAIN_CHANGES or "colours" in name else 7,
        )


def artefacts(benign):
    """Yield the name and pixels of each artefact, over 2 × 2 mm of benign tissue at 1 µm/px."""
    rgb = np.pad(benign, [(0, SIDE_PX)] * 2 + [(0, 0)], "symmetric")[:SIDE_PX, :SIDE_PX]
    down, across = np.indices(rgb.shape[:2])[..., np.newaxis]
    past_line = down - SIDE_PX / 2 - 0.3 * (across - SIDE_PX / 2) + 40 * np.sin(across / 90)
    band = abs(past_line) < 200
    yield "none", rgb
    yield "edges", np.where(band, GLASS, rgb)
    yield "a fold", np.where(band, rgb * (rgb[::-1] / GLASS).clip(max=1), rgb)
    for sigma_um in (1.5, 2.5, 6):
        yield f"blur of {sigma_um} µm", np.where(band, cv2.GaussianBlur(rgb, (0, 0), sigma_um), rgb)
    for name, passed in INKS.items():
        yield f"{name} pen", np.where(band, rgb * passed, rgb)
        yield (
            f"{name} margin ink",
            np.where(past_line > 0, GLASS, np.where(past_line > -40, rgb * passed, rgb)),
        )


def measure_artefacts(pictures, model):
    areas_mm2 = defaultdict(list)
    for benign in pictures:
        for name, rgb in artefacts(benign):
            areas_mm2[name].append(mapped(np.uint8(rgb), 1, model).cancer_mm2)
    for name, areas in areas_mm2.items():
        what = f"{name}: {sum(areas):.2f} mm² of lesions; images of {len(areas)} with one"
        report(what, np.count_nonzero(areas), at_most=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="default")
    parser.add_argument("--outlined", type=Path, nargs=2, metavar=("SLIDE", "OUTLINES"))
    for name in ("images", "stains", "benign"):
        parser.add_argument(f"--{name}", type=Path, nargs="+", default=[], metavar="IMAGE")
    parser.add_argument("--mpp", type=float)
    parser.add_argument("--fast", action="store_true")
    options = parser.parse_args()
    if options.fast:
        options.model = without_second_look(load_model(options.model))
    if options.outlined:
        measure_outlines(*options.outlined, options.model)
    if options.images:
        measure_changes((read(image, options.mpp) for image in options.images), options.stains, options.model)
    measure_artefacts((read(image, options.mpp) for image in options.benign), options.model)


if __name__ == "__main__":
    main()
