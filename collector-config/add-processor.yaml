# Adds the processor to a Collector that you already run and that has a receiver named `otlp`:
#
#   otelcol-contrib --config=yours.yaml --config=add-processor.yaml
#
# Then run `otel-observe serve --forward` with that Collector's OTLP/HTTP address.
# Your metrics pipeline carries the gauges on; it must not export to the processor.

processors:
  filter/otel_observe:
    trace_conditions: [scope.name != "otel_observe"]
    log_conditions: [scope.name != "otel_observe"]

exporters:
  otlp_http/otel_observe:
    endpoint: http://processor:4318
    headers:
      Authorization: Bearer ${env:OTEL_OBSERVE_TOKEN:-none}
    timeout: 60s
    # The sender hears of success only once the processor has stored the spans, so no disk queue is needed.
    sending_queue:
      wait_for_result: true

service:
  pipelines:
    traces/otel_observe:
      receivers: [otlp]
      processors: [filter/otel_observe]
      exporters: [otlp_http/otel_observe]
    # Hook records are logs.
    logs/otel_observe:
      receivers: [otlp]
      processors: [filter/otel_observe]
      exporters: [otlp_http/otel_observe]
