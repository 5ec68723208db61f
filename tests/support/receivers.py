"""Real OTLP receivers on free loopback ports, which record what arrives and answer from a script.

with HttpReceiver(HttpAnswer(503)) as receiver:  # one 503, then success
    Sender({}, endpoint=receiver.url).send(Signal.TRACES, request)
    assert receiver.spans()
"""

import gzip
import socket
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from otel_observe.otlp.json_codec import from_json, to_json
from otel_observe.otlp.signals import Signal


@dataclass
class Received:
    signal: Signal | None
    path: str
    headers: dict  # names in lower case
    body: bytes  # decompressed
    message: object = None


@dataclass
class HttpAnswer:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)


@dataclass
class GrpcError:
    code: grpc.StatusCode
    message: str = ""
    retry_after: float | None = None


@dataclass
class PartialSuccess:
    rejected: int
    message: str = ""


HANG = "say nothing until the receiver stops"
DROP = "close the HTTP connection without an answer"


class _Receiver:
    """Answers come from `script`, one a request; after that from `default`, where None is success."""

    def __init__(self, script, default):
        self.script = list(script)
        self.default = default
        self.requests = []
        self._stopping = threading.Event()

    def messages(self, signal):
        """Every request of that signal, accepted or not."""
        return [each.message for each in self.requests if each.signal is signal]

    def spans(self):
        resources = [each for request in self.messages(Signal.TRACES) for each in request.resource_spans]
        return [span for each in resources for scope in each.scope_spans for span in scope.spans]

    def log_records(self):
        resources = [each for request in self.messages(Signal.LOGS) for each in request.resource_logs]
        return [record for each in resources for scope in each.scope_logs for record in scope.log_records]

    def metrics(self):
        resources = [each for request in self.messages(Signal.METRICS) for each in request.resource_metrics]
        return [metric for each in resources for scope in each.scope_metrics for metric in scope.metrics]

    def _answer(self, received):
        self.requests.append(received)
        answer = self.script.pop(0) if self.script else self.default
        if answer is HANG:
            self._stopping.wait()
        return answer

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def _response(signal, answer):
    if isinstance(answer, PartialSuccess):
        fields = {signal.rejected_field: answer.rejected, "error_message": answer.message}
        return signal.response_class(partial_success=fields)
    return signal.response_class()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        signal = next((each for each in Signal if urlsplit(self.path).path.endswith(each.path)), None)
        is_json = "json" in self.headers.get("content-type", "")
        headers = {name.lower(): value for name, value in self.headers.items()}
        received = Received(signal, self.path, headers, body)
        if signal:
            kind = signal.request_class
            received.message = from_json(body, kind) if is_json else kind.FromString(body)
        answer = self.server.receiver._answer(received)
        if answer in (DROP, HANG):
            self.close_connection = True
        elif isinstance(answer, HttpAnswer):
            self._write(answer)
        elif signal:
            response = _response(signal, answer)
            body = to_json(response) if is_json else response.SerializeToString()
            self._write(HttpAnswer(200, body, {"content-type": headers["content-type"]}))
        else:
            self._write(HttpAnswer(404))

    do_GET = do_POST

    def _write(self, answer):
        self.send_response(answer.status)
        for name, value in ({"content-length": len(answer.body)} | answer.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        """Clients hang up and fail handshakes on purpose; any other fault is printed."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class HttpReceiver(_Receiver):
    """Takes protobuf and JSON. A trustme `authority` gives TLS; `mutual` demands a client certificate."""

    def __init__(self, *script, default=None, authority=None, mutual=False):
        super().__init__(script, default)
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            if mutual:
                authority.configure_trust(context)
                context.verify_mode = ssl.CERT_REQUIRED
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()


class GrpcReceiver(_Receiver):
    """Signals left out of `signals` are UNIMPLEMENTED. TLS is as for HttpReceiver."""

    def __init__(self, *script, default=None, authority=None, mutual=False, signals=tuple(Signal)):
        super().__init__(script, default)
        handlers = [
            grpc.method_handlers_generic_handler(
                signal.grpc_service,
                {"Export": grpc.unary_unary_rpc_method_handler(partial(self._export, signal))},
            )
            for signal in signals
        ]
        self._server = grpc.server(ThreadPoolExecutor(4), handlers, options=[("grpc.so_reuseport", 0)])
        if authority:
            leaf = authority.issue_cert("127.0.0.1")
            pair = (leaf.private_key_pem.bytes(), leaf.cert_chain_pems[0].bytes())
            credentials = grpc.ssl_server_credentials([pair], authority.cert_pem.bytes(), mutual)
            self.port = self._server.add_secure_port("127.0.0.1:0", credentials)
        else:
            self.port = self._server.add_insecure_port("127.0.0.1:0")
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{self.port}"
        self._server.start()

    def _export(self, signal, body, context):
        message = signal.request_class.FromString(body)
        path = f"/{signal.grpc_service}/Export"
        answer = self._answer(Received(signal, path, dict(context.invocation_metadata()), body, message))
        if isinstance(answer, GrpcError):
            if answer.retry_after is not None:
                info, status = RetryInfo(), Status(code=answer.code.value[0], message=answer.message)
                info.retry_delay.FromMilliseconds(int(answer.retry_after * 1000))
                status.details.add().Pack(info)
                context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
            context.abort(answer.code, answer.message)
        return _response(signal, answer).SerializeToString()

    def close(self):
        self._stopping.set()
        self._server.stop(None).wait()


@contextmanager
def dead_endpoint():
    """The URL of a loopback port that refuses connections, held so that nobody else can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
