"""The committed files that derive from the code. `make generate` runs this to write them."""

import json
import re
from pathlib import Path

import msgspec

from otel_observe.analysis.catalogue import PREFIX_METRICS, PRINCIPLES
from otel_observe.analysis.gauges import GAUGES, METRIC_GAUGES
from otel_observe.analysis.hook_gauges import HOOK_GAUGES
from otel_observe.model.report import Report
from otel_observe.readers.trace_file import AnyEvent, TraceSession

ROOT = Path(__file__).parent.parent


def as_text(document):
    """msgspec's versions list a union's members in different orders."""

    def ordered(node):
        return node | {"anyOf": sorted(node["anyOf"], key=json.dumps)} if "anyOf" in node else node

    return json.dumps(json.loads(json.dumps(document), object_hook=ordered), indent=2) + "\n"


def schema(title, shape):
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title}
    return as_text(header | msgspec.json.schema(shape))


def trace_schema():
    # msgspec cannot join two kinds of array in one union.
    shapes, definitions = msgspec.json.schema_components([TraceSession, list[TraceSession], list[AnyEvent]])
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "otel-observe trace file"}
    return as_text(header | {"anyOf": shapes, "$defs": definitions})


def table(headings, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


def with_tables(text, **tables):
    for name, content in tables.items():
        start, end = f"<!-- generated: {name} -->", "<!-- end -->"
        text, count = re.subn(f"{start}.*?{end}", f"{start}\n{content}\n{end}", text, flags=re.DOTALL)
        assert count == 1
    return text


def metrics_page():
    metrics = [
        (f"`{metric.name}`", f"{metric.principle} {PRINCIPLES[metric.principle]}", metric.definition)
        for metric in PREFIX_METRICS
    ]
    return with_tables(
        (ROOT / "docs/metrics.md").read_text(encoding="utf-8"),
        metrics=table(("Metric", "Principle", "Definition"), metrics),
    )


def gauges_page():
    gauges = [
        (
            f"`{gauge.prometheus_name}`",
            ", ".join(f"`{label}`" for label in gauge.labels),
            "See [metrics](metrics.md)." if gauge in METRIC_GAUGES.values() else gauge.description,
        )
        for gauge in (*GAUGES, *HOOK_GAUGES)
    ]
    return with_tables(
        (ROOT / "docs/gauges.md").read_text(encoding="utf-8"),
        gauges=table(("Name in Prometheus", "Labels", "Meaning"), gauges),
    )


FILES = {
    "schemas/trace.schema.json": trace_schema,
    "schemas/observe-output.schema.json": lambda: schema("otel-observe report", Report),
    "docs/metrics.md": metrics_page,
    "docs/gauges.md": gauges_page,
}

if __name__ == "__main__":
    for name, generate in FILES.items():
        (ROOT / name).write_text(generate(), encoding="utf-8")
