"""Intervals and verdicts that take the session as the unit, since failures come in runs within one."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from math import fsum, sqrt
from operator import itemgetter
from random import Random
from statistics import NormalDist, median
from typing import NamedTuple

from otel_observe.analysis.catalogue import CROSS_BOUNDARY_READS, DANGEROUS_TOUCHES, Measure, Metric
from otel_observe.analysis.intervals import Z
from otel_observe.analysis.permutation import chance_of_sum
from otel_observe.analysis.totals import Tally
from otel_observe.model.comparison import Change, Difference
from otel_observe.model.report import Estimate

# The chance of any false verdict in one run. Half the usual 5%, as real sessions are not quite independent.
FALSE_VERDICTS = 0.025
MIN_SESSIONS = 3
RESAMPLES = 1000
# Past this many sessions, resampled ratios are drawn from the normal curve that they tend to.
MAX_RESAMPLED = 80

# The counts are taken a session, over the sessions that have this measure.
_COUNTED_OVER = {DANGEROUS_TOUCHES: Measure.EDITS, CROSS_BOUNDARY_READS: Measure.HOME_SESSIONS}

# One session's numerator and denominator; for the median, its milliseconds and 1.
Part = tuple[int, int]


class Observed(NamedTuple):
    """What one session adds to a prefix, or to a whole repo."""

    tally: Tally
    verify_ms: int | None = None


def is_per_session(metric: Metric) -> bool:
    return metric in _COUNTED_OVER


def parts_of(metric: Metric, sessions: Iterable[Observed]) -> list[Part]:
    """Of the sessions that have the metric. Sorted, so that no result depends on the order of input."""
    top = metric.numerator
    if top is None:
        return sorted((time, 1) for _, time in sessions if time is not None)
    if bottom := metric.denominator:
        return sorted((tally.get(top, 0), tally[bottom]) for tally, _ in sessions if tally.get(bottom))
    over = _COUNTED_OVER[metric]
    return sorted((tally.get(top, 0), 1) for tally, _ in sessions if tally.get(over) or tally.get(top))


def value_of(metric: Metric, parts: Sequence[Part]) -> float | None:
    if not parts:
        return None
    return median(time for time, _ in parts) / 1000 if metric.numerator is None else _ratio(parts)


def estimate(metric: Metric, sessions: Sequence[Observed]) -> Estimate | None:
    """None if no session has the metric. A count is given for one session."""
    parts = parts_of(metric, sessions)
    value = value_of(metric, parts)
    if value is None:
        return None
    if len(parts) < MIN_SESSIONS:
        return Estimate(value, None)
    return Estimate(value, _interval(_resampled(metric, parts), len(parts), value))


def is_testable(metric: Metric, before: Sequence[Observed], after: Sequence[Observed]) -> bool:
    """Whether any dealing of these sessions could get a verdict. Only such comparisons need allowing for."""
    earlier, later = parts_of(metric, before), parts_of(metric, after)
    if min(len(earlier), len(later)) < MIN_SESSIONS:
        return False
    top, bottom = earlier[0]
    return any(x * bottom != top * y for x, y in earlier + later)


def compare_groups(
    metric: Metric, before: Sequence[Observed], after: Sequence[Observed], *, comparisons: int
) -> Difference:
    """A verdict needs both an interval clear of zero and a permutation test that allows for `comparisons`."""
    earlier, later = parts_of(metric, before), parts_of(metric, after)
    was, now = value_of(metric, earlier), value_of(metric, later)
    result = Difference(was, now, None, Change.UNCLEAR, len(earlier), len(later), is_per_session(metric))
    fewest = min(len(earlier), len(later))
    if was is None or now is None or fewest < MIN_SESSIONS:
        return result
    old, new = _resampled(metric, earlier), _resampled(metric, later)
    # Groups of one size share their draws, so each draw is paired with the next.
    changes = [second - first for first, second in zip(old, new[1:] + new[:1], strict=True)]
    low, high = result.interval = _interval(changes, fewest, now - was)
    if low > 0 or high < 0:
        rose = low > 0
        lower, higher = _scores(metric, *((earlier, later) if rose else (later, earlier)))
        if 2 * chance_of_sum(higher, lower) * max(comparisons, 1) <= FALSE_VERDICTS:
            result.verdict = Change.IMPROVED if rose == metric.higher_is_better else Change.WORSE
    return result


def _ratio(parts: Sequence[Part]) -> float:
    return sum(top for top, _ in parts) / sum(bottom for _, bottom in parts)


def _scores(metric: Metric, first: list[Part], second: list[Part]) -> list[list[float]]:
    """How far each session lies above the two groups taken together: by rank, or in the numerator's units."""
    pool = sorted(first + second)
    if metric.numerator is None:
        return [
            [float(bisect_left(pool, part) + bisect_right(pool, part)) for part in group]
            for group in (first, second)
        ]
    ratio = _ratio(pool)
    return [[top - ratio * bottom for top, bottom in group] for group in (first, second)]


def _interval(draws: Sequence[float], sessions: int, value: float) -> tuple[float, float]:
    """Percentiles, moved outwards as Student's t is: plain ones are too close together for few sessions."""
    freedom = sessions - 1
    reach = (Z + 2.372 / freedom + 2.823 / freedom**2) * sqrt(sessions / freedom)
    cut = int(NormalDist().cdf(-reach) * len(draws))
    ordered = sorted(draws)
    return min(ordered[cut], value), max(ordered[-1 - cut], value)


def _resampled(metric: Metric, parts: list[Part]) -> list[float]:
    size = len(parts)
    if metric.numerator is None:
        return [(parts[low][0] + parts[high][0]) / 2000 for low, high in _middles(size)]
    ratio = _ratio(parts)
    error = sqrt(fsum((x - ratio * y) ** 2 for x, y in parts)) / sum(y for _, y in parts)
    if error < 1e-12:
        return [ratio] * RESAMPLES
    if size > MAX_RESAMPLED:
        return [max(ratio + error * deviate, 0.0) for deviate in _deviates()]
    # Two sums in one, which halves the time.
    packed = [complex(top, bottom) for top, bottom in parts]
    return [(total := sum(draw(packed))).real / total.imag for draw in _draws(size)]


@cache
def _draws(size: int) -> list[Callable[[list[complex]], tuple[complex, ...]]]:
    random = Random(size)
    return [itemgetter(*random.choices(range(size), k=size)) for _ in range(RESAMPLES)]


@cache
def _deviates() -> list[float]:
    deviates = [NormalDist().inv_cdf((rank + 0.5) / RESAMPLES) for rank in range(RESAMPLES)]
    Random(0).shuffle(deviates)
    return deviates


def _middles(size: int) -> Iterable[tuple[int, int]]:
    """Where the middle two of each resample lie among the sorted sessions, drawn with no need for the rest."""
    random, rank = Random(size), (size + 1) // 2
    for _ in range(RESAMPLES):
        low = random.betavariate(rank, size + 1 - rank)
        high = low if size % 2 else 1 - (1 - low) * random.random() ** (1 / (size - rank))
        yield min(int(low * size), size - 1), min(int(high * size), size - 1)
