"""How often dealing the sessions into two groups at random would set them as far apart as they are."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations, pairwise
from math import comb, erfc, exp, fsum, log, log1p, pi, sqrt
from typing import NamedTuple

# Up to this many ways of dealing, each is tried.
MAX_ENUMERATED = 5000
_TOLERANCE = 1e-9
_MAX_STEPS = 200


def chance_of_sum(chosen: Sequence[float], others: Sequence[float]) -> float:
    """The chance that as many scores as `chosen` has, drawn from both, add up to at least as much."""
    if len(chosen) > len(others):
        return chance_of_sum([-score for score in others], [-score for score in chosen])
    size = len(chosen) + len(others)
    mean = (fsum(chosen) + fsum(others)) / size
    spread = sqrt(fsum((score - mean) ** 2 for score in (*chosen, *others)) / size)
    if not chosen or spread < _TOLERANCE:
        return 1.0
    own, rest = (sorted(round((score - mean) / spread, 12) for score in group) for group in (chosen, others))
    ways, total = comb(size, len(own)), fsum(own)
    if ways <= MAX_ENUMERATED:
        return sum(sum(draw) >= total - _TOLERANCE for draw in combinations(own + rest, len(own))) / ways
    pool = Counter(own + rest)
    same_ways = 1
    for score, count in Counter(own).items():
        same_ways *= comb(pool[score], count)
    if own[0] >= rest[-1]:
        return same_ways / ways
    # The approximation is smooth, so it holds only half of the draws that tie with this one. Where scores
    # lie on a grid, half a step down takes in the rest; elsewhere only draws of the same scores tie.
    scores = sorted(pool.items())
    step = min(high - low for (low, _), (high, _) in pairwise(scores))
    on_grid = _saddlepoint(scores, len(own), total - step / 2)
    return min(max(on_grid, _saddlepoint(scores, len(own), total) + same_ways / ways / 2), 1.0)


class _Tilt(NamedTuple):
    """Each score `x` is drawn by itself, with log odds `slope * x + base`."""

    slope: float
    base: float
    # The log of the moment generating function, less what is to be reached. It is convex.
    height: float
    gradient: tuple[float, float]
    curvature: tuple[float, float, float]


def _saddlepoint(pool: Sequence[tuple[float, int]], drawn: int, total: float) -> float:
    """Skovgaard's approximation. Unlike the normal curve, it holds far into the tail and for rare events."""
    size = sum(count for _, count in pool)
    variance = drawn * (size - drawn) / size
    if total < 0.5 * sqrt(variance):
        return erfc(total / sqrt(2 * variance)) / 2
    start = _tilt(pool, drawn, total, 0.0, log(drawn / (size - drawn)))
    lowest = _descend(pool, drawn, total, start)
    xx, x, one = lowest.curvature
    root = sqrt(2 * max(start.height - lowest.height, 0.0))
    scaled = lowest.slope * sqrt(max(xx * one - x * x, 0.0) / variance)
    # Chernoff's bound, which takes over where the curvature vanishes.
    bound = min(exp(-root * root / 2), 1.0)
    if root <= 0 or scaled <= 0:
        return bound
    tail = erfc(root / sqrt(2)) / 2 + bound / sqrt(2 * pi) * (1 / scaled - 1 / root)
    return min(tail, bound) if tail > 0 else bound


def _descend(pool: Sequence[tuple[float, int]], drawn: int, total: float, at: _Tilt) -> _Tilt:
    """Newton's method, halving any step that does not go down."""
    for _ in range(_MAX_STEPS):
        (by_slope, by_base), (xx, x, one) = at.gradient, at.curvature
        determinant = xx * one - x * x
        if determinant <= 0 or abs(by_slope) + abs(by_base) < 1e-6:
            break
        slope, base = (
            (one * by_slope - x * by_base) / determinant,
            (xx * by_base - x * by_slope) / determinant,
        )
        # A long step can land where every chance is 0 or 1, and nothing shows the way back.
        length = min(1.0, 4 / max(abs(slope * score + base) for score in (pool[0][0], pool[-1][0], 0.0)))
        while (
            tried := _tilt(pool, drawn, total, at.slope - length * slope, at.base - length * base)
        ).height >= at.height:
            length /= 2
            if length < 1e-6:
                return at
        at = tried
    return at


def _tilt(pool: Sequence[tuple[float, int]], drawn: int, total: float, slope: float, base: float) -> _Tilt:
    height, by_slope, by_base = -slope * total - base * drawn, -total, -float(drawn)
    xx = x = one = 0.0
    for score, count in pool:
        log_odds = slope * score + base
        small = exp(-abs(log_odds))
        chance = (1 if log_odds > 0 else small) / (1 + small)
        weight = count * small / (1 + small) ** 2
        height += count * (max(log_odds, 0.0) + log1p(small))
        by_slope += count * chance * score
        by_base += count * chance
        xx, x, one = xx + weight * score * score, x + weight * score, one + weight
    return _Tilt(slope, base, height, (by_slope, by_base), (xx, x, one))
