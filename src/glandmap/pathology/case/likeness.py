"""How alike two sections look, at every turn, flip and small shift of one over the other."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.annotations import rasterise
from glandmap.annotations.polygons import union
from glandmap.pathology.case.section import Section

_TURNS_DEG = range(0, 360, 4)
_SIDE_PX = 64
_CENTRE_PX = (_SIDE_PX - 1) / 2
# Every gland is scaled to the area of this disc, because neighbouring sections differ in size.
_RADIUS_PX = 22
_SHIFTS_PX = np.linspace(-4, 4, 21)
_SHIFT_COST = 0.003 * (_SHIFTS_PX[:, None] ** 2 + _SHIFTS_PX**2)
# What the best shift adds to the correlation of unrelated textures.
_CHANCE_GAIN = 0.04
_SYMMETRY_WEIGHT = 0.5
_COINCIDENCE_WEIGHT = 0.15
_USUAL_OUTLINE_DIFFERENCE = 0.12
_DIFFERENCE_OF_EQUAL_OUTLINES = 0.01
# For the outline, paleness, fine hue and coarse hue: a weight, and a norm below which it counts for less.
_WEIGHTS = np.array([1, 1, 1, 0.5])
_FAINT_NORMS = np.array([2.0, 0.8, 0.2, 0.3])
_FAINT_NORM_OF_ALL = 0.5

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True, eq=False)
class Sketch:
    """A small picture, centred on the gland, of its outline and the anatomy within: (row, column, layer).

    `cancer` is each pixel's share of it, and is no layer.
    """

    layers: Floats
    cancer: Floats
    um_per_px: float

    def posed(self, matrix: Floats) -> "Sketch":
        return Sketch(transformed(self.layers, matrix), transformed(self.cancer, matrix), self.um_per_px)


def pose_matrix(flip: bool, rotation_deg: float) -> Floats:
    """Return the 2 × 2 matrix that mirrors x if `flip`, and then turns clockwise."""
    cos, sin = np.cos(np.radians(rotation_deg)), np.sin(np.radians(rotation_deg))
    return np.array([[cos, -sin], [sin, cos]]) * (-1 if flip else 1, 1)


def transformed(picture: Floats, matrix: Floats) -> Floats:
    """Apply a 2 × 2 matrix about the centre of one of a sketch's pictures."""
    about_centre = np.column_stack([matrix, _CENTRE_PX * (1 - matrix.sum(axis=1))])
    return np.asarray(cv2.warpAffine(picture, about_centre, (_SIDE_PX, _SIDE_PX)))


def sketch(section: Section) -> Sketch:
    """The layers leave cancer out: lesions that pulled sections together would join by their own doing."""
    um_per_px = math.sqrt(section.gland.area / math.pi) / _RADIUS_PX
    # About four working pixels to each of the sketch's.
    factor = min(1.0, 4 * section.overview_mpp / um_per_px)
    rgb = cv2.resize(section.overview, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    mpp, shape = section.overview_mpp / factor, (rgb.shape[0], rgb.shape[1])
    scale = um_per_px / mpp
    corner = np.array(section.gland.centroid.coords[0]) / mpp - 0.5 - scale * _CENTRE_PX
    to_source = np.column_stack([scale * np.eye(2), corner])

    def reduced(values: Floats) -> Floats:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(_blur(values, scale / 2), to_source, (_SIDE_PX,) * 2, flags=flags))

    gland = rasterise(section.gland, shape, mpp)
    cancer = rasterise(union(lesion.outline for lesion in section.lesions), shape, mpp)
    benign = np.asarray(cv2.erode(gland * (1 - cancer), np.ones((5, 5), np.uint8)), np.float32)
    weight = reduced(benign)
    red, green, blue = (reduced(plane * benign / 255) for plane in cv2.split(rgb))

    def contrast(values: Floats, fine_px: float, coarse_px: float) -> Floats:
        fine, coarse = (_blur(values, px) / (_blur(weight, px) + 1e-6) for px in (fine_px, coarse_px))
        return (fine - coarse) * weight

    disc = np.clip(_RADIUS_PX + 0.5 - np.hypot(*(np.indices(weight.shape) - _CENTRE_PX)), 0, 1)
    outline = _blur(reduced(gland) - disc, 1.5)
    layers = np.dstack(
        [outline, contrast(green, 1, 4), contrast(red - blue, 1, 4), contrast(red - blue, 2, 30)]
    )
    layers *= np.sqrt(_WEIGHTS) / np.hypot(np.linalg.norm(layers, axis=(0, 1)), _FAINT_NORMS)
    layers /= np.hypot(np.linalg.norm(layers), _FAINT_NORM_OF_ALL)
    return Sketch(layers.astype(np.float32), reduced(cancer), um_per_px)


def neighbour_scores(sketches: list[Sketch]) -> list[Floats]:
    """Score each section, by flip and turn, over the one before it as scanned.

    The score is the correlation of the sketches, with two rewards. Mirror axes agree even between sections
    that are too far apart to share much detail, and outlines that all but coincide settle the matter.
    """
    scores, symmetries = [], []
    matrices = [[pose_matrix(flip, turn) for turn in _TURNS_DEG] for flip in (False, True)]
    for index, current in enumerate(sketches):
        poses = np.array([[transformed(current.layers, matrix) for matrix in row] for row in matrices])
        spectra = _spectra(poses)
        symmetries.append(_correlations(spectra[0, 0], spectra[1]).max(axis=(-2, -1)))
        if index:
            before = sketches[index - 1].layers
            scores.append(
                _correlations(_spectra(before), spectra).max(axis=(-2, -1))
                + _SYMMETRY_WEIGHT * _shared_symmetry(*symmetries[-2:])
                + _COINCIDENCE_WEIGHT * _coincidence(_with_true_peaks(_outline_correlation(before, poses)))
            )
    return scores


def best_shift_um(fixed: Sketch, moving: Sketch) -> Floats:
    """Return the x and y by which to move one centred sketch onto another.

    Weak evidence moves it less, and so do outlines that coincide already.
    """
    scores = _correlations(_spectra(fixed.layers), _spectra(moving.layers))
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    places = _refined_peak(scores[row], int(column)), _refined_peak(scores[:, column], int(row))
    gain = scores.max() - scores[len(scores) // 2, len(scores) // 2]
    trust = gain**2 / (gain**2 + _CHANCE_GAIN**2)
    trust *= np.exp(-_coincidence(_outline_correlation(fixed.layers, moving.layers)))
    shift_px = np.interp(places, np.arange(len(_SHIFTS_PX)), _SHIFTS_PX)
    return trust * shift_px * (fixed.um_per_px + moving.um_per_px) / 2


def _refined_peak(values: Floats, index: int) -> float:
    """Return the top of the parabola through a peak and its neighbours, which wrap around."""
    before, peak, after = values.take([index - 1, index, index + 1], mode="wrap")
    return index + float((after - before) / (2 * (2 * peak - before - after) + 1e-9))


def _shared_symmetry(fixed: Floats, moving: Floats) -> Floats:
    """Turning a section by an angle moves the peak of its likeness to its own mirror image by twice that."""
    steps = np.arange(len(_TURNS_DEG))
    turned = steps - 2 * steps[:, None]
    return np.stack([(fixed + moving.take(sign * turned, mode="wrap")).max(axis=1) for sign in (1, -1)])


def _outline_correlation(fixed: Floats, moving: Floats) -> Floats:
    outline, others = fixed[..., 0], moving[..., 0]
    norms = np.linalg.norm(outline) * np.linalg.norm(others, axis=(-2, -1))
    return (others * outline).sum(axis=(-2, -1)) / (norms + 1e-3)


def _with_true_peaks(curves: Floats) -> Floats:
    """Raise each peak to the top of its parabola, so that a pose gains nothing by falling on a step."""
    before, after = np.roll(curves, 1, axis=-1), np.roll(curves, -1, axis=-1)
    peaks = (curves > before) & (curves >= after)
    bends = np.where(peaks, 2 * curves - before - after, np.inf)
    return curves + (after - before) ** 2 / (8 * bends)


def _coincidence(correlation: Floats) -> Floats:
    """Return the log of how much less two outlines differ than those of real neighbours do, or else 0."""
    difference = np.maximum(1 - correlation, 0) + _DIFFERENCE_OF_EQUAL_OUTLINES
    return np.log(np.maximum(1, _USUAL_OUTLINE_DIFFERENCE / difference))


def _spectra(layers: Floats) -> NDArray[np.complex64]:
    return np.fft.rfft2(np.moveaxis(layers, -1, -3)).astype(np.complex64, copy=False)


def _correlations(fixed: NDArray[np.complex64], moving: NDArray[np.complex64]) -> Floats:
    """Return the correlation at each shift, less its cost. The inverse transform is taken at those alone."""
    down = np.exp(2j * np.pi * np.outer(_SHIFTS_PX, np.fft.fftfreq(_SIDE_PX)))
    across = np.exp(2j * np.pi * np.outer(np.fft.rfftfreq(_SIDE_PX), _SHIFTS_PX))
    across[1:-1] *= 2
    product = (fixed * moving.conj()).sum(axis=-3)
    return (
        down.astype(np.complex64) @ product @ across.astype(np.complex64)
    ).real / _SIDE_PX**2 - _SHIFT_COST


def _blur(values: Floats, sigma_px: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma_px))
