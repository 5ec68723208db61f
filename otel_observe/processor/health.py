"""The processor's own metrics."""

import logging
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest

from otel_observe.otlp.signals import Signal
from otel_observe.processor.refusals import Reason

log = logging.getLogger("otel_observe.processor")
_REPEAT_SECONDS = 60


class Health:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._warned: dict[str, float] = {}
        ProcessCollector(registry=self._registry)
        self.accepted = self._counter("accepted_records", "Spans and log records that were stored.", "signal")
        self.rejected = self._counter(
            "rejected_records", "Records that were malformed or too large.", "signal"
        )
        self.ignored = self._counter("ignored_records", "Records that are not about agents' work.", "signal")
        self.refused = self._counter("refused_requests", "Requests that were refused whole.", "reason")
        self.export_failures = self._counter("export_failures", "Pushes of the gauges that failed.")
        self.store_bytes = self._gauge("store_bytes", "The size of the store.")
        self.backlog_bytes = self._gauge("backlog_bytes", "Requests that are waiting to be stored.")
        self.publishing = self._gauge("publishing", "1 on the processor that publishes the store's gauges.")
        self.dropped_series = self._gauge("dropped_series", "Series left out because of --max-series.")
        # A counter that first appears at 1 shows no increase.
        for counter in (self.accepted, self.rejected, self.ignored):
            for signal in (Signal.TRACES, Signal.LOGS):
                counter.labels(signal.label)
        for reason in Reason:
            self.refused.labels(reason.label)

    def exposition(self) -> bytes:
        lines = generate_latest(self._registry).splitlines(keepends=True)
        return b"".join(line for line in lines if b"_created" not in line)

    def warn(self, topic: str, message: str) -> None:
        """At most once a minute for each topic: a fault repeats with every request."""
        now = time.monotonic()
        if now - self._warned.get(topic, -_REPEAT_SECONDS) >= _REPEAT_SECONDS:
            self._warned[topic] = now
            log.warning("%s", message)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"otel_observe_{name}", meaning, labels, registry=self._registry)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"otel_observe_{name}", meaning, registry=self._registry)
