"""Malformed, oversized and over-compressed requests, to a processor under a memory cap.

python -m benchmarks.processor.bad_requests [--cap-mib 512] [--at-once 8]
"""

import argparse
import resource
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc

from benchmarks.processor.measuring import conclude, cpu_seconds, peak_mib, show, workspace
from otel_observe.otlp.signals import Signal
from otel_observe.processor.unpacking import MAX_JSON_CONTAINERS, MAX_RECORD_BYTES, MAX_REQUEST_BYTES
from tests.support.generated import generated_session
from tests.support.processor import Processor

PROTOBUF, JSON = {"content-type": "application/x-protobuf"}, {"content-type": "application/json"}
GZIP = PROTOBUF | {"content-encoding": "gzip"}
QUICK_SECONDS = 1


def deflated_zeros(mebibytes):
    stream = zlib.compressobj(1, wbits=31)
    return b"".join(stream.compress(bytes(1 << 20)) for _ in range(mebibytes)) + stream.flush()


def filled(unit):
    return unit * (MAX_REQUEST_BYTES // len(unit))


def span_of_empty_links(count):
    request = Signal.TRACES.request_class()
    span = request.resource_spans.add().scope_spans.add().spans.add()
    span.MergeFromString(b"\x6a\x00" * count)
    return request.SerializeToString()


def post(processor, body, headers):
    reply = processor.request("POST", "/v1/traces", body, headers)
    if reply.status == 200 and headers is PROTOBUF:
        return "200, rejected" if reply.body else "200"
    return str(reply.status)


def call(processor, body, compression=None):
    with grpc.insecure_channel(processor.grpc_url.removeprefix("http://")) as channel:
        try:
            channel.unary_unary(f"/{Signal.TRACES.grpc_service}/Export")(body, compression=compression)
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


def cases():
    """Each with its name, its answer and a function that sends it."""
    objects = b'{"resourceSpans":[{"scopeSpans":[{"spans":[%s{"name":1}]}]}]}'
    for name, answer, body, headers in (
        ("16 MiB that is not protobuf", "400", filled(b"\xff"), PROTOBUF),
        ("JSON 200,000 deep", "400", b"[" * 200_000, JSON),
        (
            "the most JSON objects, the last wrong",
            "400",
            objects % (b"{}," * (MAX_JSON_CONTAINERS - 9)),
            JSON,
        ),
        ("5 million JSON objects", "413", objects % (b"{}," * 5_000_000), JSON),
        ("64 MiB", "413", bytes(64 << 20), PROTOBUF),
        ("1 GiB as gzip", "413", deflated_zeros(1024), GZIP),
        ("8 million empty resources", "413", filled(b"\x0a\x00"), PROTOBUF),
        ("8 million empty spans", "413", filled(b"\x0a\x66\x12\x64" + b"\x12\x00" * 50), PROTOBUF),
        ("a span of 2 million links", "200, rejected", span_of_empty_links(MAX_RECORD_BYTES), PROTOBUF),
        (
            "the largest span of links allowed",
            "200",
            span_of_empty_links(MAX_RECORD_BYTES // 2 - 9),
            PROTOBUF,
        ),
    ):
        yield f"HTTP, {name}", answer, partial(post, body=body, headers=headers)
    for name, answer, body, compression in (
        ("16 MiB that is not protobuf", "INVALID_ARGUMENT", filled(b"\xff"), None),
        ("64 MiB", "RESOURCE_EXHAUSTED", bytes(64 << 20), None),
        ("8 million empty resources", "RESOURCE_EXHAUSTED", filled(b"\x0a\x00"), None),
    ):
        yield f"gRPC, {name}", answer, partial(call, body=body, compression=compression)
    yield (
        "gRPC, 256 MiB as gzip",
        "RESOURCE_EXHAUSTED",
        partial(call, body=bytes(256 << 20), compression=grpc.Compression.Gzip),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cap-mib", type=int, default=512, help="RLIMIT_DATA, which counts threads' stacks too"
    )
    parser.add_argument("--at-once", type=int, default=8, help="copies of each request in the second round")
    options = parser.parse_args()
    right, slowest, sent = [], 0, 0
    with (
        workspace() as (folder, _),
        Processor(folder) as processor,
        ThreadPoolExecutor(options.at_once) as pool,
    ):
        resource.prlimit(processor.process.pid, resource.RLIMIT_DATA, (options.cap_mib << 20,) * 2)
        for name, expected, send in cases():
            # The sender's own time, as in compressing, is no part of it.
            before, answer = cpu_seconds(processor), send(processor)
            seconds = cpu_seconds(processor) - before
            together = set(pool.map(send, [processor] * options.at_once))
            show(name, f"{answer:<20}{seconds:.2f} s of CPU, peak so far {peak_mib(processor):.0f} MiB")
            right.append(answer == expected and together <= {expected, "503", "UNAVAILABLE"})
            slowest, sent = max(slowest, seconds), sent + 1
            processor.send([generated_session(sent)], "grpc" if name.startswith("gRPC") else "http/protobuf")
        stored, log = processor.report().sessions, processor.log
    conclude(
        {
            "each is answered as the specification says": all(right),
            f"each takes the processor under {QUICK_SECONDS} s of CPU": slowest < QUICK_SECONDS,
            "the good request after each is stored": stored == sent,
            "the log has no traceback": "Traceback" not in log,
        }
    )


if __name__ == "__main__":
    main()
