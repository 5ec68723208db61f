"""An HTTP client with TLS and proxy settings, bounded replies and errors that a person can act on.

It neither retries nor follows redirects, and no message of its holds a credential.
"""

import ssl
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from http.client import BadStatusLine, HTTPException, RemoteDisconnected
from typing import Any
from urllib.parse import urlsplit

import msgspec
import urllib3
from urllib3 import exceptions

from otel_observe._version import __version__
from otel_observe.model.errors import ObserveError, UsageError
from otel_observe.otlp.addresses import Tls, check_url, display_url, printable, proxy_for, split_credentials

USER_AGENT = f"otel-observe/{__version__}"
CONNECT_SECONDS = 3.0
MAX_REPLY_BYTES = 64 << 20


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]  # names match in any case
    body: bytes

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()


class HttpError(ObserveError):
    """No usable reply came. `kind` is connect, dropped, timeout, tls, not-http, body or status."""

    def __init__(self, url: str, cause: str, kind: str, status: int | None = None) -> None:
        super().__init__(f"{display_url(url)}: {cause}")
        self.cause = cause
        self.kind = kind
        self.status = status


class HttpClient:
    """Keeps connections open between requests. `user:password@` in a URL becomes basic authentication."""

    def __init__(self, environ: Mapping[str, str], *, tls: Tls | None = None, timeout: float = 30.0) -> None:
        self._environ = environ
        self._tls = tls or Tls()
        self._timeout = timeout
        self._pools: dict[tuple[str, str | None], urllib3.PoolManager] = {}

    def request(
        self,
        method: str,
        url: str,
        *,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> Reply:
        """The reply, whatever its status. `max_bytes` applies after decompression."""
        check_url(url, "the address")
        url, credentials = split_credentials(url)
        given = {name.lower(): value for name, value in (headers or {}).items()}
        if body is not None:
            given["content-length"] = str(len(body))
        deadline = time.monotonic() + self._timeout
        proxy = proxy_for(url, self._environ)
        try:
            response = self._pool(urlsplit(url).scheme, proxy).urlopen(
                method,
                url,
                body=_in_pieces(body, deadline) if body else body,
                headers={"user-agent": USER_AGENT} | credentials | given,
                timeout=urllib3.Timeout(connect=min(CONNECT_SECONDS, self._timeout), read=self._timeout),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            return Reply(response.status, response.headers, _read(response, url, max_bytes, deadline))
        except (exceptions.HTTPError, HTTPException, OSError) as error:
            cause, kind = _explain(error, self._timeout)
            via = f" (through the proxy {display_url(proxy)})" if proxy else ""
            raise HttpError(url, cause + via, kind) from None

    def get_json(self, url: str, *, headers: Mapping[str, str] | None = None) -> Any:
        """The JSON of a 200 reply; anything else raises HttpError."""
        reply = self.request("GET", url, headers={"accept": "application/json", **(headers or {})})
        if reply.status != 200:
            raise HttpError(url, describe_status(reply), "status", reply.status)
        try:
            return msgspec.json.decode(reply.body)
        except (ValueError, msgspec.DecodeError, RecursionError):
            cause = f"the answer is {printable(reply.media_type) or 'of no stated type'}, not valid JSON"
            raise HttpError(url, cause, "body") from None

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].clear()

    def _pool(self, scheme: str, proxy: str | None) -> urllib3.PoolManager:
        if (scheme, proxy) not in self._pools:
            context = tls_context(self._tls) if scheme == "https" else None
            if proxy:
                address, credentials = split_credentials(proxy)
                headers = {f"proxy-{name}": value for name, value in credentials.items()}
                pool: urllib3.PoolManager = urllib3.ProxyManager(
                    address, proxy_headers=headers, ssl_context=context
                )
            else:
                pool = urllib3.PoolManager(ssl_context=context)
            self._pools[scheme, proxy] = pool
        return self._pools[scheme, proxy]


def tls_context(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.authority)
    except OSError:
        raise UsageError(f"{tls.authority!r} holds no usable certificate") from None
    try:
        if tls.client_certificate:
            context.load_cert_chain(tls.client_certificate, tls.client_key, password="")
    except OSError:
        files = f"{tls.client_certificate!r} and {tls.client_key!r}"
        raise UsageError(f"{files} are not a certificate and its key") from None
    return context


def _in_pieces(body: bytes, deadline: float) -> Iterator[bytes]:
    """urllib3 allows each write only the time for connecting, too little for a whole body on a slow link."""
    for start in range(0, len(body), 1 << 15):
        if time.monotonic() > deadline:
            raise TimeoutError
        yield body[start : start + (1 << 15)]


def _read(response: urllib3.BaseHTTPResponse, url: str, max_bytes: int, deadline: float) -> bytes:
    body = bytearray()
    try:
        while chunk := response.read1(1 << 16, decode_content=True):
            body += chunk
            if len(body) > max_bytes:
                raise HttpError(url, f"the answer is over the limit of {max_bytes:,} bytes", "body")
            if time.monotonic() > deadline:
                raise TimeoutError
    except BaseException:
        response.close()
        raise
    finally:
        response.release_conn()
    return bytes(body)


def _explain(error: BaseException, timeout: float) -> tuple[str, str]:
    """A cause and its kind. urllib3's own text is not used: it quotes URLs and object addresses."""
    inner = next((each for each in error.args if isinstance(each, BaseException)), error.__cause__)
    match error, inner:
        case exceptions.ProxyError(), BaseException() as original:
            return _explain(original, timeout)
        case exceptions.NameResolutionError(), _:
            return "the host name was not found", "connect"
        case exceptions.NewConnectionError(), _:
            return f"cannot connect: {getattr(inner, 'strerror', None) or 'no route'}", "connect"
        case exceptions.ConnectTimeoutError(), _:
            return "cannot connect: timed out", "connect"
        case (exceptions.TimeoutError() | TimeoutError(), _) | (_, TimeoutError()):
            return f"timed out (the limit is {timeout:g} s)", "timeout"
        case _, ssl.SSLCertVerificationError() as untrusted:
            return f"its certificate is not trusted: {untrusted.verify_message}", "tls"
        case _, ssl.SSLError() as failure if not isinstance(failure, ssl.SSLEOFError):
            return f"TLS failed: {str(failure.reason).lower().replace('_', ' ')}", "tls"
        case _, BadStatusLine() if not isinstance(inner, RemoteDisconnected):
            return "the answer is not HTTP/1", "not-http"
        case exceptions.DecodeError(), _:
            return "the answer cannot be decompressed", "body"
        case OSError(), _ if str(error).startswith("Tunnel"):
            return printable(str(error)), "connect"
    return "the connection was closed without a whole answer", "dropped"


def describe_status(reply: Reply) -> str:
    """`HTTP 400`, with the target of a redirect or the start of a body that is no web page."""
    if 300 <= reply.status < 400:
        target = printable(display_url(reply.headers.get("location", ""))) or "an unnamed address"
        return f"HTTP {reply.status}, a redirect to {target}, which is not followed"
    text = "" if "html" in reply.media_type else printable(reply.body[:2000].decode(errors="replace"))
    return f"HTTP {reply.status}: {text}" if text else f"HTTP {reply.status}"
