"""Keeps the number of series within a limit, whatever names senders make up."""

from collections import Counter

from otel_observe.analysis.gauges import REPO_SESSIONS
from otel_observe.analysis.retirement import Published
from otel_observe.model.gauges import Snapshot

# For a gauge that is not by repo.
_MAX_OVERALL_SERIES = 1000


def limit_series(snapshot: Snapshot, published: Published, limit: int) -> int:
    """Take series out of both, and say how many. Repos stay or go whole, so every sum shown is right."""
    total = sum(map(len, snapshot.values()))
    if total <= limit:
        return 0
    sizes: Counter[str] = Counter()
    for gauge, values in snapshot.items():
        if "repo" in gauge.labels:
            sizes.update(series[0] for series in values)
        else:
            largest = sorted(values.items(), key=lambda item: (-item[1], item[0]))
            snapshot[gauge] = dict(largest[:_MAX_OVERALL_SERIES])
            limit -= len(snapshot[gauge])
    kept = _busiest_that_fit(snapshot, sizes, limit)
    for gauge, values in snapshot.items():
        if "repo" in gauge.labels:
            snapshot[gauge] = {series: value for series, value in values.items() if series[0] in kept}
        if gauge.name in published.series:
            known = published.series[gauge.name]
            published.series[gauge.name] = [entry for entry in known if entry[0] in snapshot[gauge]]
    return total - sum(map(len, snapshot.values()))


def _busiest_that_fit(snapshot: Snapshot, sizes: Counter[str], room: int) -> set[str]:
    # Summed over the windows, so recent sessions weigh most.
    sessions = dict.fromkeys(sizes, 0.0)
    for series, count in snapshot[REPO_SESSIONS].items():
        sessions[series[0]] += count
    kept = set()
    for repo in sorted(sizes, key=lambda repo: (-sessions[repo], repo)):
        if sizes[repo] <= room:
            kept.add(repo)
            room -= sizes[repo]
    return kept
