"""A snapshot in Prometheus's text format. prometheus-client's writer is too slow for 100,000 series."""

from functools import cache

from otel_observe.model.gauges import Series, Snapshot

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_HELP = str.maketrans({"\\": r"\\", "\n": r"\n"})
_LABEL = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


def exposition(snapshot: Snapshot) -> bytes:
    @cache
    def labels(names: tuple[str, ...], series: Series) -> str:
        pairs = (f'{name}="{value.translate(_LABEL)}"' for name, value in zip(names, series, strict=True))
        return f"{{{','.join(pairs)}}}" if names else ""

    parts = []
    for gauge, values in snapshot.items():
        name = gauge.prometheus_name
        lines = [f"# HELP {name} {gauge.description.translate(_HELP)}\n# TYPE {name} gauge\n"]
        lines += [f"{name}{labels(gauge.labels, series)} {value}\n" for series, value in values.items()]
        parts.append("".join(lines).encode())
    return b"".join(parts)
