receivers:
  otlp:
    protocols:
      http:
        endpoint: 0.0.0.0:4318

exporters:
  jaeger_storage_exporter:
    trace_storage: disk

extensions:
  healthcheckv2:
    use_v2: true
    http:
      endpoint: 0.0.0.0:13133
  jaeger_storage:
    backends:
      disk:
        badger:
          ephemeral: false
          directories:
            keys: /var/lib/jaeger/keys
            values: /var/lib/jaeger/values
          # 90 days from when a span arrives, however old it is then.
          ttl:
            spans: 2160h
  jaeger_query:
    # By default it sends traces of its own searches to a local OTLP port.
    enable_tracing: false
    storage:
      traces: disk
    http:
      endpoint: 0.0.0.0:16686
    grpc:
      endpoint: 0.0.0.0:16685

service:
  extensions: [jaeger_storage, jaeger_query, healthcheckv2]
  pipelines:
    # No batch processor, so a span is stored before the Collector lets go of it.
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
  telemetry:
    metrics:
      level: none
