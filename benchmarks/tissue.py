"""How well tissue, ink and blur are told apart. Pens, blur and changes of stain are simulated.

python -m benchmarks.tissue --patches COHORT.csv...
python -m benchmarks.tissue --sections IMAGE... [--mpp 16]
"""

import argparse
import csv
import tempfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import report
from glandmap.errors import FileError
from glandmap.labels import Cover
from glandmap.slides import FocusCheck, find_tissue, open_slide
from tests.support.components import STAIN_CHANGES, restain
from tests.support.pens import OPAQUE, TRANSLUCENT, disc, penned, stroke
from tests.support.slides import write_tiff

BLURS_UM = (0, 1.5, 2, 2.5)


def examine(rgb, mpp):
    """Return a picture's tissue, and whether each of its cells of tissue is called blurred."""
    with (
        tempfile.TemporaryDirectory() as folder,
        open_slide(write_tiff(Path(folder, "a.tif"), rgb, mpp, factors=(1,))) as slide,
    ):
        tissue = find_tissue(slide, workers=1)
        cells = tissue.fraction(32) > 0
        return tissue, FocusCheck(slide, tissue, 32).blurred_cells(cells, workers=1)[cells]


def measure_patches(cohorts):
    counts, blurred = Counter(), {blur_um: [] for blur_um in BLURS_UM}
    rows = [(path.parent, row) for path in cohorts for row in csv.DictReader(path.read_text().splitlines())]
    for number, (folder, row) in enumerate(rows):
        with open_slide(folder / row["path"], mpp=float(row["mpp"])) as slide:
            rgb = slide.read(slide.frame.bounds, 2).rgb
        try:
            tissue, cells = examine(rgb, 2)
        except FileError:
            counts["refused"] += 1
            continue
        counts.update(
            {"with ink": int(tissue.area_mm2(Cover.INK) > 0), "with saffron": int(tissue.has_saffron)}
        )
        blurred[0].append(cells)
        if number % 10 == 0:
            for blur_um in BLURS_UM[1:]:
                blurred[blur_um].append(examine(cv2.GaussianBlur(rgb, (0, 0), blur_um / 2), 2)[1])
    report("patches", len(rows))
    for name, count in counts.items():
        report(f"patches {name}", count)
    for blur_um, cells in blurred.items():
        report(f"cells called blurred under a blur of {blur_um} µm, %", 100 * np.concatenate(cells).mean())


def measure_section(image, given_mpp):
    with open_slide(image, mpp=given_mpp) as slide:
        clean = find_tissue(slide)
    rgb, mpp, is_tissue = clean.overview, clean.mpp, clean.cover == Cover.TISSUE
    restained = [examine(restain(rgb, *change), mpp)[0] for change in STAIN_CHANGES.values()]
    report(f"{image.name}: under ink, %", 100 * clean.hidden_mm2 / clean.area_mm2())
    report(
        "  the most in other stains, %", max(100 * each.hidden_mm2 / each.area_mm2() for each in restained)
    )
    y, x = np.argwhere(is_tissue).mean(axis=0).astype(int).tolist()
    radius_um = min(1500, 400 * np.sqrt(clean.area_mm2()))
    marks = (
        stroke(rgb.shape, (0, y - x // 4), (4 * x, y + 3 * x // 4), round(400 / mpp)),
        disc(rgb.shape, (x, y), round(radius_um / mpp)),
    )
    pens = [(colour, False) for colour in TRANSLUCENT.values()] + [
        (colour, True) for colour in OPAQUE.values()
    ]
    ratios = []
    for mark in marks:
        for colour, opaque in pens:
            tissue = examine(penned(rgb, mark, colour, opaque=opaque), mpp)[0]
            if np.mean(tissue.cover[mark & is_tissue] == Cover.INK) > 0.9:
                ratios.append(np.count_nonzero(tissue.hidden) / np.count_nonzero(mark & is_tissue))
    report(f"  marks found, of {len(marks) * len(pens)}", len(ratios))
    report("  area counted against area covered, least", min(ratios))
    report("  and most", max(ratios))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--patches", type=Path, nargs="+")
    parser.add_argument("--sections", type=Path, nargs="+", default=[])
    parser.add_argument("--mpp", type=float)
    args = parser.parse_args()
    if args.patches:
        measure_patches(args.patches)
    for image in args.sections:
        measure_section(image, args.mpp)


if __name__ == "__main__":
    main()
