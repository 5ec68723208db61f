"""Puts a report together from a history."""

from otel_observe.analysis.figures import report_figures
from otel_observe.analysis.history import History
from otel_observe.analysis.period import ALL_TIME, Period
from otel_observe.model.report import Report


class Reporter:
    def __init__(self, history: History) -> None:
        self.history = history

    def report(self, period: Period = ALL_TIME, repo: str | None = None) -> Report:
        history = self.history
        totals = history.totals(period, repo=repo)
        return report_figures(totals, period, lambda name: history.prefixes.of(name).pinned_areas())
