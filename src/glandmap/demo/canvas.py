"""A square of synthetic tissue whose edges wrap around, so that it tiles without seams. One pixel is 1 µm."""

from itertools import product

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

SIDE_UM = 2048
_FRACTION_BITS = 3

Floats = NDArray[np.float64]
Colour = tuple[int, int, int]


class Canvas:
    """Points are complex numbers, x + iy, which makes turning and scaling a multiplication."""

    def __init__(self, colour: Colour, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.rgb = np.full((SIDE_UM, SIDE_UM, 3), colour, np.uint8)

    def anywhere(self, per_mm2: float) -> NDArray[np.complex128]:
        x, y = self.random.uniform(0, SIDE_UM, (2, round(per_mm2 * (SIDE_UM / 1000) ** 2)))
        return x + 1j * y

    def packed(self, smallest_um: float, largest_um: float, tries: int) -> list[tuple[complex, float]]:
        """Return centres and radii of discs that do not overlap, by throwing darts from large to small."""
        centres, radii = np.empty(0, complex), np.empty(0)
        for radius in np.geomspace(largest_um, smallest_um, tries):
            centre = complex(*self.random.uniform(0, SIDE_UM, 2))
            apart = np.abs((centres - centre).view(float))
            if (np.abs(np.minimum(apart, SIDE_UM - apart).view(complex)) > radii + radius).all():
                centres, radii = np.append(centres, centre), np.append(radii, radius)
        return list(zip(centres.tolist(), radii.tolist(), strict=True))

    def wobble(self, angles: Floats, waves: range, depth: float) -> Floats:
        """Return a radius near 1 that rises and falls a number of times in `waves` around a circle."""
        phases = self.random.uniform(0, 2 * np.pi, (len(waves), 1))
        return 1 + depth * np.sin(np.outer(waves, angles) + phases).sum(0) / np.sqrt(len(waves))

    def fill(self, shapes: ArrayLike, colour: Colour, variation: float = 0.0) -> None:
        """Paint polygons, one a row, each a little lighter or darker than `colour`."""
        shapes = np.atleast_2d(shapes)
        depth = np.exp(self.random.normal(0, variation, (len(shapes), 1)))
        colours = 255 * (np.array(colour) / 255) ** depth
        for across, down in product((-SIDE_UM, 0, SIDE_UM), repeat=2):
            corners = np.stack([shapes.real + across, shapes.imag + down], axis=-1)
            in_view = ((corners.max(1) > 0) & (corners.min(1) < SIDE_UM)).all(1)
            fixed_point = (corners[in_view] * 2**_FRACTION_BITS).astype(np.int32)
            for polygon, shade in zip(fixed_point, colours[in_view].tolist(), strict=True):
                cv2.fillPoly(self.rgb, [polygon], shade, shift=_FRACTION_BITS)

    def ellipses(
        self,
        centres: ArrayLike,
        half_axes_um: tuple[float, float],
        colour: Colour,
        angles: ArrayLike | None = None,
    ) -> None:
        """Paint nuclei or fibres of varying size and shade, at random angles unless they are given."""
        centres = np.reshape(centres, (-1, 1))
        angles = (
            self.random.uniform(0, np.pi, centres.shape) if angles is None else np.reshape(angles, (-1, 1))
        )
        around = np.linspace(0, 2 * np.pi, 8, endpoint=False)
        ellipse = half_axes_um[0] * np.cos(around) + 1j * half_axes_um[1] * np.sin(around)
        sizes = self.random.uniform(0.75, 1.25, centres.shape)
        self.fill(centres + sizes * ellipse * np.exp(1j * angles), colour, 0.22)

    def scanned(self) -> NDArray[np.uint8]:
        """Return the picture at 2 µm/px, with the grain of cytoplasm."""
        half = cv2.resize(self.rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        grain = np.exp(self.random.normal(0, 0.11, (*half.shape[:2], 1))).astype(np.float32)
        return (255 - (255 - half) * grain).clip(0, 255).astype(np.uint8)
