"""A range of event time."""

from typing import NamedTuple

from otel_observe.model.steps import DAY_NS

# The gauges' `window` label, with each one's length.
WINDOWS: dict[str, int | None] = {"24h": DAY_NS, "7d": 7 * DAY_NS, "30d": 30 * DAY_NS, "all": None}


class Period(NamedTuple):
    """From `since` up to but not including `until`, in nanoseconds. None leaves an end open."""

    since: int | None = None
    until: int | None = None

    def holds(self, time: int) -> bool:
        return (self.since is None or time >= self.since) and (self.until is None or time < self.until)

    def overlaps(self, first: int, last: int) -> bool:
        return (self.since is None or last >= self.since) and (self.until is None or first < self.until)


ALL_TIME = Period()


def window_period(window: str, now_ns: int) -> Period:
    length = WINDOWS[window]
    return ALL_TIME if length is None else Period(now_ns - length)
