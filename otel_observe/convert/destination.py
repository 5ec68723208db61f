"""Where a conversion goes, and which signals go there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from otel_observe.convert.receipts import Receipts, digest
from otel_observe.model.errors import UsageError
from otel_observe.otlp.archive import Archive
from otel_observe.otlp.delivery import Sink
from otel_observe.otlp.settings import resolve_endpoint, resource_attributes
from otel_observe.otlp.signals import Signal

# Short enough that steps arrive within 5 seconds of the end of an outage.
WATCH_BACKOFF_SECONDS = 2.0
_SIZE_NOTE = b"size"


@dataclass
class Destination:
    sink: Sink
    # For each signal that is sent, what its receipts are kept under.
    keys: dict[Signal, bytes]
    resource: dict[str, str]
    # Signals that are not sent, with the reason.
    left_out: dict[Signal, str] = field(default_factory=dict)

    def address(self, signal: Signal) -> str:
        """Where the signal goes, less the path that only tells it from the other signals."""
        return self.sink.describe(signal).replace(signal.path, "")

    def check_receipts(self, receipts: Receipts) -> None:
        """Receipts for an archive hold only while its files are as we left them."""
        for signal, key in self.keys.items():
            if isinstance(self.sink, Archive) and receipts.notes(key).get(_SIZE_NOTE) != _stamp(
                self.sink, signal
            ):
                receipts.forget(key)

    def seal_receipts(self, receipts: Receipts) -> None:
        for signal, key in self.keys.items():
            if isinstance(self.sink, Archive):
                receipts.set_notes(key, [(_SIZE_NOTE, _stamp(self.sink, signal))])


def _wanted(metrics: bool) -> list[Signal]:
    return [signal for signal in Signal if metrics or signal is not Signal.METRICS]


def _key(*facts: object) -> bytes:
    return digest(repr(facts).encode(errors="backslashreplace"))


def _stamp(archive: Archive, signal: Signal) -> bytes:
    try:
        status = archive.path(signal).stat()
    except OSError:
        return b"missing"
    return _key(status.st_size, status.st_mtime_ns)


def to_sink(sink: Sink, environ: Mapping[str, str], *, metrics: bool = False) -> Destination:
    resource = resource_attributes(environ)
    keys = {signal: _key(signal.label, sink.describe(signal)) for signal in _wanted(metrics)}
    return Destination(sink, keys, resource)


def to_archive(folder: Path, environ: Mapping[str, str], *, metrics: bool = False) -> Destination:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: the output must be a folder")
    destination = to_sink(Archive(folder), environ, metrics=metrics)
    destination.keys = {signal: _key(signal.label, str(folder.resolve())) for signal in destination.keys}
    return destination


def to_endpoint(
    endpoint: str | None,
    protocol: str | None,
    environ: Mapping[str, str],
    *,
    metrics: bool = False,
    watch: bool = False,
) -> Destination:
    from otel_observe.otlp.sender import LONGEST_BACKOFF, Sender

    endpoints = {
        signal: resolve_endpoint(signal, environ, endpoint=endpoint, protocol=protocol)
        for signal in _wanted(metrics)
    }
    backoff = WATCH_BACKOFF_SECONDS if watch else LONGEST_BACKOFF
    sender = Sender(environ, endpoint=endpoint, protocol=protocol, longest_backoff=backoff)
    destination = Destination(sender, {}, resource_attributes(environ))
    has_own_address = any(each.configured for each in endpoints.values())
    for signal, each in endpoints.items():
        variable = f"OTEL_{signal.label.upper()}_EXPORTER"
        if environ.get(variable, "").strip().lower() == "none":
            destination.left_out[signal] = f"{variable} is none"
        elif has_own_address and not each.configured:
            destination.left_out[signal] = "no endpoint is set for them"
        else:
            # Headers can pick a tenant.
            destination.keys[signal] = _key(signal.label, each.url, sorted(each.headers))
    if not destination.keys:
        raise UsageError(f"nothing would be sent: {'; '.join(destination.left_out.values())}")
    return destination
