import json
import math

import pytest
from google.protobuf.json_format import MessageToDict
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from otel_observe.otlp.json_codec import from_json, to_json
from otel_observe.otlp.signals import Signal

scalars = st.one_of(
    st.fixed_dictionaries({name: values})
    for name, values in {
        "string_value": st.text(),
        "bool_value": st.booleans(),
        "int_value": st.integers(-(2**63), 2**63 - 1),
        "double_value": st.floats(allow_nan=False),
        "bytes_value": st.binary(),
    }.items()
)
values = scalars | st.lists(scalars, max_size=3).map(lambda items: {"array_value": {"values": items}})
attributes = st.lists(st.fixed_dictionaries({"key": st.text(max_size=3), "value": values}), max_size=4)


def test_ids_are_hex_enums_are_integers_and_long_integers_are_strings():
    span = Span(trace_id=b"\xab" * 16, span_id=b"\x01" * 8, kind=3, start_time_unix_nano=2**63, flags=1)
    assert json.loads(to_json(span)) == {
        "traceId": "ab" * 16,
        "spanId": "01" * 8,
        "kind": 3,
        "startTimeUnixNano": "9223372036854775808",
        "flags": 1,
    }


@given(attributes)
def test_all_but_ids_is_as_protobuf_writes_it_and_reads_back(attributes):
    point = {"attributes": attributes, "bucket_counts": [0, 2**60], "explicit_bounds": [0.5], "sum": 0.0}
    metric = {"histogram": {"data_points": [point], "aggregation_temporality": 2}}
    request = Signal.METRICS.request_class(resource_metrics=[{"scope_metrics": [{"metrics": [metric]}]}])
    written = to_json(request)
    assert json.loads(written) == MessageToDict(request, use_integers_for_enums=True)
    assert from_json(written, type(request)) == request
    assert b"\n" not in written


def test_other_senders_spellings_are_read():
    data = {
        "traceId": "AB" * 16,
        "parentSpanId": "",
        "start_time_unix_nano": 1_700_000_000_000_000_001,
        "endTimeUnixNano": "1.7e18",
        "kind": "SPAN_KIND_CLIENT",
        "status": None,
        "fromTheFuture": [{}],
    }
    assert from_json(data, Span) == Span(
        trace_id=b"\xab" * 16,
        start_time_unix_nano=1_700_000_000_000_000_001,
        end_time_unix_nano=1_700_000_000_000_000_000,
        kind=3,
    )


def test_nan_survives():
    assert math.isnan(from_json(to_json(AnyValue(double_value=math.nan)), AnyValue).double_value)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"{", "not valid JSON"),
        (b'{"name": "\xff"}', "not valid JSON"),
        (b"[]", "expected an object, found an array"),
        (b'{"traceId": "q6urq6urq6urq6urq6urqw=="}', "traceId: expected an id of 32 hex digits"),
        (b'{"links": [{}, {"spanId": "ab"}]}', r"links\[1\].spanId: expected an id of 16 hex digits"),
        (b'{"endTimeUnixNano": -1}', "expected an integer from 0"),
        (b'{"endTimeUnixNano": "1e999999999"}', "expected an integer"),
        (b'{"endTimeUnixNano": 1.5}', "expected an integer"),
        (b'{"kind": true}', "expected an integer"),
        (b'{"attributes": {}}', "expected an array"),
        (b'{"attributes": [{"key": "a", "value": {"stringValue": 1}}]}', "stringValue: expected a string"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_fault_is_named_with_its_place(data, cause):
    with pytest.raises(ValueError, match=cause):
        from_json(data, Span)


keys = st.sampled_from(["attributes", "key", "value", "bytesValue", "doubleValue", "kind", "spanId", "name"])
leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=4)


@given(
    st.dictionaries(
        keys, st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=5)
    )
)
def test_any_object_gives_a_message_or_a_value_error(data):
    try:
        span = from_json(data, Span)
    except ValueError:
        return
    assert to_json(from_json(to_json(span), Span)) == to_json(span)
