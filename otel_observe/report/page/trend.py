"""The bars of the daily charts, all repos together."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from math import ceil
from typing import NamedTuple

from msgspec.structs import astuple

from otel_observe.model.report import Counts, Day

# Past this, a bar a day is thinner than a pixel on a phone, so bars take whole weeks.
MAX_BARS = 190


class Bar(NamedTuple):
    slot: int
    start: date
    counts: Counts


class Trend(NamedTuple):
    first: date
    last: date
    days_a_bar: int
    # A slot with no work has no bar.
    bars: list[Bar]

    @property
    def slots(self) -> int:
        return self.bars[-1].slot + 1


def trend(days: Sequence[Day]) -> Trend | None:
    if not days:
        return None
    first, last = min(day.utc_date for day in days), max(day.utc_date for day in days)
    span = (last - first).days + 1
    step = 1 if span <= MAX_BARS else 7 * ceil(span / 7 / MAX_BARS)
    by_slot = defaultdict(list)
    for day in days:
        by_slot[(day.utc_date - first).days // step].append(astuple(day.counts))
    bars = [
        Bar(slot, first + timedelta(days=slot * step), Counts(*map(sum, zip(*rows, strict=True))))
        for slot, rows in sorted(by_slot.items())
    ]
    return Trend(first, last, step, bars)
