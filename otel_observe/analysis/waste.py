"""What each failed command cost: the time and tokens until a command of the same purpose worked."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from otel_observe.model.steps import SECOND_NS, CommandKind, Operation, Outcome, Step, Timing, Verdict

# A longer pause is someone away from the desk. A longer call is mostly a wait for permission.
LONGEST_PAUSE_NS = 120 * SECOND_NS
LONGEST_STEP_NS = 600 * SECOND_NS
# Any command of these kinds can stand in for another. Others must run the same thing again.
INTERCHANGEABLE = frozenset({CommandKind.TEST, CommandKind.BUILD, CommandKind.LINT, CommandKind.INSTALL})
# After this many tool calls with no new attempt, the agent has moved on, and the work since is not waste.
PATIENCE, PATIENCE_FOR_OTHERS = 25, 5


@dataclass(slots=True)
class Failure:
    step: Step
    recovery: Step | None = None
    nanoseconds: int = 0
    tokens: int = 0


@dataclass(slots=True)
class _Streak:
    """Failures of one purpose with no success between."""

    deadline: int = 0
    positions: list[int] = field(default_factory=list)


def worked(step: Step) -> bool:
    return step.verdict is Verdict.PASSED if step.kind is CommandKind.TEST else step.outcome is Outcome.OK


def is_failed_command(step: Step) -> bool:
    return step.kind is not None and step.outcome is Outcome.FAILED


def find_failures(steps: Sequence[Step]) -> list[Failure]:
    """`steps` are in order. Each step is charged to at most one failure, so costs add up."""
    troubled = {step.parent_id for step in steps if step.outcome is Outcome.FAILED and step.kind}
    lanes: defaultdict[str, list[Step]] = defaultdict(list)
    for step in steps if troubled else ():
        if step.parent_id in troubled:
            lanes[step.parent_id].append(step)
    return [failure for lane in lanes.values() for failure in _failures_of(lane)]


def _purpose(step: Step) -> tuple[str, ...]:
    kind = str(step.kind)
    if step.kind in INTERCHANGEABLE:
        return (kind,)
    return (kind, *step.gist.rpartition("&& ")[2].split()[: 2 if step.kind is CommandKind.VCS else 1])


def _failures_of(lane: list[Step]) -> list[Failure]:
    failures: dict[int, Failure] = {}
    # By a failure's position, where its stretch ends: at the next attempt, if there is one.
    ends: dict[int, int] = {}
    streaks: dict[tuple[str, ...], _Streak] = {}
    calls = 0
    for position, step in enumerate(lane):
        calls += step.operation is Operation.TOOL
        failed = is_failed_command(step)
        if step.kind is None or not (failed or (streaks and worked(step))):
            continue
        streak = streaks.pop(_purpose(step), None)
        if streak is None or calls > streak.deadline:
            streak = _Streak()
        if streak.positions:
            ends[streak.positions[-1]] = position
        if failed:
            failures[position] = Failure(step)
            streak.positions.append(position)
            streak.deadline = calls + (PATIENCE if step.kind in INTERCHANGEABLE else PATIENCE_FOR_OTHERS)
            streaks[_purpose(step)] = streak
        else:
            for earlier in streak.positions:
                failures[earlier].recovery = step
    _charge(lane, failures, ends)
    return list(failures.values())


def _charge(lane: list[Step], failures: dict[int, Failure], ends: dict[int, int]) -> None:
    open_failures: list[tuple[int, Failure]] = []
    clock, previous = 0, lane[0]
    next_attempts = set(ends.values())
    for position, step in enumerate(lane):
        while open_failures and open_failures[-1][0] <= position:
            open_failures.pop()
        was_open = bool(open_failures) or position in next_attempts
        if position in failures:
            open_failures.append((ends.get(position, position + 1), failures[position]))
        if open_failures:
            failure = open_failures[-1][1]
            if step.timing is Timing.RECORDED:
                pause = step.start_ns - clock
                # Between two replies, the turn was the person's.
                is_idle = pause > LONGEST_PAUSE_NS or previous.operation is step.operation is Operation.CHAT
                start = max(clock, step.start_ns) if is_idle or not was_open else clock
                failure.nanoseconds += min(max(step.end_ns - start, 0), LONGEST_STEP_NS)
            uncached = max((step.input_tokens or 0) - (step.cache_read_tokens or 0), 0)
            failure.tokens += uncached + (step.output_tokens or 0)
        # A command in the background ends long after the agent has gone on.
        following = lane[position + 1].start_ns if position + 1 < len(lane) else step.end_ns
        clock = max(clock, step.end_ns if open_failures else min(step.end_ns, following))
        previous = step
