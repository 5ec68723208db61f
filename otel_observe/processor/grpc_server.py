"""OTLP in over gRPC."""

import asyncio
from functools import partial
from typing import Any

import grpc

from otel_observe.model.errors import ObserveError
from otel_observe.otlp.signals import Signal
from otel_observe.processor.guards import Access, Tokens
from otel_observe.processor.health import Health
from otel_observe.processor.ingest import Ingest
from otel_observe.processor.refusals import Reason, RefusedError
from otel_observe.processor.settings import Address, Settings
from otel_observe.processor.unpacking import MAX_REQUEST_BYTES, Payload

UPLOAD_SECONDS = 60
# A message's size is not known until all of it is in memory.
_UPLOADS_AT_ONCE = 4
_OPTIONS = (
    # By default a second processor would share the port, and get half of the requests.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    # gRPC would inflate a message whole before it looks at the size.
    ("grpc.per_message_decompression", 0),
    # A call that waits its turn buffers no more than a fixed window.
    ("grpc.http2.bdp_probe", 0),
)
# No OTLP request starts with either byte.
_ENCODINGS = {b"\x1f": "gzip", b"\x78": "deflate"}


class GrpcApi:
    def __init__(self, ingest: Ingest, health: Health, tokens: Tokens) -> None:
        self._ingest = ingest
        self._health = health
        self._tokens = tokens
        self._uploads = asyncio.Semaphore(_UPLOADS_AT_ONCE)

    async def start(self, address: Address, settings: Settings) -> tuple[grpc.aio.Server, Address]:
        # Taken as streams, which look the same on the wire, so that a token is checked before any reading.
        handlers = [
            grpc.method_handlers_generic_handler(
                signal.grpc_service,
                {"Export": grpc.stream_unary_rpc_method_handler(partial(self._export, signal))},
            )
            for signal in Signal
        ]
        server = grpc.aio.server(handlers=handlers, options=_OPTIONS)
        try:
            if settings.tls_cert and settings.tls_key:
                pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
                port = server.add_secure_port(str(address), grpc.ssl_server_credentials([pair]))
            else:
                port = server.add_insecure_port(str(address))
        except RuntimeError:
            raise ObserveError(f"cannot listen for gRPC on {address}") from None
        await server.start()
        return server, Address(address.host, port)

    async def _export(self, signal: Signal, _requests: object, context: Any) -> bytes:
        try:
            self._tokens.check(dict(context.invocation_metadata()).get("authorization", ""), Access.WRITE)
            body = await self._message(context)
            with self._ingest.room() as claim:
                claim(len(body))
                payload = Payload(signal, body, encoding=_ENCODINGS.get(body[:1], "identity"))
                response = await asyncio.wrap_future(self._ingest.submit(payload))
            return bytes(response.SerializeToString())
        except RefusedError as refusal:
            # The traceback would keep the request's bytes until the next garbage collection.
            refusal.__traceback__ = None
            self._health.refused.labels(refusal.reason.label).inc()
            context.set_code(grpc.StatusCode[refusal.reason.grpc_code])
            context.set_details(str(refusal))
            return b""

    async def _message(self, context: Any) -> bytes:
        try:
            async with asyncio.timeout(UPLOAD_SECONDS), self._uploads:
                body = await context.read()
        except TimeoutError:
            raise RefusedError(Reason.OVERLOADED, "the request did not arrive in time; try again") from None
        if not isinstance(body, bytes):
            raise RefusedError(Reason.MALFORMED, "the call held no whole message")
        return body
