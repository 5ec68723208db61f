"""The command line and the readers, run in this process."""

import json
from pathlib import Path

from click.testing import CliRunner

from otel_observe.cli.main import cli
from otel_observe.model.steps import Operation, merge_steps
from otel_observe.sources.plan import Planner, Selection
from otel_observe.sources.reading import read_sessions


def run(*arguments, exit_code=0, **options):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False, **options)
    assert exit_code in (None, result.exit_code), result.output
    return result


def report_json(*arguments):
    return json.loads(run("report", "--json", *arguments).stdout)


def read(*paths, **selection):
    """The steps of each trace, and the account of the input."""
    plan = Planner(Selection(tuple(map(Path, paths)), **selection)).plan()
    traces = {}
    for session in read_sessions(plan):
        traces[session.trace_id] = merge_steps([*traces.get(session.trace_id, []), *session.steps])
    return traces, plan.account


def calls(*paths, **selection):
    """The tool calls of input that is expected to be sound."""
    traces, account = read(*paths, **selection)
    assert account.problems == []
    return [step for steps in traces.values() for step in steps if step.operation is Operation.TOOL]
