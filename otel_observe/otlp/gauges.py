"""A snapshot as OTLP metric requests."""

from collections.abc import Iterator
from functools import lru_cache

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import NumberDataPoint
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from otel_observe.model.gauges import Snapshot
from otel_observe.otlp.encode import SCOPE, key_value

# About 1 MiB, which every receiver takes.
POINTS_A_REQUEST = 5000


def gauge_requests(
    snapshot: Snapshot, now_ns: int, resource: Resource
) -> Iterator[ExportMetricsServiceRequest]:
    request, room = ExportMetricsServiceRequest(), POINTS_A_REQUEST
    for gauge, values in snapshot.items():
        points = None
        for series, value in values.items():
            if points is None:
                if not request.resource_metrics:
                    request.resource_metrics.add(resource=resource).scope_metrics.add(scope=SCOPE)
                metrics = request.resource_metrics[0].scope_metrics[0].metrics
                metric = metrics.add(name=gauge.name, description=gauge.description, unit=gauge.unit)
                points = metric.gauge.data_points
            labels = b"".join(map(_label, gauge.labels, series))
            points.add(time_unix_nano=now_ns, as_double=value).MergeFromString(labels)
            room -= 1
            if not room:
                yield request
                request, room, points = ExportMetricsServiceRequest(), POINTS_A_REQUEST, None
    if request.resource_metrics:
        yield request


@lru_cache(maxsize=8192)
def _label(key: str, value: str) -> bytes:
    return NumberDataPoint(attributes=[key_value(key, value)]).SerializeToString()
