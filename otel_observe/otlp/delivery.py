"""What senders, transports and archives have in common."""

from dataclasses import dataclass
from typing import Protocol

from google.protobuf.message import Message

from otel_observe.model.errors import ObserveError
from otel_observe.otlp.signals import Signal

MAX_RESPONSE_BYTES = 4 << 20  # as the OTLP specification advises


class Sink(Protocol):
    def send(self, signal: Signal, request: Message) -> None:
        """Returns once the whole request is accepted; else raises NotDelivered."""

    def close(self) -> None: ...

    def describe(self, signal: Signal) -> str:
        """Where the signal goes, fit to show."""


class NotDelivered(ObserveError):
    """A request, or part of it, was not accepted."""

    def __init__(
        self,
        message: str,
        *,
        rejected: int | None = None,
        unreachable: bool = False,
        unsupported: bool = False,
    ) -> None:
        super().__init__(message)
        self.rejected = rejected  # the count, when the receiver kept the rest
        self.unreachable = unreachable  # further requests are not worth trying for now
        self.unsupported = unsupported  # the endpoint does not take this signal


@dataclass
class Failure(Exception):
    """One attempt failed. A transport says how; the sender decides what follows."""

    cause: str
    advice: str = ""
    retryable: bool = False
    retry_after: float | None = None  # seconds that the server asked for
    unreachable: bool = False  # no OTLP receiver answered
    unsupported: bool = False


class Transport(Protocol):
    def export(self, request: Message) -> Message:
        """One attempt: the receiver's response, or Failure."""

    def close(self) -> None: ...


CHECK_ADDRESS = "Check the address, and that the receiver is running."
CHECK_CREDENTIALS = "Check the credentials in OTEL_EXPORTER_OTLP_HEADERS."
CHECK_SIZE = "Raise the receiver's limit on the size of a request."
CHECK_TIMEOUT = "If the receiver is only slow, raise OTEL_EXPORTER_OTLP_TIMEOUT (milliseconds)."
CHECK_TLS = (
    "Use http:// if the receiver has no TLS. OTEL_EXPORTER_OTLP_CERTIFICATE names a private authority;"
    " OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY identify this client."
)


def tls_advice(secure: bool) -> str:
    """For a receiver that hangs up, which is all that many do about a missing handshake or certificate."""
    if secure:
        return "If it needs a client certificate, set OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY."
    return "If it needs TLS, use https://."
