"""A hotspot's failures, grouped by error signature."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from otel_observe.analysis.hotspots import MIN_SESSIONS, waste_of
from otel_observe.analysis.intervals import wilson
from otel_observe.analysis.notes import Attempt, Notes
from otel_observe.model.report import Cause, Estimate, moment

MAX_CAUSES = 10
EXAMPLE_TRACES = 3
# A cause is resolved once a clean run as long as the one since would be less likely than this by chance.
CHANCE = 0.05

Group = list[tuple[Notes, Attempt]]


def commonest(names: Iterable[str]) -> str | None:
    counts = Counter(filter(None, names))
    return min(counts, key=lambda name: (-counts[name], name), default=None)


def group_failures(sessions: Sequence[Notes]) -> list[Group]:
    """The costliest group first. Failures that show no signature are told apart by their command."""
    groups: defaultdict[tuple[str, str], Group] = defaultdict(list)
    for notes in sessions:
        for attempt in notes.attempts:
            groups[attempt.signature, "" if attempt.signature else attempt.gist].append((notes, attempt))

    def standing(key: tuple[str, str]) -> tuple[object, ...]:
        group = groups[key]
        return len(group) == 1, -sum(attempt.milliseconds for _, attempt in group), -len(group), key

    return [groups[key] for key in sorted(groups, key=standing)]


def describe_cause(group: Group, sessions: Sequence[Notes]) -> Cause:
    attempts = [attempt for _, attempt in group]
    last_seen = max(attempt.time_ns for attempt in attempts)
    newest_first = sorted(group, key=lambda pair: (-pair[1].time_ns, pair[0].trace_id))
    trace_ids = list(dict.fromkeys(notes.trace_id for notes, _ in newest_first))
    working = [notes for notes in sessions if notes.ran_commands]
    since = sum(notes.first_ns > last_seen for notes in working)
    first_seen = min(attempt.time_ns for attempt in attempts)
    while_active = sum(notes.last_ns >= first_seen and notes.first_ns <= last_seen for notes in working)
    # Pulled towards zero, as the span from first to last sighting flatters how often it struck.
    rate = len(trace_ids) / (while_active + 2)
    failed = commonest(attempt.gist for attempt in attempts)
    return Cause(
        signature=attempts[0].signature or None,
        count=len(attempts),
        failed_command=failed,
        working_command=commonest(attempt.recovery for attempt in attempts if attempt.gist == failed),
        sessions=len(trace_ids),
        share_of_sessions=Estimate(len(trace_ids) / len(working), wilson(len(trace_ids), len(working))),
        waste=waste_of(
            len(attempts),
            sum(attempt.milliseconds for attempt in attempts),
            sum(attempt.tokens for attempt in attempts),
        ),
        last_seen=moment(last_seen),
        resolved=since >= MIN_SESSIONS and (1 - rate) ** since < CHANCE,
        sessions_since=since,
        trace_ids=trace_ids[:EXAMPLE_TRACES],
    )
