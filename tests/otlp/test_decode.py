from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

from otel_observe.otlp.decode import decode_spans


def decoded(resource, attributes):
    tracer = TracerProvider(resource=Resource(resource), shutdown_on_exit=False).get_tracer("agent")
    span = tracer.start_span("execute_tool Bash", attributes={"otel_observe.outcome": "ok"} | attributes)
    span.end()
    return decode_spans(encode_spans([span]))


def test_repo_and_agent_can_be_on_the_resource_and_a_spans_own_win():
    resource = {"vcs.repository.name": "shop", "gen_ai.agent.name": "fleet"}
    ((step,),) = decoded(resource, {"gen_ai.agent.name": "mine"}).by_trace.values()
    assert (step.repo, step.agent) == ("shop", "mine")


def test_a_name_on_the_resource_has_the_same_limit():
    assert decoded({"vcs.repository.name": "x" * 257}, {}).rejected == 1
