"""The service in the Collector's pipeline: OTLP in, a store, gauges out."""
