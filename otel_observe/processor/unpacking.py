"""A request's bytes as messages, in bounded time and memory whatever they hold.

Two bytes of protobuf can ask for a whole empty span, so a parsed request can be a hundred times its size.
Large ones are therefore cut into pieces, each a valid request, and parsed one at a time.
"""

import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from otel_observe.otlp.json_codec import from_json
from otel_observe.otlp.signals import Signal
from otel_observe.processor.refusals import Reason, RefusedError

MAX_REQUEST_BYTES = 16 << 20
MAX_RECORD_BYTES = 2 << 20
MAX_RECORDS = 200_000
MAX_JSON_CONTAINERS = 300_000
MAX_JSON_VALUES = 1_000_000
PIECE_BYTES = 256 << 10
ENCODINGS = {"identity": None, "gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}

# The tag of the list at each level: resources, their scopes, and their spans or log records.
_LISTS = (0x0A, 0x12, 0x12)
_FIXED_SIZES = {1: 8, 5: 4}
_MAX_GZIP_MEMBERS = 100


class Payload(NamedTuple):
    signal: Signal
    body: bytes | bytearray
    is_json: bool = False
    encoding: str = "identity"


def too_large(what: str = f"{MAX_REQUEST_BYTES >> 20} MiB") -> RefusedError:
    return RefusedError(Reason.TOO_LARGE, f"a request may hold at most {what}; send smaller batches")


def unpack(payload: Payload, reject: Callable[[str], None]) -> Iterator[Any]:
    """Requests that together hold the payload's records. `reject` hears of each that is too large."""
    data = _decompress(payload.body, payload.encoding)
    request_class = payload.signal.request_class
    try:
        if payload.is_json:
            if (
                data.count(b"{") + data.count(b"[") > MAX_JSON_CONTAINERS
                or data.count(b",") > MAX_JSON_VALUES
            ):
                raise too_large(f"{MAX_JSON_CONTAINERS:,} JSON objects and {MAX_JSON_VALUES:,} values")
            yield from_json(bytes(data or b"{}"), request_class)
            return
        cutter = _Cutter(reject)
        for piece in cutter.cut(memoryview(data), 0):
            request = request_class.FromString(piece)
            cutter.count_parsed(request)
            yield request
    except (DecodeError, ValueError, IndexError) as error:
        cause = error if payload.is_json else "its protobuf cannot be read"
        raise RefusedError(
            Reason.MALFORMED, f"not an OTLP request of {payload.signal.items}: {cause}"
        ) from None


def _decompress(body: bytes | bytearray, encoding: str) -> bytes | bytearray:
    window = ENCODINGS[encoding]
    if window is None:
        return body
    data = b""
    try:
        for _ in range(_MAX_GZIP_MEMBERS):
            if not body:
                return data
            stream = zlib.decompressobj(window)
            data += stream.decompress(body, MAX_REQUEST_BYTES + 1 - len(data))
            if len(data) > MAX_REQUEST_BYTES:
                raise too_large(f"{MAX_REQUEST_BYTES >> 20} MiB after decompression")
            if not stream.eof:
                break
            body = stream.unused_data
    except zlib.error:
        pass
    raise RefusedError(Reason.MALFORMED, f"the request is not valid {encoding}")


class _Cutter:
    def __init__(self, reject: Callable[[str], None]) -> None:
        self._reject = reject
        self._walked = self._parsed = self._repeated_bytes = 0

    def cut(self, message: memoryview, level: int) -> Iterator[bytes]:
        """Each piece has all of the message's other fields, and some of its list."""
        if len(message) <= PIECE_BYTES:
            yield bytes(message)
            return
        items, head = self._fields(message, _LISTS[level])
        for part in self._parts(message, items, level):
            self._repeated_bytes += len(head)
            if len(head) > PIECE_BYTES or self._repeated_bytes > 4 * MAX_REQUEST_BYTES:
                raise too_large(f"{PIECE_BYTES >> 10} KiB about one resource or scope")
            yield head + part

    def count_parsed(self, request: Any) -> None:
        """Small resources and scopes are not walked, so what they hold is counted here."""
        lists = [request]
        for _ in _LISTS:
            lists = [item for holder in lists for item in self._counted(holder)]

    def _counted(self, holder: Any) -> Any:
        for field, items in holder.ListFields():
            if field.name.startswith(("resource_", "scope_", "spans", "log_records")):
                self._parsed += len(items)
                _check_count(self._parsed)
                return () if field.name in ("spans", "log_records") else items
        return ()

    def _parts(self, message: memoryview, items: list[tuple[int, int, int]], level: int) -> Iterator[bytes]:
        part = bytearray()
        for start, content, end in items:
            if part and len(part) + end - start > PIECE_BYTES:
                yield bytes(part)
                part.clear()
            if end - content > PIECE_BYTES and level + 1 < len(_LISTS):
                for inner in self.cut(message[content:end], level + 1):
                    yield bytes([_LISTS[level]]) + _varint_bytes(len(inner)) + inner
            elif end - content > MAX_RECORD_BYTES:
                self._reject(f"a record is over {MAX_RECORD_BYTES >> 20} MiB")
            else:
                part += message[start:end]
        if part:
            yield bytes(part)

    def _fields(self, message: memoryview, list_tag: int) -> tuple[list[tuple[int, int, int]], bytes]:
        """Where each item of the list starts, has its content and ends; and all other fields."""
        items, head, start = [], bytearray(), 0
        while start < len(message):
            self._walked += 1
            _check_count(self._walked)
            tag, content = _varint(message, start)
            if tag & 7 == 2:
                size, content = _varint(message, content)
                end = content + size
            else:
                end = _varint(message, content)[1] if tag & 7 == 0 else content + _FIXED_SIZES.get(tag & 7, 0)
            if tag < 8 or tag & 7 not in (0, 1, 2, 5) or end > len(message):
                raise DecodeError
            if tag == list_tag:
                items.append((start, content, end))
            else:
                head += message[start:end]
            start = end
        return items, bytes(head)


def _check_count(count: int) -> None:
    if count > MAX_RECORDS:
        raise too_large(f"{MAX_RECORDS:,} records")


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
    raise DecodeError


def _varint_bytes(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint_bytes(value >> 7)
