"""95% intervals for a share and for a mean."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev

Z = 1.959964
# Student's t for 2 to 9 degrees of freedom. Past that, the series in `_t` is within 0.2%.
_SMALL_T = (4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)


def wilson(successes: int, trials: int) -> tuple[float, float]:
    if not trials:
        return 0.0, 1.0
    centre = (successes + Z * Z / 2) / (trials + Z * Z)
    reach = Z * sqrt(successes * (trials - successes) / trials + Z * Z / 4) / (trials + Z * Z)
    return 0.0 if successes == 0 else centre - reach, 1.0 if successes == trials else centre + reach


def mean_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """For a quantity that cannot be negative. None with fewer than three values."""
    if len(values) < 3:
        return None
    mean, reach = fmean(values), _t(len(values) - 1) * stdev(values) / sqrt(len(values))
    return max(mean - reach, 0.0), mean + reach


def _t(freedom: int) -> float:
    return _SMALL_T[freedom - 2] if freedom < 10 else Z + 2.372 / freedom + 2.823 / freedom**2
