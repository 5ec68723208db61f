import subprocess
import sys
import time
from contextlib import closing
from email.utils import formatdate

import pytest
import trustme
from google.rpc.status_pb2 import Status
from grpc import StatusCode

from otel_observe.model.errors import UsageError
from otel_observe.otlp.sender import NotDelivered, Sender
from otel_observe.otlp.signals import Signal
from tests.support.receivers import (
    DROP,
    HANG,
    GrpcError,
    GrpcReceiver,
    HttpAnswer,
    HttpReceiver,
    PartialSuccess,
    dead_endpoint,
)

PASSWORD = "hunter" + "2"
PROTOBUF = {"content-type": "application/x-protobuf"}
SPANS = [{"trace_id": b"t" * 16, "name": name} for name in "abc"]
REQUESTS = {
    Signal.TRACES: {"resource_spans": [{"scope_spans": [{"spans": SPANS}]}]},
    Signal.LOGS: {"resource_logs": [{"scope_logs": [{"log_records": [{}] * 3}]}]},
    Signal.METRICS: {
        "resource_metrics": [{"scope_metrics": [{"metrics": [{"gauge": {"data_points": [{}] * 3}}]}]}]
    },
}


@pytest.fixture(params=["http/protobuf", "http/json", "grpc"])
def protocol(request):
    return request.param


def receiver_for(protocol, *script, **options):
    return (GrpcReceiver if protocol == "grpc" else HttpReceiver)(*script, **options)


def send(url, protocol=None, signal=Signal.TRACES, waits=None, **variables):
    """Sends one request without really waiting, and returns the sender."""
    environ = {f"OTEL_EXPORTER_OTLP_{name}": str(value) for name, value in variables.items()}
    sleep = (waits if waits is not None else []).append
    with closing(Sender(environ, endpoint=url, protocol=protocol, sleep=sleep)) as sender:
        sender.send(signal, signal.request_class(**REQUESTS[signal]))
    return sender


def failure(*arguments, **options):
    with pytest.raises(NotDelivered) as caught:
        send(*arguments, **options)
    return caught.value


@pytest.mark.parametrize("signal", Signal)
def test_a_request_arrives_whole_with_its_headers(protocol, signal):
    with receiver_for(protocol) as receiver:
        send(receiver.url, protocol, signal, HEADERS="X-Team=a%20b", COMPRESSION="gzip")
    assert receiver.messages(signal) == [signal.request_class(**REQUESTS[signal])]
    assert receiver.requests[0].headers["x-team"] == "a b"
    assert protocol == "grpc" or receiver.requests[0].headers["content-encoding"] == "gzip"


@pytest.mark.parametrize("signal", Signal)
def test_a_partial_rejection_is_reported_and_not_retried(protocol, signal):
    with receiver_for(protocol, PartialSuccess(2, "too\x1b old")) as receiver:
        error = failure(receiver.url, protocol, signal)
    assert str(error).endswith(f"rejected 2 of 3 {signal.items}: too old")
    assert (error.rejected, error.unreachable, len(receiver.requests)) == (2, False, 1)


def test_a_remark_with_nothing_rejected_is_a_warning(protocol):
    with receiver_for(protocol, PartialSuccess(0, "deprecated")) as receiver:
        sender = send(receiver.url, protocol)
    assert sender.warnings == [f"{sender.describe(Signal.TRACES)}: deprecated"]


@pytest.mark.parametrize(
    "answer",
    [HttpAnswer(200), HttpAnswer(204), HttpAnswer(200, b"{}"), HttpAnswer(200, b'{"partialSuccess":{}}')],
)
def test_an_empty_answer_is_success(answer):
    with HttpReceiver(answer) as receiver:
        assert send(receiver.url).warnings == []


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (HttpAnswer(200, b"<html>Sign in</html>", {"content-type": "text/html"}), "no OTLP response"),
        (HttpAnswer(200, b"<html>Sign in</html>", PROTOBUF), "no OTLP response"),
        (HttpAnswer(200, b"hi"), "no OTLP response"),
        (HttpAnswer(200, b'{"error": "no"}'), "no OTLP response"),
        (HttpAnswer(200, b" " * (5 << 20)), "over the limit"),
        (HttpAnswer(307, b"", {"location": "/v1/traces"}), "redirect to /v1/traces"),
        (HttpAnswer(400, Status(message="no deltas").SerializeToString(), PROTOBUF), "HTTP 400: no deltas"),
        (HttpAnswer(400, b'{"code": 3, "message": "no deltas"}'), "HTTP 400: no deltas"),
        (HttpAnswer(401, f"bad key {PASSWORD}".encode()), "bad key ***. Check the credentials"),
        (HttpAnswer(500, b"", {"retry-after": "1"}), "HTTP 500"),
        (HttpAnswer(429, b"", {"retry-after": "3600"}), "a wait of 3,600 s"),
    ],
)
def test_a_refusal_or_a_doubtful_answer_fails_at_once(answer, cause):
    with HttpReceiver(answer) as receiver:
        error = failure(receiver.url, HEADERS=f"authorization=Bearer {PASSWORD}")
    assert str(error).startswith(f"{receiver.url}/v1/traces did not take traces: ")
    assert cause in str(error)
    assert (error.rejected, len(receiver.requests)) == (None, 1)


def test_a_long_token_that_is_quoted_back_is_hidden():
    token = PASSWORD * 100
    with HttpReceiver(HttpAnswer(401, f"bad key {token}".encode())) as receiver:
        assert PASSWORD not in str(failure(receiver.url, HEADERS=f"authorization=Bearer {token}"))


def test_http_retries_back_off():
    waits = []
    with HttpReceiver(*map(HttpAnswer, (429, 502, 503, 504)), DROP) as receiver:
        send(receiver.url, waits=waits)
    assert waits == pytest.approx([0.25, 0.5, 1, 2, 4], rel=0.2)
    assert len({request.body for request in receiver.requests}) == 1


def test_retry_after_is_obeyed_as_seconds_or_a_date():
    waits = []
    headers = ["7", formatdate(time.time() + 40, usegmt=True), "soon"]
    with HttpReceiver(*(HttpAnswer(503, b"", {"retry-after": each}) for each in headers)) as receiver:
        send(receiver.url, waits=waits)
    assert waits == pytest.approx([7, 35, 1], rel=0.2)


@pytest.mark.parametrize("code", [code for code in StatusCode if code is not StatusCode.OK])
def test_grpc_retries_only_the_codes_of_the_specification(code):
    retried = "CANCELLED DEADLINE_EXCEEDED ABORTED OUT_OF_RANGE UNAVAILABLE DATA_LOSS"
    with GrpcReceiver(GrpcError(code, "why")) as receiver:
        if code.name in retried.split():
            send(receiver.url, "grpc")
            assert len(receiver.requests) == 2
        else:
            assert f"gRPC {code.name}: why" in str(failure(receiver.url, "grpc"))


def test_an_exhausted_grpc_receiver_is_retried_when_it_says_when():
    waits = []
    with GrpcReceiver(GrpcError(StatusCode.RESOURCE_EXHAUSTED, retry_after=2.5)) as receiver:
        send(receiver.url, "grpc", waits=waits)
    assert waits == [2.5]


def test_retries_end():
    waits = []
    with HttpReceiver(default=HttpAnswer(503)) as receiver:
        assert failure(receiver.url, waits=waits).unreachable
    assert 40 < sum(waits) <= 60


def test_a_dead_endpoint_is_given_up_soon(protocol):
    waits = []
    with dead_endpoint() as url:
        error = failure(url, protocol, waits=waits)
    assert error.unreachable
    assert "cannot connect" in str(error) and "receiver is running" in str(error)
    assert sum(waits) <= 2.5


def test_a_silent_receiver_times_out(protocol):
    with receiver_for(protocol, default=HANG) as receiver:
        error = failure(receiver.url, protocol, TIMEOUT=50)
    assert error.unreachable
    assert "OTEL_EXPORTER_OTLP_TIMEOUT" in str(error)


def test_a_signal_that_is_not_taken_is_told_apart():
    with HttpReceiver(HttpAnswer(404)) as http, GrpcReceiver(signals=[Signal.LOGS]) as grpc:
        errors = [failure(http.url), failure(grpc.url, "grpc")]
    assert [(error.unsupported, error.unreachable) for error in errors] == [(True, False)] * 2


def test_the_wrong_protocol_for_a_port_is_pointed_out():
    with HttpReceiver() as http, GrpcReceiver() as grpc:
        assert "--protocol grpc" in str(failure(grpc.url))
        assert "--protocol http/protobuf" in str(failure(http.url, "grpc"))


def test_a_probe_is_one_empty_request():
    with HttpReceiver(HttpAnswer(503)) as receiver, closing(Sender({}, endpoint=receiver.url)) as sender:
        with pytest.raises(NotDelivered, match="HTTP 503"):
            sender.probe(Signal.LOGS)
        sender.probe(Signal.LOGS)
    assert [request.body for request in receiver.requests] == [b"", b""]


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    client = authority.issue_cert("client.example")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    client.cert_chain_pems[0].write_to_path(tmp_path / "client.pem")
    client.private_key_pem.write_to_path(tmp_path / "key.pem")
    return authority


def test_tls_needs_a_trusted_authority(protocol, authority, tmp_path):
    with receiver_for(protocol, authority=authority) as receiver:
        assert "OTEL_EXPORTER_OTLP_CERTIFICATE" in str(failure(receiver.url, protocol))
        assert "https://" in str(failure(receiver.url.replace("https", "http"), protocol))
        send(receiver.url, protocol, CERTIFICATE=tmp_path / "ca.pem")
    assert len(receiver.requests) == 1


def test_mutual_tls_needs_the_client_certificate(protocol, authority, tmp_path):
    trust = {"CERTIFICATE": tmp_path / "ca.pem"}
    identity = {"CLIENT_CERTIFICATE": tmp_path / "client.pem", "CLIENT_KEY": tmp_path / "key.pem"}
    with receiver_for(protocol, authority=authority, mutual=True) as receiver:
        assert "CLIENT_CERTIFICATE" in str(failure(receiver.url, protocol, **trust))
        with pytest.raises(UsageError, match="not a certificate and its key"):
            send(receiver.url, protocol, **trust, **identity | {"CLIENT_CERTIFICATE": tmp_path / "ca.pem"})
        send(receiver.url, protocol, **trust, **identity)
    assert len(receiver.requests) == 1


def test_grpc_is_not_imported_for_http():
    script = "import sys, otel_observe.otlp.sender; print('grpc' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
