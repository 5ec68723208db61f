import pytest

from otel_observe.model.errors import UsageError
from otel_observe.otlp.settings import resolve_endpoint, resource_attributes
from otel_observe.otlp.signals import Signal

PASSWORD = "hunter" + "2"


def resolve(*, endpoint=None, protocol=None, **variables):
    environ = {f"OTEL_EXPORTER_OTLP_{name}": value for name, value in variables.items()}
    return resolve_endpoint(Signal.LOGS, environ, endpoint=endpoint, protocol=protocol)


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ({"ENDPOINT": "https://h/otlp/"}, "https://h/otlp/v1/logs"),
        ({"ENDPOINT": "http://h", "LOGS_ENDPOINT": "http://own/in"}, "http://own/in"),
        ({"ENDPOINT": "http://h", "LOGS_ENDPOINT": " ", "TRACES_ENDPOINT": "http://t"}, "http://h/v1/logs"),
        ({"endpoint": "http://flag", "LOGS_ENDPOINT": "http://own"}, "http://flag/v1/logs"),
        ({"endpoint": "http://h/v1/traces"}, "http://h/v1/logs"),
        ({"endpoint": "localhost:9"}, "http://localhost:9/v1/logs"),
        ({"endpoint": "http://[::1]:9?a=b"}, "http://[::1]:9/v1/logs?a=b"),
        ({"endpoint": "h:9", "PROTOCOL": "GRPC"}, "https://h:9"),
        ({"endpoint": "h:9", "protocol": "grpc", "PROTOCOL": "http/json", "INSECURE": "True"}, "http://h:9"),
        ({"endpoint": "https://h:9", "LOGS_PROTOCOL": "grpc", "INSECURE": "true"}, "https://h:9"),
    ],
)
def test_the_address_follows_the_specification(given, url):
    endpoint = resolve(**given)
    assert (endpoint.url, endpoint.configured) == (url, True)


def test_defaults_are_marked_as_not_configured():
    http, grpc = resolve(), resolve(protocol="grpc")
    assert (http.url, grpc.url) == ("http://localhost:4318/v1/logs", "http://localhost:4317")
    assert (http.configured, http.protocol, http.timeout, http.gzip) == (False, "http/protobuf", 10, False)


def test_headers_are_decoded_and_the_timeout_is_in_milliseconds():
    endpoint = resolve(
        HEADERS="a=1", LOGS_HEADERS=" Authorization = Basic%20YQ== ,b=x%2Cy+z,", TIMEOUT="1500"
    )
    assert endpoint.headers == (("authorization", "Basic YQ=="), ("b", "x,y+z"))
    assert endpoint.timeout == 1.5


def test_credentials_are_never_shown():
    endpoint = resolve(endpoint=f"https://bob:{PASSWORD}@h/a?key={PASSWORD}", HEADERS=f"x={PASSWORD}")
    assert endpoint.display == "https://h/a/v1/logs"
    assert PASSWORD not in repr(endpoint)


@pytest.mark.parametrize(
    "variables",
    [
        {"PROTOCOL": "udp"},
        {"LOGS_COMPRESSION": "zstd"},
        {"TIMEOUT": "10s"},
        {"TIMEOUT": "-1"},
        {"ENDPOINT": "collector:4318"},
        {"ENDPOINT": f"ftp://bob:{PASSWORD}@h"},
        {"ENDPOINT": f"http://bob:{PASSWORD}/x@h"},
        {"ENDPOINT": f"http://bob:1/{PASSWORD}@h"},
        {"ENDPOINT": "http://h:99999"},
        {"ENDPOINT": "http://[h"},
        {"HEADERS": f"Authorization: Bearer {PASSWORD}"},
        {"HEADERS": f"Authorization: Basic {PASSWORD}=="},
        {"HEADERS": f"a={PASSWORD}%0D%0Ab: c"},
        {"CERTIFICATE": "missing.pem", "ENDPOINT": "https://h"},
        {"CLIENT_KEY": "-----BEGIN " + PASSWORD, "ENDPOINT": "https://h"},
    ],
)
def test_a_bad_setting_is_named_without_its_secret(variables):
    with pytest.raises(UsageError, match=f"OTEL_EXPORTER_OTLP_{next(iter(variables))}") as caught:
        resolve(**variables)
    assert PASSWORD not in str(caught.value)


def test_the_service_name_variable_wins_over_the_attribute_and_the_default():
    environ = {"OTEL_RESOURCE_ATTRIBUTES": "team=a%2Cb, service.name=mine"}
    assert resource_attributes({}) == {"service.name": "otel-observe"}
    assert resource_attributes(environ) == {"team": "a,b", "service.name": "mine"}
    assert resource_attributes(environ | {"OTEL_SERVICE_NAME": "own"})["service.name"] == "own"
    with pytest.raises(UsageError, match="OTEL_RESOURCE_ATTRIBUTES: entry 2"):
        resource_attributes({"OTEL_RESOURCE_ATTRIBUTES": "a=b,c"})
