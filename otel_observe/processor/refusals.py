"""Why a request is refused, with the answer that each protocol gives."""

from enum import Enum

RETRY_SECONDS = 1


class Reason(Enum):
    MALFORMED = ("malformed", 400, "INVALID_ARGUMENT")
    UNAUTHENTICATED = ("unauthenticated", 401, "UNAUTHENTICATED")
    FORBIDDEN = ("forbidden", 403, "PERMISSION_DENIED")
    TOO_LARGE = ("too_large", 413, "RESOURCE_EXHAUSTED")
    UNSUPPORTED = ("unsupported", 415, "UNIMPLEMENTED")
    # Senders try these again.
    OVERLOADED = ("overloaded", 503, "UNAVAILABLE")
    STORE = ("store", 503, "UNAVAILABLE")

    def __init__(self, label: str, http_status: int, grpc_code: str) -> None:
        self.label = label
        self.http_status = http_status
        self.grpc_code = grpc_code


class RefusedError(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
