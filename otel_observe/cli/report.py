"""`otel-observe report`."""

import click

from otel_observe.analysis.period import Period
from otel_observe.cli import options
from otel_observe.cli.report_sources import ReportSource, with_source
from otel_observe.cli.terminal import print_json, print_styled, terminal_width, warn
from otel_observe.report.text import render_text

EXAMPLES = """\b
Examples:
  otel-observe report
  otel-observe report --report --since 30d
  otel-observe report --trace-dir archive/ --json
  otel-observe report --processor http://localhost:4318
"""


@click.command(epilog=EXAMPLES)
@with_source
@options.since
@options.until
@click.option("--report", "detailed", is_flag=True, help="Add the evidence, and every prefix.")
@options.as_json
def command(
    source: ReportSource, since: int | None, until: int | None, detailed: bool, as_json: bool
) -> None:
    """Show where agents struggle in REPO (default: here), why, and what to change.

    With no source, it reads REPO's .agent-traces/ and the installed agents' sessions that ran in REPO.
    A source that is named is read whole, unless REPO is named too.

    It changes nothing, and exits 0 whatever it finds.
    """
    if since is not None and until is not None and since >= until:
        raise click.UsageError("--since must be before --until")
    period = Period(since, until)
    report = source.report(period)
    if not report.sessions:
        for line in source.explain_no_sessions(period):
            (warn if as_json else print_styled)(line)
    if as_json:
        print_json(report)
    elif report.sessions:
        print_styled(render_text(report, detailed=detailed, width=terminal_width()))
