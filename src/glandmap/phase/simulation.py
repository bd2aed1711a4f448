"""Simulated phase images and frames, for the demo and for tests. They are drawings, not tissue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon

from glandmap.glands import WORKING_MPP, Image, Part

NOISE_RAD = 0.006
GLASS_PX = 70
GAP_PX = 40


@dataclass(frozen=True, eq=False)
class SimulatedCore:
    """On the working grid. `regions` holds the outline in µm of each pattern's band."""

    phase: Image
    parts: NDArray[np.uint8]
    regions: list[Polygon]


def simulate_frames(
    phase: Image, *, counts: float = 10_000, noise_seed: int | None = None
) -> NDArray[np.float64]:
    """Return the four frames in recorded order. The bright field has `counts` photons a pixel."""
    field = np.exp(1j * phase.astype(float))
    unscattered = field.mean()
    frames = np.array(
        [counts * np.abs(unscattered + (field - unscattered) * 1j**k) ** 2 for k in (1, 2, 3, 0)]
    )
    return frames if noise_seed is None else np.random.default_rng(noise_seed).poisson(frames).astype(float)


def simulate_core(patterns: Sequence[int], *, side_px: int = 1728, seed: int = 0) -> SimulatedCore:
    """Draw a square of tissue on glass, with an upright band of glands for each Gleason pattern, 3 or 4."""
    random = np.random.default_rng(seed)
    parts = np.zeros((side_px, side_px), np.uint8)
    outline = shapely.box(0, 0, side_px, side_px).buffer(-GLASS_PX - side_px / 6).buffer(side_px / 6)
    _fill(parts, outline, Part.STROMA)
    edges = np.linspace(0, side_px, len(patterns) + 1)
    regions = []
    for pattern, left, right in zip(patterns, edges, edges[1:], strict=False):
        band = outline & shapely.box(left + 6, 0, right - 6, side_px)
        regions.append(shapely.transform(band, lambda xy: xy * WORKING_MPP))
        for gland, lumina in _glands(band, pattern, random):
            _fill(parts, gland, Part.GLAND)
            for lumen in lumina:
                _fill(parts, lumen, Part.LUMEN)
    return SimulatedCore(_textured(parts, random), parts, regions)


def _glands(
    band: Polygon, pattern: int, random: np.random.Generator
) -> Iterator[tuple[Polygon, list[Polygon]]]:
    """Pattern 3 is separate glands with one lumen. Pattern 4 has fused masses and small solid glands."""
    if pattern == 3:
        radii = random.uniform(75, 135, 16)
    else:
        radii = np.append(random.uniform(180, 280, 2), random.uniform(60, 110, 9))
    free = band
    for radius in sorted(radii, reverse=True):
        room = free.buffer(-1.1 * radius - GAP_PX, quad_segs=4)
        if room.is_empty:
            continue
        centre = random.choice(shapely.get_coordinates(shapely.segmentize(room, 30)))
        gland = _blob(centre, radius, random)
        free -= gland
        if radius > 150:
            turns = random.random() + np.arange(count := random.integers(3, 6)) / count
            ring = 0.52 * radius * np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])
            yield gland, [_blob(centre + offset, random.uniform(42, 48), random) for offset in ring]
        else:
            is_open = random.random() < (0.85 if pattern == 3 else 0.3)
            yield gland, [_blob(centre, 0.48 * radius, random)] if is_open else []


def _blob(centre: NDArray[np.float64], radius: float, random: np.random.Generator) -> Polygon:
    angle = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    ripple = sum(
        random.uniform(0, 0.24 / k) * np.cos(k * angle + random.uniform(0, 2 * np.pi)) for k in (2, 3, 4, 5)
    )
    return Polygon(centre + radius * np.column_stack([np.cos(angle), np.sin(angle)]) * np.c_[1 + ripple])


def _fill(parts: NDArray[np.uint8], polygon: Polygon, part: Part) -> None:
    cv2.fillPoly(parts, [shapely.get_coordinates(polygon).astype(np.int32)], (int(part),))


def _textured(parts: NDArray[np.uint8], random: np.random.Generator) -> Image:
    """Give stroma fibres that run around the glands, and epithelium a mesh of cell walls."""

    def noise(grain_px: int) -> Image:
        coarse = random.standard_normal([side // grain_px + 2 for side in parts.shape], np.float32)
        return np.asarray(cv2.resize(coarse, parts.shape[::-1], interpolation=cv2.INTER_CUBIC))

    depth = cv2.distanceTransform((parts == Part.STROMA).view(np.uint8), cv2.DIST_L2, 5)
    fibres = 0.5 + 0.16 * np.sin(0.45 * depth + 1.2 * noise(40) + 5 * noise(200)) + 0.06 * noise(5)
    cells = 0.3 + 0.25 * np.exp(-12 * noise(22) ** 2) + 0.05 * noise(3)
    phase = np.where(parts == Part.STROMA, fibres, cells * (parts == Part.GLAND)) * (1 + 0.1 * noise(150))
    return cv2.GaussianBlur(phase, (0, 0), 1) + NOISE_RAD * random.standard_normal(parts.shape, np.float32)
