"""Sampling how a slide is stained, which is all that its thresholds depend on."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields

import numpy as np
from numpy.typing import NDArray

from glandmap.components.red_cells import count_saturations
from glandmap.components.settings import DEFAULT_SETTINGS, MapSettings, Rule
from glandmap.components.squares import read_square, without_cast
from glandmap.components.sweep import SWEEP, count_components, sweep_ranks
from glandmap.parallel import map_threads
from glandmap.progress import track
from glandmap.slides import Slide, Tissue

SAMPLE_UM = 120.0
# The adaptive rule takes means and medians, which settle far sooner than a polynomial's second derivative.
SAMPLE_COUNTS = {Rule.PAPER: 2000, Rule.ADAPTIVE: 500}
# The paper's rule leaves out of its curve a sample whose darkest pixel is outside this range of haematoxylin.
_PAPER_PEAKS = (1.0, 6.0)
# Colours are counted in one pixel of 4 x 4.
_THINNING = 4

Counts = NDArray[np.int64]


def _zeros(size: int) -> Counts:
    return np.zeros(size, np.int64)


@dataclass(frozen=True, eq=False)
class Survey:
    """Counts summed over samples of tissue. They add up, so surveys of several images can be pooled."""

    components: Counts = field(default_factory=lambda: _zeros(len(SWEEP)))  # the paper's curve
    nucleus_sized: Counts = field(default_factory=lambda: _zeros(len(SWEEP)))
    palest: Counts = field(default_factory=lambda: _zeros(256))  # samples, by their lowest sweep rank
    glass: Counts = field(default_factory=lambda: _zeros(256))  # samples, by the green of their glass
    greens: Counts = field(default_factory=lambda: _zeros(256))  # pixels, by their green
    lights: Counts = field(default_factory=lambda: _zeros(256))  # pixels, by their brightest channel
    saturations: Counts = field(default_factory=lambda: _zeros(101))  # blood-red pixels, by percent

    @classmethod
    def pooled(cls, surveys: Iterable["Survey"]) -> "Survey":
        """Join the surveys of images that were stained and scanned together, such as a patient's patches."""
        total = cls()
        for survey in surveys:
            for table in fields(cls):
                getattr(total, table.name)[:] += getattr(survey, table.name)
        return total

    @property
    def sample_count(self) -> int:
        return int(self.palest.sum())


def survey_stain(
    slide: Slide, tissue: Tissue, settings: MapSettings = DEFAULT_SETTINGS, *, workers: int | None = None
) -> Survey:
    """Survey squares of 120 µm, drawn from the tissue with a fixed seed."""
    glass_green = int(without_cast(np.array([[tissue.glass_rgb]], np.uint8), tissue.glass_rgb)[0, 0, 1])

    def survey_cell(cell: tuple[int, int]) -> Survey:
        square = read_square(slide, tissue, cell, SAMPLE_UM, settings.mpp)
        return survey_sample(square.rgb, settings, glass_green=glass_green, hidden=square.hidden)

    cells = sample_cells(tissue, SAMPLE_COUNTS[settings.rule])
    return Survey.pooled(track(map_threads(survey_cell, cells, workers), "Finding thresholds", len(cells)))


def sample_cells(tissue: Tissue, count: int) -> list[tuple[int, int]]:
    """Draw cells with at least half as much tissue as the fullest has, and return them in reading order."""
    shares = tissue.fraction(SAMPLE_UM)
    cells = np.argwhere((shares > 0) & (shares >= shares.max() / 2))
    drawn = np.random.default_rng(0).permutation(len(cells))[:count]
    return [(row, column) for row, column in cells[np.sort(drawn)].tolist()]


def survey_sample(
    rgb: NDArray[np.uint8],
    settings: MapSettings,
    *,
    glass_green: float,
    hidden: NDArray[np.bool_] | None = None,
) -> Survey:
    """Survey one picture, without its `hidden` pixels."""
    ranks = shown_ranks = sweep_ranks(rgb)
    colours = rgb[::_THINNING, ::_THINNING]
    if hidden is not None:
        shown_ranks, colours = ranks[~hidden], colours[~hidden[::_THINNING, ::_THINNING]]
        ranks[hidden] = 0
    if not colours.size:
        return Survey()
    colours = np.array(colours).reshape(-1, 3)
    red, green, blue = colours.T
    curves = count_components(ranks, settings.mpp)
    lowest, highest = np.searchsorted(SWEEP, _PAPER_PEAKS)
    is_counted = settings.rule != Rule.PAPER or lowest < ranks.max() < highest
    return Survey(
        components=curves.components * is_counted,
        nucleus_sized=curves.nucleus_sized,
        palest=np.bincount([shown_ranks.min()], minlength=256),
        glass=np.bincount([round(glass_green)], minlength=256),
        greens=np.bincount(green, minlength=256),
        lights=np.bincount(np.maximum(np.maximum(red, green), blue), minlength=256),
        saturations=count_saturations(colours),
    )
