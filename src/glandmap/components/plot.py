"""The curve of component counts and the points chosen on it, after figure 5 of Han et al. (2020)."""

from typing import TYPE_CHECKING

import numpy as np

from glandmap.components.inflection import CurveFit, fit_curve, interior
from glandmap.components.survey import Survey
from glandmap.components.sweep import NUCLEUS_UM2, SWEEP
from glandmap.components.thresholds import Thresholds
from glandmap.files import StrPath, atomic_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The share of the counts that the horizontal axis covers. A few specks of dirt would stretch it.
_SHOWN_SHARE = 0.998


def save_curve_plot(path: StrPath, survey: Survey, thresholds: Thresholds) -> None:
    """Draw the paper's curve with its two derivatives, and the curve of nucleus-sized components."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 7))
    counts, slope, sized, bend = panels = figure.subplots(2, 2, sharex=True).ravel()
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.08, top=0.88, wspace=0.2)
    counts.set_title("All components (the paper's curve)")
    slope.set_title("First derivative of the fit")
    bend.set_title("Second derivative of the fit")
    sized.set_title("Nucleus-sized components ({:g} to {:g} µm²)".format(*NUCLEUS_UM2))
    counts.plot(SWEEP - thresholds.offset, survey.components, ".", color="0.55", label="counted")
    sized.plot(SWEEP - thresholds.offset, survey.nucleus_sized, ".-", color="0.4")
    fit = fit_curve(survey.components)
    if fit:
        _draw_fit([counts, slope, bend], fit, thresholds.offset)
    level = thresholds.nucleus - thresholds.offset
    for panel in panels:
        panel.axvline(level, color="tab:green", linestyle="--", label="threshold used")
    for panel in (sized, bend):
        panel.set_xlabel("Haematoxylin above the palest tissue")
    counts.legend(title=None if fit and fit.inflection is not None else "No inflection point")
    cumulative = (survey.components + survey.nucleus_sized).cumsum()
    end = SWEEP[np.searchsorted(cumulative, _SHOWN_SHARE * cumulative[-1])] - thresholds.offset
    counts.set_xlim(0, max(end, 1.5 * level))
    figure.suptitle(f"Nucleus threshold {level:.2f}: {thresholds.basis} ({survey.sample_count:,} samples)")
    with atomic_file(path) as scratch:
        figure.savefig(scratch, dpi=110)


def _draw_fit(panels: list["Axes"], fit: CurveFit, offset: float) -> None:
    points = [
        (fit.peak, "^", "tab:blue", "peak"),
        (fit.knee, "o", "tab:purple", "sharpest bend"),
        (fit.inflection, "s", "black", "inflection point"),
    ]
    for order, panel in enumerate(panels):
        curve = fit.polynomial.deriv(order)
        x, y = interior(curve)
        # The derivatives matter only after the peak, and would be dwarfed by what comes before it.
        shown = x >= (fit.peak if order and fit.peak is not None else x[0])
        panel.plot(x[shown] - offset, y[shown], color="tab:red", label="fit")
        for point, marker, colour, name in points:
            if point is not None:
                panel.plot(point - offset, curve(point), marker, color=colour, markersize=8, label=name)
