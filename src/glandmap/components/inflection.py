"""The paper's nucleus threshold: a rising inflection point of the curve of component counts."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import NDArray

from glandmap.components.sweep import SWEEP

_ORDER = 20
_SEARCH_POINTS = 2001
# Tails below this share of the peak would take up the polynomial's freedom, and are left out of the fit.
_TAIL_SHARE = 0.01
# In this last share of its range, the derivatives of a high-order fit swing wildly.
_END_SHARE = 0.15
# After a true inflection the slope falls again by at least this share of the curve's steepest fall.
_LEAST_BEND = 0.02


@dataclass(frozen=True)
class CurveFit:
    """The polynomial F and the paper's three points, each None if the curve does not have it."""

    polynomial: Chebyshev
    peak: float | None = None  # the highest maximum of F
    knee: float | None = None  # the highest maximum of F'' after the peak
    inflection: float | None = None  # the first maximum of F' after the knee that is no ripple


def fit_curve(components: NDArray[np.int64]) -> CurveFit | None:
    """Fit the counts along `SWEEP`. Return None if too few of them are above zero to determine the fit."""
    counted = np.flatnonzero(components > _TAIL_SHARE * components.max())
    if len(counted) < 1.5 * _ORDER:
        return None
    used = slice(counted[0], counted[-1] + 1)
    thresholds, counts = SWEEP[used], components[used]
    polynomial = Chebyshev.fit(thresholds, counts, _ORDER)
    peak = max(_maxima(polynomial), key=polynomial, default=None)
    if peak is None:
        return CurveFit(polynomial)
    slope, bend = polynomial.deriv(1), polynomial.deriv(2)
    knee = max(_maxima(bend, after=peak), key=bend, default=None)
    if knee is None:
        return CurveFit(polynomial, peak)
    true_ones = (
        point for point in _maxima(slope, after=knee) if not _is_ripple(slope, point, thresholds, counts)
    )
    return CurveFit(polynomial, peak, knee, next(true_ones, None))


def interior(polynomial: Chebyshev) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return points along the part of a fit, or of its derivative, that can be trusted."""
    start, stop = polynomial.domain
    x = np.linspace(start, stop - _END_SHARE * (stop - start), _SEARCH_POINTS)
    return x, polynomial(x)


def _maxima(polynomial: Chebyshev, *, after: float = -np.inf) -> list[float]:
    x, y = interior(polynomial)
    return x[1:-1][(y[1:-1] > y[:-2]) & (y[1:-1] >= y[2:]) & (x[1:-1] > after)].tolist()


def _is_ripple(
    slope: Chebyshev, inflection: float, thresholds: NDArray[np.float64], counts: NDArray[np.int64]
) -> bool:
    """Tell whether the counts themselves lack the bend that the fit shows after the inflection."""
    trough = min(_maxima(-slope, after=inflection), default=None)
    if trough is None:
        return True
    reach = max((trough - inflection) / 2, 2 * (SWEEP[1] - SWEEP[0]))

    def counted_slope(centre: float) -> float:
        near = abs(thresholds - centre) <= reach
        return float(np.polyfit(thresholds[near], counts[near], 1)[0])

    steepest = -np.gradient(counts, thresholds).min()
    return bool(counted_slope(inflection) - counted_slope(trough) < _LEAST_BEND * steepest)
