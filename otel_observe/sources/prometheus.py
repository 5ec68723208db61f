"""A report from the gauges in Prometheus.

All samples of a snapshot share one time, which its heartbeat gives. Only samples of that time are read,
so a ratio that is no longer published cannot come back from an older snapshot.
"""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from math import isfinite

from otel_observe.analysis import gauges
from otel_observe.analysis.period import WINDOWS, window_period
from otel_observe.model.account import Problem
from otel_observe.model.errors import UsageError
from otel_observe.model.gauges import Snapshot
from otel_observe.model.report import Report, moment
from otel_observe.model.steps import SECOND_NS
from otel_observe.sources.prometheus_api import PrometheusApi, Samples
from otel_observe.sources.snapshots import is_whole, report_of

# How long a writer counts after its last export, here and in dashboards and alerts. A daily job fits in it.
LOOKBACK_HOURS = 26
STALE_SECONDS = 3600
SNAPSHOTS_TRIED = 3

_BY_NAME = {gauge.prometheus_name: gauge for gauge in gauges.GAUGES}


def read_report(url: str, window: str, environ: Mapping[str, str], repo: str | None = None) -> Report:
    """Each repo's numbers come from the one writer that exported it last. Hotspots have no evidence."""
    if window not in WINDOWS:
        raise UsageError(f"the window must be one of {', '.join(WINDOWS)}, not {window!r}")
    with closing(PrometheusApi(url, environ)) as api:
        return _Reader(api, window, repo).report()


class _Reader:
    def __init__(self, api: PrometheusApi, window: str, repo: str | None) -> None:
        self._api, self._window, self._repo = api, window, repo
        self._notes: list[str] = []

    def report(self) -> Report:
        now = max((series.value[1] for series in self._api.query("vector(time())")), default=0)
        merged, taken = self._merge(self._writers(), now)
        report = report_of(merged, self._window, window_period(self._window, round(taken * SECOND_NS)))
        named = {(prefix.repo, prefix.dir_prefix) for prefix in report.prefixes}
        if unnamed := sum((spot.repo, spot.dir_prefix) not in named for spot in report.hotspots):
            self._notes.append(f"hotspots past max_prefixes have no figures of their own ({unnamed} here)")
        if left_out := self._repos_on_dashboards() - _repos(merged):
            self._notes.append(
                f"{', '.join(sorted(left_out))}: exported earlier, but not in that writer's newest snapshot; "
                "give each input its own service.instance.id"
            )
        notes = [*self._notes, *(f"the server warns: {text}" for text in sorted(self._api.warnings))]
        report.problems = [Problem(self._api.display, None, note) for note in notes]
        return report

    def _repos_on_dashboards(self) -> set[str]:
        repo = "" if self._repo is None else f",repo={_quoted(self._repo)}"
        sessions = f'{gauges.REPO_SESSIONS.prometheus_name}{{window="{self._window}"{repo}}}'
        found = self._api.query(f"last_over_time({sessions}[{LOOKBACK_HOURS}h]) > 0")
        return {series.metric.get("repo", "") for series in found}

    def _writers(self) -> list[Samples]:
        """Their heartbeats, the newest first."""
        name = gauges.HEARTBEAT.prometheus_name
        found = self._api.query(f"{name}[{LOOKBACK_HOURS}h]") or self._api.query(f"{name}[30d]")
        if not found:
            self._notes.append(f"no gauges have arrived: there is no {name} from the last 30 days")
        return sorted((each for each in found if each.values), key=lambda each: -each.values[-1][0])

    def _merge(self, writers: list[Samples], now: float) -> tuple[Snapshot, float]:
        merged: Snapshot = {gauge: {} for gauge in gauges.GAUGES}
        used: list[tuple[Snapshot, float]] = []
        for writer in writers:
            snapshot, taken = self._newest_whole(writer)
            repos, earlier = _repos(snapshot), _repos(merged)
            if shared := sorted(repos & earlier):
                self._notes.append(
                    f"{_name(writer)} also exported {', '.join(shared)}, last at {_time(taken)}; "
                    "only the newest writer of a repo is counted"
                )
            if own := repos - earlier:
                used.append((snapshot, taken))
                for gauge, values in snapshot.items():
                    if "repo" in gauge.labels:
                        merged[gauge] |= {key: value for key, value in values.items() if key[0] in own}
            if (own or writer is writers[0]) and now - taken > STALE_SECONDS:
                self._notes.append(f"the newest gauges of {_name(writer)} are from {_time(taken)}")
        if len(used) == 1 and self._repo is None:
            merged |= {gauge: used[0][0][gauge] for gauge in (gauges.OVERALL_SESSIONS, gauges.OVERALL_VERIFY)}
        else:
            self._overall_from_repos(merged)
        if len(used) > 1:
            self._notes.append(
                "several writers' repos are joined, so there is no overall time to first verify"
            )
        return merged, used[0][1] if used else now

    def _overall_from_repos(self, snapshot: Snapshot) -> None:
        sessions: Counter[tuple[str, ...]] = Counter()
        for (_, window, agent), count in snapshot[gauges.REPO_SESSIONS].items():
            sessions[window, agent] += round(count)
        snapshot[gauges.OVERALL_SESSIONS] = dict(sessions)
        if self._repo is not None:
            snapshot[gauges.OVERALL_VERIFY] = {
                key[1:]: value for key, value in snapshot[gauges.REPO_VERIFY].items()
            }

    def _newest_whole(self, writer: Samples) -> tuple[Snapshot, float]:
        tried = []
        for at, taken in reversed(writer.values[-SNAPSHOTS_TRIED:]):
            tried.append((self._snapshot(writer, at), taken))
            if is_whole(tried[-1][0], self._window):
                return tried[-1]
        self._notes.append(
            f"only part of the gauges of {_name(writer)} arrived, so numbers are missing or wrong"
        )
        return tried[0]

    def _snapshot(self, writer: Samples, at: float) -> Snapshot:
        matchers = [f'__name__=~"{"|".join(_BY_NAME)}"', f'window=~"{self._window}|"']
        matchers += [f"{label}={_quoted(writer.metric.get(label, ''))}" for label in ("job", "instance")]
        if self._repo is not None:
            matchers.append(f"repo={_quoted(self._repo)}")
        snapshot: Snapshot = {gauge: {} for gauge in gauges.GAUGES}
        for series in self._api.query(f"{{{','.join(matchers)}}}[1s]", at):
            gauge = _BY_NAME.get(series.metric.get("__name__", ""))
            value = dict(series.values).get(at)
            if gauge and value is not None and isfinite(value) and _is_from(series, writer):
                snapshot[gauge][tuple(series.metric.get(label, "") for label in gauge.labels)] = value
        if self._repo is not None:
            self._overall_from_repos(snapshot)
        return snapshot


def _is_from(series: Samples, writer: Samples) -> bool:
    """Replicas and clusters add labels of their own, which the heartbeat has too."""
    return all(
        series.metric.get(label) == value for label, value in writer.metric.items() if label != "__name__"
    )


def _repos(snapshot: Snapshot) -> set[str]:
    return {series[0] for series in snapshot[gauges.LAST_EVENT]} | {
        series[0] for series, sessions in snapshot[gauges.REPO_SESSIONS].items() if sessions
    }


def _quoted(text: str) -> str:
    """JSON's escapes are PromQL's too."""
    return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False)


def _name(writer: Samples) -> str:
    return "/".join(filter(None, map(writer.metric.get, ("job", "instance")))) or "an unnamed writer"


def _time(seconds: float) -> str:
    return f"{moment(round(seconds) * SECOND_NS):%Y-%m-%d %H:%M} UTC"
