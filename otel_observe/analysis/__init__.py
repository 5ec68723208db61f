"""Metrics, prefixes and hotspots as pure functions of steps. No I/O and no clock."""
