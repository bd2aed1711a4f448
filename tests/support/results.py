"""Results whose maps are painted, so that the right answer is known and no model has to run."""

from dataclasses import dataclass

import cv2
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
    """`tumours` holds a pattern, a geometry in µm and perhaps a probability. Later ones lie on top."""
    shape = frame.grid_shape(CELL_UM)
    whole = shapely.box(0, 0, frame.bounds.width, frame.bounds.height)
    share = rasterise(whole if tissue is None else tissue, shape, CELL_UM).round(5)
    patterns = np.zeros((3, *shape), np.float32)
    for pattern, geometry, *probability in tumours:
        covered = rasterise(geometry, shape, CELL_UM)
        patterns *= 1 - covered
        patterns[pattern - 3] += covered * (probability or [1])[0]
    patterns[:, share == 0] = np.nan
    return ProbabilityMap(patterns.sum(0), patterns, share, np.uint8(share > 0.5) * Cover.TISSUE.value)


def painted_result(tumours=(), *, tissue=None, size_mm=(12, 9), mpp=0.5, slide=None, overview=None, **rules):
    """`slide` is the path of a real file of that size, for tests that read its pixels."""
    frame = PixelFrame(round(size_mm[0] * 1000 / mpp), round(size_mm[1] * 1000 / mpp), mpp, mpp)
    probabilities = painted_map(frame, tumours, tissue)
    source = Source.of(slide) if slide else Source(path="absent.svs", size_bytes=0, modified_ns=0)
    means = dict(zip("345", map(probabilities.mean, probabilities.patterns), strict=True))
    if overview is None:
        overview = np.where(probabilities.tissue[..., None] > 0.5, (225, 160, 200), 244).astype(np.uint8)
    result = SlideResult(
        name=source.path.name,
        status="ok",
        message="",
        mpp=mpp,
        tissue_mm2=probabilities.tissue_mm2,
        mean_cancer_probability=probabilities.mean(probabilities.cancer),
        mean_pattern_probability=means if probabilities.tissue_mm2 else None,
        not_assessed=NotAssessed(unreadable_mm2=0, blurred_mm2=0, ink_mm2=0),
        unfamiliar_mm2=0,
        source=source,
        frame=frame,
        rules=Rules(**rules),
        model=MANIFEST,
        model_digest="painted",
        probabilities=probabilities,
        overview=overview,
        overview_mpp=CELL_UM,
    )
    return result.with_rules(result.rules)


@dataclass(frozen=True)
class Cut:
    """Synthetic tissue, drawn about (0, 0) in µm and laid on a slide. Cuts of one `anatomy` are levels."""

    shape: shapely.Geometry
    at_mm: tuple[float, float]
    anatomy: int = 0
    tumours: tuple = ()
    turn_deg: float = 0
    face_down: bool = False

    @property
    def matrix(self):
        cos, sin = np.cos(np.radians(self.turn_deg)), np.sin(np.radians(self.turn_deg))
        turn = np.array([[cos, -sin], [sin, cos]]) * (1, -1 if self.face_down else 1)
        return np.column_stack([turn, np.multiply(self.at_mm, 1000)])

    def laid(self, geometry):
        return shapely.transform(geometry, lambda xy: xy @ self.matrix[:, :2].T + self.matrix[:, 2])


def cut_result(cuts, *, size_mm=(12, 9), **rules):
    """Return the result of a slide that holds these cuts. A third of each one's texture is its own."""
    shape = PixelFrame(*(round(2000 * side) for side in size_mm), 0.5, 0.5).grid_shape(CELL_UM)
    darkness = np.zeros(shape, np.float32)
    for index, cut in enumerate(cuts):
        shared, own = (
            cv2.GaussianBlur(np.random.default_rng(seed).standard_normal((500, 500), np.float32), (0, 0), 1.5)
            for seed in (cut.anatomy, 1000 + index)
        )
        turn = cut.matrix[:, :2]
        placing = np.column_stack([turn, cut.matrix[:, 2] / CELL_UM - turn @ (250, 250)])
        texture = cv2.warpAffine(shared + 0.7 * own, placing, shape[::-1])
        darkness += (70 + 60 * texture) * rasterise(cut.laid(cut.shape), shape, CELL_UM)
    return painted_result(
        [
            (pattern, cut.laid(area & cut.shape), *rest)
            for cut in cuts
            for pattern, area, *rest in cut.tumours
        ],
        tissue=shapely.union_all([cut.laid(cut.shape) for cut in cuts]),
        size_mm=size_mm,
        overview=(244 - darkness[..., None] * (0.4, 1, 0.6)).clip(0, 255).astype(np.uint8),
        **rules,
    )
