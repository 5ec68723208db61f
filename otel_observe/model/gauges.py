"""Gauge values at one moment."""

from typing import NamedTuple


class Gauge(NamedTuple):
    name: str
    description: str
    labels: tuple[str, ...]
    # Anything but "s" or nothing would make Prometheus change the name.
    unit: str = ""
    # When a series of a count empties, 0 is its true value. A ratio or a median then has none.
    is_count: bool = True

    @property
    def prometheus_name(self) -> str:
        return self.name.removesuffix("_seconds") + "_seconds" if self.unit == "s" else self.name


# Label values, in the order of the gauge's labels.
Series = tuple[str, ...]
Snapshot = dict[Gauge, dict[Series, float]]
