"""Results whose maps are painted, so that the right answer is known and no model has to run."""

import numpy as np
import shapely

from glandmap.annotations import rasterise
from glandmap.geometry import PixelFrame
from glandmap.labels import Cover
from glandmap.models import Manifest, ProbabilityMap
from glandmap.models.probability_map import CELL_UM
from glandmap.pathology import Rules
from glandmap.results import SlideResult, Source
from glandmap.results.result import NotAssessed

MANIFEST = Manifest(
    name="painted", kind="dense", classes=("benign", "G3", "G4", "G5"), mpp=2, window_um=32, preprocessing=""
)


def disc(x_mm, y_mm, radius_mm):
    return shapely.Point(1000 * x_mm, 1000 * y_mm).buffer(1000 * radius_mm, quad_segs=64)


def painted_map(frame, tumours, tissue=None):
    """`tumours` pairs a pattern (3, 4 or 5) with a geometry in µm. Later ones cover earlier ones."""
    shape = frame.grid_shape(CELL_UM)
    whole = shapely.box(0, 0, frame.bounds.width, frame.bounds.height)
    share = rasterise(whole if tissue is None else tissue, shape, CELL_UM).round(5)
    patterns = np.zeros((3, *shape), np.float32)
    for pattern, geometry in tumours:
        covered = rasterise(geometry, shape, CELL_UM)
        patterns *= 1 - covered
        patterns[pattern - 3] += covered
    patterns[:, share == 0] = np.nan
    return ProbabilityMap(patterns.sum(0), patterns, share, np.uint8(share > 0.5) * Cover.TISSUE.value)


def painted_result(tumours=(), *, tissue=None, size_mm=(12, 9), mpp=0.5, slide=None, **rules):
    """`slide` is the path of a real file of that size, for tests that read its pixels."""
    frame = PixelFrame(round(size_mm[0] * 1000 / mpp), round(size_mm[1] * 1000 / mpp), mpp, mpp)
    probabilities = painted_map(frame, tumours, tissue)
    source = Source.of(slide) if slide else Source(path="absent.svs", size_bytes=0, modified_ns=0)
    result = SlideResult(
        name=source.path.name,
        status="ok",
        message="",
        mpp=mpp,
        tissue_mm2=probabilities.tissue_mm2,
        mean_cancer_probability=probabilities.mean(probabilities.cancer),
        mean_pattern_probability=dict(
            zip("345", map(probabilities.mean, probabilities.patterns), strict=True)
        ),
        not_assessed=NotAssessed(unreadable_mm2=0, blurred_mm2=0, ink_mm2=0),
        unfamiliar_mm2=0,
        source=source,
        frame=frame,
        rules=Rules(**rules),
        model=MANIFEST,
        model_digest="painted",
        probabilities=probabilities,
        overview=np.where(probabilities.tissue[..., None] > 0.5, (225, 160, 200), 244).astype(np.uint8),
        overview_mpp=CELL_UM,
    )
    return result.with_rules(result.rules)
