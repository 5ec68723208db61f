"""A few specific changes, each drawn from what several sessions showed. Thin evidence gives none."""

import re
from collections.abc import Iterator, Sequence

from otel_observe.analysis.causes import Group
from otel_observe.analysis.hotspots import MIN_SESSIONS
from otel_observe.analysis.notes import Notes
from otel_observe.model.paths import ROOT
from otel_observe.model.report import Cause, Evidence, Hotspot, Reason, Recommendation
from otel_observe.model.steps import CommandKind
from otel_observe.model.text import counted

INSTRUCTION_FILE = "AGENTS.md"
MAX_RECOMMENDATIONS = 4
MAX_FILES_NAMED = 3

_VERBS = {
    CommandKind.TEST: "Test",
    CommandKind.BUILD: "Build",
    CommandKind.LINT: "Lint",
    CommandKind.INSTALL: "Install",
}
# Words after which a command has yet to say what it runs.
_LAUNCHERS = frozenset(
    "./gradlew ./mvnw bazel bun bundle bunx cargo compose deno docker dotnet exec go gradle hatch just make mise "
    "mix mvn npm npx pdm pipenv pnpm poetry python python3 rake run task uv uvx yarn".split()
)
# A gist that is cut short, does more than one thing, or could destroy something is never advised.
_NOT_ADVISABLE = re.compile(
    r"[…`$;|<>\\]|(?<![a-z])(?:clean|clobber|delete|deploy|destroy|down|drop|fix|flush|force|kill|nuke|overwrite"
    r"|prune|publish|purge|push|release|remove|reset|rm|sudo|teardown|truncate|uninstall|wipe|write)(?![a-z])"
    r"|(?:^|\s)-u\b|update.?snapshots?|snapshot.update",
    re.IGNORECASE,
)
# Nor is one that gets to green by doing less, or by switching a safeguard off.
_CUTS_CORNERS = re.compile(
    r"::|\w\.(?:py|[cm]?[jt]sx?|rb|go|rs|php|exs)(?::\d+)?(?: |$)|\bmake\b.* -[nikt]\b"
    r"| -(?:-|D)?(?:break|dry|exit-zero|if-present|ignore|insecure|last-failed|legacy|lf|no-verify|only|pass"
    r"|short|skip)",
    re.IGNORECASE,
)
# A fault in the code is still there when some other command passes.
_CODE_FAULT = re.compile(
    r"^FAIL|test failed|Assert|expect\(|panic|not compile|build failed|error\[|threshold|^[A-Z]+\d+ "
    r"|^(?:<path>|\S+\.[a-z]{1,6}): "
)
_RUNNER_SCRIPT = re.compile(r"(?<![\w.-])(?:manage|setup|(?:run_?)?tests?|build|x)\.\w+")
_ASSIGNMENT = re.compile(r"(\w+)=… ")
# Errors that come from how a command was run, not from the code under work.
_SET_UP_ERROR = re.compile(
    r"(?i)no module named|cannot find (?:module|package)|command not found|: not found|not recognized|not installed"
    r"|connection refused|econnrefused|could not connect|missing script|no rule to make target|permission denied"
    r"|no required module|is not set|improperlyconfigured|must be set|environment variable|cannot load such"
    r"|could not find (?:gem|`cargo)|cannot find main module|failed to resolve import|code enoent|msb1003"
    r"|externally-managed|(?-i:KeyError: '[A-Z]+_)"
)


def code(text: str) -> str:
    """As inline Markdown code."""
    return "`" + text.replace("`", "'") + "`"


def recommend(
    hotspot: Hotspot, groups: Sequence[Group], sessions: Sequence[Notes], folder: str | None
) -> list[Recommendation]:
    """`groups` are those of the hotspot's causes. `folder` is None where the prefix is not one."""
    evidence = hotspot.evidence
    if evidence is None:
        return []
    file = INSTRUCTION_FILE if folder in (None, ROOT) else f"{folder}/{INSTRUCTION_FILE}"
    scope = "" if folder else f"In {code(hotspot.dir_prefix)}: "
    advice = [
        *_for_causes(hotspot.causes, groups, sessions, folder),
        *_for_hidden_failures(evidence),
        *_for_missing_tests(hotspot, evidence, sessions),
        *_for_outside_reads(hotspot, evidence, sessions),
    ]
    if hotspot.reasons == [Reason.READ_FAN_OUT]:
        advice.sort(key=lambda each: each[0] != "P1")
    return [
        Recommendation(principle, f"Add to {code(file)}: {scope}{text}", file, scope + text)
        if is_line
        else Recommendation(principle, text)
        for principle, text, is_line in advice[:MAX_RECOMMENDATIONS]
    ]


# The principle, the text, and whether the text is a line for agents to read.
_Advice = tuple[str, str, bool]


def _way_of_running(gist: str) -> list[str]:
    """A command up to its arguments. A narrower run of the same thing is no better way to run it."""
    folder, _, command = gist.rpartition(" && ")
    way = [folder]
    for word in command.split():
        if not word.startswith("-"):
            way.append(word)
            if "=" not in word and word not in _LAUNCHERS:
                break
    return way


def _for_causes(
    causes: Sequence[Cause], groups: Sequence[Group], sessions: Sequence[Notes], folder: str | None
) -> Iterator[_Advice]:
    advised: set[str] = set()
    for cause, group in zip(causes, groups, strict=True):
        failed, working = cause.failed_command, cause.working_command
        if not failed or failed in advised:
            continue
        own = [(notes, attempt) for notes, attempt in group if attempt.gist == failed]
        is_set_up = bool(_SET_UP_ERROR.search(cause.signature or ""))
        error = f" on {code(cause.signature)}" if cause.signature else ""
        times = counted(len(own), "time")
        helped = {notes.trace_id for notes, attempt in own if attempt.recovery == working}
        kind = own[0][1].kind
        is_proven = kind in _VERBS and len(helped) >= (2 if is_set_up else MIN_SESSIONS)
        working = working if is_proven and working and _is_better(working, failed, sessions) else ""
        variables = [name for name in _ASSIGNMENT.findall(working) if f"{name}=" not in failed]
        if variables and _ASSIGNMENT.sub("", working) == _ASSIGNMENT.sub("", failed):
            advised.add(failed)
            yield (
                "P4",
                f"Give {' and '.join(map(code, variables))} a default, or name the value in {INSTRUCTION_FILE}: "
                f"{code(failed)} failed {times}{error}, and worked with that set.",
                False,
            )
        elif working and _is_advisable(working) and _does_the_same(working, failed, cause, folder):
            advised.add(failed)
            yield "P4", f"{_VERBS[kind]} with {code(working)}; {code(failed)} failed {times}{error}.", True
        elif is_set_up and cause.sessions >= MIN_SESSIONS and not cause.resolved:
            advised.add(failed)
            struck = counted(len({notes.trace_id for notes, _ in own}), "session")
            yield (
                "P4",
                f"Make {code(failed)} work in a fresh checkout: it failed {times} in {struck}{error}.",
                False,
            )


def _is_advisable(gist: str) -> bool:
    return not _NOT_ADVISABLE.search(gist) and not _CUTS_CORNERS.search(_RUNNER_SCRIPT.sub("", gist))


def _does_the_same(working: str, failed: str, cause: Cause, folder: str | None) -> bool:
    """Whether it can stand in for the failed command, rather than look away from the failure."""
    moved = re.search(r"(?:^| )cd '?(.+?)'? &&", working)
    if moved and folder not in (None, ROOT) and moved[0] not in failed:
        there, here = f"{moved[1]}/", f"{folder}/"
        if not (there.startswith(here) or here.startswith(there)):
            return False
    if _SET_UP_ERROR.search(cause.signature or ""):
        return True
    if _CODE_FAULT.search(cause.signature or ""):
        return working.endswith(f" {failed}") and not moved
    arguments = working.rpartition(" && ")[2].split()[1:]
    return all(word in failed.split() for word in arguments if "/" in word)


def _is_better(working: str, failed: str, sessions: Sequence[Notes]) -> bool:
    """Another way of running it, which mostly works where the first mostly fails."""

    def success_rate(gist: str) -> float:
        worked = sum(notes.succeeded.get(gist, 0) for notes in sessions)
        failures = sum(attempt.gist == gist for notes in sessions for attempt in notes.attempts)
        return worked / max(worked + failures, 1)

    if _way_of_running(working) == _way_of_running(failed):
        return False
    return success_rate(failed) <= 1 / 3 and success_rate(working) >= 1 / 2


def _for_hidden_failures(evidence: Evidence) -> Iterator[_Advice]:
    for hidden in evidence.hidden_test_failures[:1]:
        if hidden.sessions >= 2:
            yield (
                "P4",
                f"Read the test summary, not the exit code, or run tests with no pipe after them: {code(hidden.name)} "
                f"failed {counted(hidden.count, 'time')} while its command line exited 0.",
                True,
            )


def _for_missing_tests(hotspot: Hotspot, evidence: Evidence, sessions: Sequence[Notes]) -> Iterator[_Advice]:
    at_home = [notes for notes in sessions if notes.is_home]
    untested = sum(not notes.ran_tests for notes in at_home)
    if Reason.UNVERIFIED not in hotspot.reasons or untested < 2 or 2 * untested < len(at_home):
        return
    is_dangerous = bool(evidence.untested_dangerous_edits)
    principle = "P5" if is_dangerous else "P4"
    what = "dangerous files" if is_dangerous else "code"
    fact = f"{untested} of {len(at_home)} sessions changed {what} here and ran no test"
    known = next((test.name for test in evidence.passing_tests if _is_advisable(test.name)), None)
    if known:
        yield principle, f"Run {code(known)} after each change; {fact}.", True
    else:
        yield (
            principle,
            f"Give {code(hotspot.dir_prefix)} a test command and name it in its {INSTRUCTION_FILE}: {fact}. "
            "If it has one that was not recognised, add it to `test_commands`.",
            False,
        )


def _for_outside_reads(hotspot: Hotspot, evidence: Evidence, sessions: Sequence[Notes]) -> Iterator[_Advice]:
    at_home = sum(notes.is_home for notes in sessions)
    needed = [file for file in evidence.outside_reads if file.sessions >= max(MIN_SESSIONS, at_home / 4)]
    if Reason.READ_FAN_OUT not in hotspot.reasons or not needed:
        return
    named = needed[:MAX_FILES_NAMED]
    more = " and others" if len(needed) > len(named) else ""
    yield (
        "P1",
        f"Write down in the {INSTRUCTION_FILE} of {code(hotspot.dir_prefix)} what it needs from "
        f"{', '.join(code(file.name) for file in named)}{more}, or move that behind one interface: "
        f"{named[-1].sessions} of {at_home} sessions here went and read {'it' if len(named) == 1 else 'each'}.",
        False,
    )
