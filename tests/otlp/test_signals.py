from otel_observe.otlp.signals import Signal


def test_items_are_counted_across_resources_and_scopes():
    spans = Signal.TRACES.request_class(
        resource_spans=[{"scope_spans": [{"spans": [{}, {}]}, {"spans": [{}]}]}] * 2
    )
    logs = Signal.LOGS.request_class(resource_logs=[{"scope_logs": [{"log_records": [{}, {}]}]}])
    metrics = [{"gauge": {"data_points": [{}, {}]}}, {"histogram": {"data_points": [{}]}}, {"name": "empty"}]
    points = Signal.METRICS.request_class(resource_metrics=[{"scope_metrics": [{"metrics": metrics}]}])
    assert [Signal.TRACES.count(spans), Signal.LOGS.count(logs), Signal.METRICS.count(points)] == [6, 2, 3]


def test_paths_and_services_are_those_of_the_specification():
    assert [signal.path for signal in Signal] == ["/v1/traces", "/v1/logs", "/v1/metrics"]
    assert Signal.TRACES.grpc_service == "opentelemetry.proto.collector.trace.v1.TraceService"
