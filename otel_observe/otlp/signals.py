"""The three OTLP signals, and all that differs between them."""

from enum import Enum
from typing import Any

from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces


class Signal(Enum):
    TRACES = ("traces", traces.ExportTraceServiceRequest, traces.ExportTraceServiceResponse, "spans")
    LOGS = ("logs", logs.ExportLogsServiceRequest, logs.ExportLogsServiceResponse, "log records")
    METRICS = (
        "metrics",
        metrics.ExportMetricsServiceRequest,
        metrics.ExportMetricsServiceResponse,
        "data points",
    )

    def __init__(
        self, label: str, request_class: type[Message], response_class: type[Message], items: str
    ) -> None:
        self.label = label
        self.request_class = request_class
        self.response_class = response_class
        self.items = items
        self.path = f"/v1/{label}"
        self.rejected_field = "rejected_" + items.replace(" ", "_")
        (service,) = request_class.DESCRIPTOR.file.services_by_name.values()
        self.grpc_service: str = service.full_name

    def count(self, request: Any) -> int:
        """The spans, log records or data points in a request."""
        if self is Signal.TRACES:
            return sum(len(scope.spans) for each in request.resource_spans for scope in each.scope_spans)
        if self is Signal.LOGS:
            return sum(len(scope.log_records) for each in request.resource_logs for scope in each.scope_logs)
        return sum(
            len(getattr(metric, kind).data_points)
            for each in request.resource_metrics
            for scope in each.scope_metrics
            for metric in scope.metrics
            if (kind := metric.WhichOneof("data"))
        )

    def partial_success(self, response: Any) -> tuple[int, str]:
        """How many items the receiver rejected, and its message."""
        return getattr(response.partial_success, self.rejected_field), response.partial_success.error_message
