"""Lesions on the outlined fields and the other organs that the recipe's halves left out.

    python -m benchmarks.left_out DATA WORK

Both folders are the recipe's. Its screen has seen these images, so each half's second look judges alone.
"""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import shapely

from benchmarks.harness import report
from benchmarks.robustness import read
from glandmap import load_model, map_slide, open_slide
from glandmap.models.dense import OTHER_ORGAN_SHARE
from glandmap.models.fields import covering
from glandmap.models.head import Head
from glandmap.models.probability_map import CELL_UM
from glandmap.models.second_look import SecondLook
from glandmap.models.settings import SECOND_LOOK
from glandmap.slides import find_tissue
from recipes.material import HALVES, Material
from tests.support.slides import write_tiff

TILES_A_SIDE, TILE_PX = 4, 380


def second_look_alone(path):
    model = load_model(path)
    settings = model.manifest.settings
    settings = settings | {SECOND_LOOK: settings[SECOND_LOOK] | {"say": 1}}
    return replace(model, manifest=model.manifest.model_copy(update={"settings": settings}))


def field_areas_mm2(row, model):
    """Return the tissue, the outlined cancer, the part of it in lesions, and the lesions."""
    result = map_slide(row.path, mpp=row.mpp, model=model)
    truth = shapely.union_all(
        [area for label, area in row.outlines_um(result.frame).items() if label.is_cancer]
    )
    found = shapely.union_all([lesion.outline for lesion in result.lesions])
    return result.tissue_mm2, truth.area / 1e6, (truth & found).area / 1e6, result.cancer_mm2


def organ_figures(rows, model):
    """Return the tissue and the lesions of a mosaic of one case, and the share called another organ."""
    chosen = np.linspace(0, len(rows) - 1, TILES_A_SIDE**2, dtype=int).reshape(TILES_A_SIDE, -1)
    tiles = [
        [read(rows[index].path, rows[index].mpp)[:TILE_PX, :TILE_PX] for index in line] for line in chosen
    ]
    look, head = SecondLook(model), Head.of(model, SECOND_LOOK)
    with tempfile.TemporaryDirectory() as folder:
        path = write_tiff(Path(folder, "case.tif"), np.vstack([np.hstack(line) for line in tiles]), 1)
        result = map_slide(path, model=model)
        with open_slide(path) as slide:
            tissue = find_tissue(slide)
            seen = (look.features(slide, tissue, field) for field in covering(tissue.fraction(CELL_UM)))
            logits = [head.organ_logits(features) for features in seen if features is not None]
    return result.tissue_mm2, result.cancer_mm2, np.mean(np.greater(logits, 0))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    material, fields, organs = Material.read(arguments.data), [], []
    for half in HALVES:
        model, cases = (
            second_look_alone(arguments.work / f"default-without-{half}.glandmap"),
            defaultdict(list),
        )
        for row in compress(material.rows, material.half(half) & material.labelled):
            if row.groups["source"] == "rings":
                fields.append(field_areas_mm2(row, model))
            elif row.groups["source"] == "other":
                cases[row.patient].append(row)
        organs += [organ_figures(rows, model) for rows in cases.values()]

    tissue, truth, covered, found = np.transpose(fields)
    a_fifth, benign = truth >= tissue / 5, truth == 0
    report(f"fields with a lesion, of {a_fifth.sum()} that are a fifth cancer", (found[a_fifth] > 0).sum())
    report("outlined cancer in lesions, %", 100 * covered.sum() / truth.sum(), at_least=90)
    report(
        f"{benign.sum()} benign fields in lesions, %",
        100 * found[benign].sum() / tissue[benign].sum(),
        at_most=10,
    )
    tissue, found, other_share = np.transpose(organs)
    report("other organs in lesions, %", 100 * found.sum() / tissue.sum(), at_most=1)
    report("the same in the median case, %", 100 * np.median(found / tissue))
    report("the same in the worst case, %", 100 * np.max(found / tissue))
    report(f"cases taken for another organ, of {len(organs)}", (other_share > OTHER_ORGAN_SHARE).sum())


if __name__ == "__main__":
    main()
