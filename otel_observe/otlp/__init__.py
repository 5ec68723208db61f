"""Sessions to OTLP and back, and the sender."""
