"""What the sessions behind a hotspot show, besides its failures."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from statistics import fmean
from typing import Literal

from otel_observe.analysis.intervals import mean_interval
from otel_observe.analysis.notes import Notes
from otel_observe.analysis.waste import is_failed_command
from otel_observe.model.report import Estimate, Evidence, Example, Moment, Tallied, moment
from otel_observe.model.steps import SECOND_NS, Step, Verdict

MAX_LISTED = 10
MAX_EXAMPLES = 3
MAX_MOMENTS = 200

_What = Literal["read", "edit", "revert", "command", "failure", "pass"]


def gather_evidence(
    sessions: Sequence[Notes], sessions_in_all: int, other_causes: int, examples: list[Example]
) -> Evidence:
    wasted = [
        sum(each.milliseconds for each in notes.attempts) / 1000 for notes in sessions if notes.ran_commands
    ]
    return Evidence(
        sessions_examined=len(sessions),
        sessions_in_all=sessions_in_all,
        wasted_seconds_per_session=Estimate(fmean(wasted), mean_interval(wasted)) if any(wasted) else None,
        other_causes=other_causes,
        outside_reads=tallied(notes.outside_reads for notes in sessions),
        rereads=tallied(notes.rereads for notes in sessions),
        hidden_test_failures=tallied(notes.hidden_failures for notes in sessions),
        untested_dangerous_edits=tallied(notes.untested_dangerous for notes in sessions),
        passing_tests=tallied(notes.passing_tests for notes in sessions),
        examples=examples,
    )


def tallied(by_session: Iterable[Mapping[str, int]]) -> list[Tallied]:
    counts: Counter[str] = Counter()
    sessions: Counter[str] = Counter()
    for own in filter(None, by_session):
        counts.update(own)
        sessions.update(own.keys())
    names = sorted(counts, key=lambda name: (-sessions[name], -counts[name], name))
    return [Tallied(name, counts[name], sessions[name]) for name in names[:MAX_LISTED]]


def pick_examples(sessions: Sequence[Notes]) -> list[Notes]:
    """The sessions that show the trouble best."""

    def standing(notes: Notes) -> tuple[object, ...]:
        return (
            -len(notes.attempts),
            -len(notes.outside_reads),
            not notes.is_home,
            -notes.last_ns,
            notes.trace_id,
        )

    return sorted(sessions, key=standing)[:MAX_EXAMPLES]


def describe_example(notes: Notes, steps: Sequence[Step]) -> Example:
    start = min(step.start_ns for step in steps)
    happenings = (
        (step, each) for step in steps if step.kind or step.read or step.written for each in _happenings(step)
    )
    moments = [
        Moment(round((step.start_ns - start) / SECOND_NS, 1), what, label)
        for step, (what, label) in islice(happenings, MAX_MOMENTS)
    ]
    return Example(
        notes.trace_id,
        steps[0].session_id,
        steps[0].agent,
        moment(start),
        len(notes.attempts),
        moments,
        sum(1 for _ in happenings),
    )


def _happenings(step: Step) -> Iterator[tuple[_What, str]]:
    for path in step.read:
        yield "read", path
    for path in step.written:
        yield "revert" if path in step.reverted else "edit", path
    label = step.gist or f"{step.kind} command"
    if is_failed_command(step):
        yield "failure", label
    elif step.verdict is Verdict.PASSED:
        yield "pass", label
    elif step.kind and not (step.read or step.written):
        yield "command", label
