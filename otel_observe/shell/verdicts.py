"""What the output says of a line's test runs."""

import re
from functools import cache

from otel_observe.model.steps import CommandKind
from otel_observe.shell.calls import STATUS, Call, Script, has_letter, is_literal, names, split_arguments
from otel_observe.shell.marks import COMMON, MARKS, Mark, Sign
from otel_observe.shell.output import find_marks, lines_with

_QUOTING = names("grep egrep rg ag cat head tail sed nl awk less bat jq diff gh")
_HISTORY = names("diff show log blame grep")
_RUNS_ONCE = names("pytest unittest manage.py django-admin")


def read_tests(script: Script, tests: list[Call], text: str, *, succeeded: bool) -> Sign | None:
    """PASS, FAIL, EMPTY or CRASH, or None where the output does not tell.

    `succeeded` says that the tests are known to have exited with 0.
    """
    quoting = [call for call in script.calls if _quotes(call, script.calls)]
    if succeeded and quoting:
        return None
    hits = find_marks(text, _marks(frozenset(test.family for test in tests)))
    if quoting:
        hits = _own(hits, script.calls.index(quoting[-1]) < script.calls.index(tests[0]))
    elif len(tests) == 1 and tests[0].name in _RUNS_ONCE:
        # Tests of tools print whole inner runs.
        last = max((index for index, (_, mark) in enumerate(hits) if mark.final), default=0)
        hits = hits[last:]
    signs = {mark.sign for _, mark in hits}
    if Sign.FAIL in signs:
        return Sign.FAIL
    status = None if succeeded else _printed_status(script, tests, text)
    if status:
        return Sign.CRASH
    passes = [mark for _, mark in hits if mark.sign in (Sign.PASS, Sign.PART)]
    if Sign.EMPTY in signs and all(mark.needle in ("OK", "BUILD SUCCESS") for mark in passes):
        # Those two are printed after a run of no tests as well.
        return Sign.EMPTY
    if Sign.PASS in signs or status == 0 or (passes and not any(_cut_short(test, text) for test in tests)):
        return Sign.PASS
    return Sign.CRASH if Sign.CRASH in signs and not (succeeded or quoting or passes) else None


@cache
def _marks(families: frozenset[str]) -> tuple[Mark, ...]:
    chosen = MARKS if "" in families else sorted(families)
    return (*(mark for family in chosen for mark in MARKS[family]), *COMMON)


def _quotes(call: Call, calls: list[Call]) -> bool:
    """Whether it prints text from elsewhere, which may look like a test's result."""
    if call.hidden or call.source is not None or call.kind is CommandKind.TEST:
        return False
    if call.name == "git":
        return (
            not _HISTORY.isdisjoint(call.argv[1:3])
            and "--stat" not in call.argv
            and "--check" not in call.argv
        )
    if call.name not in _QUOTING or call.changes:
        return False
    # `pytest > log; tail log` shows the run's own output.
    written = [change.path for other in calls if other.name != "sed" for change in other.changes]
    return is_literal(call.argv[-1][:1]) and not any(path.endswith(call.argv[-1]) for path in written)


def _own(hits: list[tuple[int, Mark]], tests_come_last: bool) -> list[tuple[int, Mark]]:
    """Of results that disagree, those nearest to the tests' end of the output."""
    results = [hit for hit in hits if hit[1].sign is not Sign.CRASH]
    if not results:
        return []
    edge = results[-1][0] if tests_come_last else results[0][0]
    # A runner's last lines come together: Jest counts failed suites, then passed tests.
    return [
        hit for hit in results if hit[0] == edge or (abs(hit[0] - edge) < 80 and not _is_final(results, edge))
    ]


def _is_final(hits: list[tuple[int, Mark]], place: int) -> bool:
    return any(mark.final or mark.sign is Sign.PART for at, mark in hits if at == place)


def _printed_status(script: Script, tests: list[Call], text: str) -> int | None:
    """The number that `pytest; echo "exit: $?"` printed."""
    for call in script.calls:
        if call.name == "echo" and not call.hidden and tests[-1] in call.reports:
            before, _, after = " ".join(call.argv[1:]).strip().partition(STATUS)
            lines = [line for _, line in lines_with(text, before)] if before else text.split()[-1:]
            for line in lines:
                number = line.removeprefix(before).removesuffix(after)
                if re.fullmatch("[0-9]{1,3}", number) and (number == "0" or call.reports == [tests[-1]]):
                    return int(number)
    return None


def _cut_short(test: Call, text: str) -> bool:
    """Whether a filter may have dropped the lines that show a failure."""
    sink = test.sink
    while sink is not None:
        flags, operands = split_arguments(sink.argv[1:], ("-n",) if sink.name == "head" else ())
        if sink.name == "head":
            count = flags.get("-n") or "".join(flags).lstrip("-n") or "10"
            if not re.fullmatch("[0-9]{1,9}", count) or text.strip("\n").count("\n") + 1 >= int(count):
                return True
        elif sink.name in ("grep", "egrep", "rg") and not has_letter(flags, "v"):
            pattern = " ".join(operands).lower()
            if "fail" not in pattern and "result" not in pattern:
                return True
        sink = sink.sink
    return False
