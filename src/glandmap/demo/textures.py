"""Drawings of stroma, benign glands and Gleason patterns 3 and 4. No model is ever trained on them."""

import numpy as np
from numpy.typing import NDArray

from glandmap.demo.canvas import SIDE_UM, Canvas

GLASS = (244, 243, 245)
_STROMA = (226, 146, 190)
_COLLAGEN = (236, 180, 210)
_MUSCLE = (212, 112, 170)
_NUCLEUS = (84, 48, 130)
_BENIGN_CYTOPLASM = (228, 194, 222)
_CANCER_CYTOPLASM = (194, 148, 202)
_CANCER_NUCLEUS = (104, 66, 150)

_AROUND = np.linspace(0, 2 * np.pi, 240, endpoint=False)
Points = NDArray[np.complex128]


def stroma() -> NDArray[np.uint8]:
    return _stroma(seed=0).scanned()


def benign_glands() -> NDArray[np.uint8]:
    """Large, folded glands, with tall pale cells over a row of basal cells."""
    canvas = _stroma(seed=1)
    for centre, radius in canvas.packed(90, 260, tries=400):
        edge = 0.8 * radius * canvas.wobble(_AROUND, range(2, 7), 0.2)
        folds = canvas.wobble(_AROUND, range(round(radius / 22), round(radius / 11)), 1) - 1
        rays = np.exp(1j * _AROUND)
        canvas.fill(centre + edge * rays, _BENIGN_CYTOPLASM, 0.1)
        canvas.fill(centre + (edge - 30 - 16 * folds.clip(-0.5)).clip(5) * rays, GLASS)
        basal, luminal = (centre + (edge - depth_um) * rays for depth_um in (0, 8 + 6 * folds.clip(0)))
        for ring, spacing_um, half_axes_um, turn in (
            (basal, 7, (3.2, 1.5), 0),
            (luminal, 4.5, (2.8, 2), np.pi / 2),
        ):
            places, angles = _along(canvas, ring, spacing_um, 1.3)
            canvas.ellipses(places, half_axes_um, _NUCLEUS, angles + turn)
    return canvas.scanned()


def pattern_3() -> NDArray[np.uint8]:
    """Small, crowded, separate glands, each with one row of large nuclei."""
    canvas = _stroma(seed=2)
    glands = canvas.packed(20, 52, tries=9000)
    around = _AROUND[::8]
    centres = np.array([[centre] for centre, _ in glands])
    edges = np.array([radius * canvas.wobble(around, range(2, 6), 0.13) for _, radius in glands])
    rays = np.exp(1j * around)
    canvas.fill(centres + edges * rays, _CANCER_CYTOPLASM, 0.12)
    canvas.fill(centres + (edges - 25).clip(2) * rays, GLASS)
    nuclei = [_along(canvas, ring, 9, 3.5)[0] for ring in centres + (edges - 5) * rays]
    canvas.ellipses(np.concatenate(nuclei), (3.4, 2.9), _CANCER_NUCLEUS)
    return canvas.scanned()


def pattern_4() -> NDArray[np.uint8]:
    """Ragged, fused cords and nests of cells, with few and poorly formed lumina."""
    canvas = _stroma(seed=3)
    nests = canvas.anywhere(520)
    canvas.ellipses(nests, (42, 17), _CANCER_CYTOPLASM)
    canvas.ellipses(nests[::2], (7, 4), GLASS)
    around = nests[:, np.newaxis] + canvas.random.normal(0, 15, (len(nests), 26)).view(complex)
    canvas.ellipses(around, (3.1, 2.6), _CANCER_NUCLEUS)
    return canvas.scanned()


def _stroma(seed: int) -> Canvas:
    """Bundles of muscle and collagen that follow one swirling grain."""
    canvas = Canvas(_STROMA, seed)
    for per_mm2, half_axes_um, colour in (
        (1350, (24, 3.2), _MUSCLE),
        (1500, (16, 1.3), _COLLAGEN),
        (1000, (5, 1.4), _NUCLEUS),
    ):
        places = canvas.anywhere(per_mm2)
        x, y = 2 * np.pi * places.real / SIDE_UM, 2 * np.pi * places.imag / SIDE_UM
        grain = np.sin(2 * x + y) + 0.7 * np.cos(3 * y - x) + canvas.random.normal(0, 0.45, len(places))
        canvas.ellipses(places, half_axes_um, colour, grain)
    return canvas


def _along(
    canvas: Canvas, ring: Points, spacing_um: float, jitter_um: float
) -> tuple[Points, NDArray[np.float64]]:
    """Return jittered places along a closed line, and its direction at each."""
    closed = np.append(ring, ring[0])
    distance = np.append(0, np.abs(np.diff(closed)).cumsum())
    stops = np.arange(0, distance[-1], spacing_um)
    places = np.interp(stops, distance, closed)
    jitter = canvas.random.normal(0, jitter_um, 2 * len(stops)).view(complex)
    return places + jitter, np.angle(np.interp(stops + 1, distance, closed) - places)
