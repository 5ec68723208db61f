"""The `OTEL_*` variables, read as the specification defines them. An empty variable is unset."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from otel_observe.model.errors import UsageError
from otel_observe.otlp.addresses import Tls, check_url, display_url, is_loopback, split_credentials
from otel_observe.otlp.signals import Signal

PROTOCOLS = ("http/protobuf", "grpc", "http/json")
DEFAULT_TIMEOUT_MS = 10_000
_LONGEST_TIMEOUT_MS = 2**31 - 1
_PREFIX = "OTEL_EXPORTER_OTLP_"
_HEADER_NAME = re.compile(r"[a-z0-9!#$%&'*+.^_`|~-]+")
_GRPC_HEADER_NAME = re.compile(r"[a-z0-9._-]+")


@dataclass(frozen=True)
class Endpoint:
    """Where and how one signal is sent."""

    url: str = field(repr=False)  # always has a scheme and never a user; its query may hold a key
    protocol: str
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    gzip: bool
    timeout: float  # seconds for one request
    tls: Tls
    configured: bool  # False when the address is only the specification's default

    @property
    def display(self) -> str:
        return display_url(self.url)


def resource_attributes(environ: Mapping[str, str]) -> dict[str, str]:
    name = "OTEL_RESOURCE_ATTRIBUTES"
    attributes = {unquote(key): value for key, value in _pairs(name, environ.get(name, ""))}
    service = environ.get("OTEL_SERVICE_NAME", "").strip()
    attributes["service.name"] = service or attributes.get("service.name") or "otel-observe"
    # Bytes that are not UTF-8 reach us as surrogates, which protobuf refuses.
    return {_encodable(key): _encodable(value) for key, value in attributes.items()}


def resolve_endpoint(
    signal: Signal, environ: Mapping[str, str], *, endpoint: str | None = None, protocol: str | None = None
) -> Endpoint:
    """Arguments win over a signal's own variables, and those over the general ones."""
    variables = _Variables(signal, environ)
    source, protocol = ("--protocol", protocol) if protocol else variables.get("PROTOCOL")
    protocol = _choice(source, protocol, PROTOCOLS) or PROTOCOLS[0]
    source, address = ("--endpoint", endpoint.strip()) if endpoint else variables.get("ENDPOINT")
    url = address or f"http://localhost:{4317 if protocol == 'grpc' else 4318}"
    if "://" not in url:
        url = f"{_implied_scheme(source, url, protocol, variables)}://{url}"
    check_url(url, source)
    url, credentials = split_credentials(url)
    if protocol == "grpc":
        url = urlsplit(url)._replace(path="", query="", fragment="").geturl()
    elif source != variables.own("ENDPOINT"):
        url = _with_path(url, signal)
    return Endpoint(
        url=url,
        protocol=protocol,
        headers=tuple((credentials | _headers(*variables.get("HEADERS"), protocol)).items()),
        gzip=_choice(*variables.get("COMPRESSION"), ("gzip", "none")) == "gzip",
        timeout=_timeout(*variables.get("TIMEOUT")),
        tls=_tls(variables) if url.startswith("https:") else Tls(),
        configured=bool(address),
    )


@dataclass(frozen=True)
class _Variables:
    signal: Signal
    environ: Mapping[str, str]

    def own(self, setting: str) -> str:
        return f"{_PREFIX}{self.signal.name}_{setting}"

    def get(self, setting: str) -> tuple[str, str]:
        """The name of the variable that applies, and its value."""
        name = self.own(setting)
        if not self.environ.get(name, "").strip():
            name = _PREFIX + setting
        return name, self.environ.get(name, "").strip()


def _choice(source: str, value: str, allowed: tuple[str, ...]) -> str:
    if value and value.lower() not in allowed:
        raise UsageError(f"{source} must be one of {', '.join(allowed)}, not {value!r:.40}")
    return value.lower()


def _implied_scheme(source: str, address: str, protocol: str, variables: _Variables) -> str:
    if protocol == "grpc":
        return "http" if _choice(*variables.get("INSECURE"), ("true", "false")) == "true" else "https"
    check_url(f"http://{address}", source)
    if is_loopback(urlsplit(f"//{address}").hostname or ""):
        return "http"
    raise UsageError(f"{source} must start with http:// or https://")


def _with_path(url: str, signal: Signal) -> str:
    """A base URL plus the signal's path. A pasted `/v1/traces` is taken for the base that it ends."""
    parts = urlsplit(url)
    base = re.sub(r"/v1/(?:traces|logs|metrics)$", "", parts.path.rstrip("/"))
    return parts._replace(path=base + signal.path, fragment="").geturl()


def _pairs(name: str, text: str) -> list[tuple[str, str]]:
    pairs = []
    for number, entry in enumerate(text.split(","), 1):
        key, equals, value = entry.partition("=")
        if equals and key.strip():
            pairs.append((key.strip(), unquote(value.strip())))
        elif entry.strip():
            # The entry is not shown, since it may be a credential.
            raise UsageError(f"{name}: entry {number} is not key=value (write a comma in a value as %2C)")
    return pairs


def _headers(name: str, text: str, protocol: str) -> dict[str, str]:
    valid_name = _GRPC_HEADER_NAME if protocol == "grpc" else _HEADER_NAME
    headers = {}
    for number, (key, value) in enumerate(_pairs(name, text), 1):
        if not valid_name.fullmatch(key.lower()):
            raise UsageError(f"{name}: entry {number} does not start with a header name and '='")
        if not (value.isascii() and value.isprintable()):
            raise UsageError(f"{name}: the value of entry {number} must be printable ASCII")
        headers[key.lower()] = value.strip()
    return headers


def _timeout(name: str, text: str) -> float:
    if not re.fullmatch(r"[0-9]{0,18}", text):
        raise UsageError(f"{name} must be a whole number of milliseconds, not {text!r:.40}")
    milliseconds = int(text or DEFAULT_TIMEOUT_MS) or _LONGEST_TIMEOUT_MS  # 0 means no limit
    return min(milliseconds, _LONGEST_TIMEOUT_MS) / 1000


def _tls(variables: _Variables) -> Tls:
    authority, certificate, key = (
        _pem_file(*variables.get(setting)) for setting in ("CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY")
    )
    if bool(certificate) != bool(key):
        raise UsageError(f"{_PREFIX}CLIENT_CERTIFICATE and {_PREFIX}CLIENT_KEY must be set together")
    return Tls(authority, certificate, key)


def _pem_file(name: str, path: str) -> str | None:
    if not path:
        return None
    if "-----BEGIN" in path:
        raise UsageError(f"{name} must be the path of a PEM file, not its contents")
    try:
        with Path(path).open("rb") as file:
            contents = file.read(1 << 22)
    except OSError as error:
        raise UsageError(f"{name}: cannot read {path!r:.200}: {error.strerror}") from None
    if b"-----BEGIN" not in contents:
        raise UsageError(f"{name}: {path!r} is not a PEM file")
    if re.search(rb"BEGIN ENCRYPTED|Proc-Type: 4,ENCRYPTED", contents):
        raise UsageError(f"{name}: {path!r} is protected by a passphrase; give an unencrypted key")
    return path


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
