"""From a line's status and output to what really happened."""

from collections.abc import Sequence

from msgspec.structs import replace

from otel_observe.model.steps import CommandKind, Outcome, Verdict
from otel_observe.shell import vcs
from otel_observe.shell.calls import Call, Effects, Result, Script, effects_of, names
from otel_observe.shell.complaints import (
    complaints_of,
    is_syntax_error,
    mentions,
    shell_complaints,
    shows_trouble,
)
from otel_observe.shell.marks import Sign
from otel_observe.shell.output import excerpt
from otel_observe.shell.programs import QUIET
from otel_observe.shell.verdicts import read_tests

# Ctrl-C as shells, Python and Windows report it.
_INTERRUPTS = (130, -2, 0xC000013A, 0xC000013A - 2**32)
_TERMINATIONS = (143, -15)
_BROKEN_PIPES = (141, -13)

# Programs whose exit 1 means "no".
_ANSWERING = names(
    "grep egrep fgrep zgrep rg ag ack ugrep ast-grep findstr diff cmp test which where whereis type command hash "
    "pgrep pkill pidof lsof ps printenv"
)
# Git's subcommands of that kind, with the flags that make them so.
_GIT_ANSWERING = {
    **dict.fromkeys(("grep", "check-ignore", "merge-base", "config"), frozenset[str]()),
    **dict.fromkeys(("diff", "diff-index", "diff-files"), names("--exit-code --quiet --no-index")),
    **dict.fromkeys(("rev-parse", "show-ref", "symbolic-ref"), names("-q --quiet")),
    "ls-remote": names("--exit-code"),
}
_SUBCOMMAND_ANSWERS = (["npm", "outdated"], ["pnpm", "outdated"], ["systemctl", "is-active"])
_PRINTING = (CommandKind.READ, CommandKind.SEARCH)


def outcome_by_code(nonzero: bool | None, exit_code: int | None, output: str | None) -> Outcome:
    if not nonzero:
        return Outcome.UNKNOWN if nonzero is None else Outcome.OK
    if exit_code in _TERMINATIONS:
        # Claude Code ends a command that ran out of time in this way, and that is a failure.
        return Outcome.FAILED if "timed out" in excerpt(output or "") else Outcome.INTERRUPTED
    return Outcome.INTERRUPTED if exit_code in _INTERRUPTS else Outcome.FAILED


class Trial:
    """One run of a line."""

    def __init__(
        self, script: Script, nonzero: bool | None, exit_code: int | None, output: str | None
    ) -> None:
        self.script = script
        self.nonzero = nonzero
        self.exit_code = exit_code
        self.recorded = output is not None
        self.outcome = outcome_by_code(nonzero, exit_code, output)
        self.text = excerpt(output or "")
        self.succeeded = set(script.proven) if nonzero is False else set()
        self.tests = [call for call in script.calls if call.kind is CommandKind.TEST]
        self.from_shell = shell_complaints(self.text)
        self.complaints: dict[Call, list[str]] = {}
        self.failed: set[Call] = set()
        # The call whose failure the line's status is, and whether it could only be that one.
        self.culprit: Call | None = None
        self.certain = False

    def result(self, asked: Effects) -> Result:
        self._hear_complaints()
        sign = None
        if self.tests and self.text.strip():
            succeeded = self.succeeded.issuperset(self.tests)
            sign = read_tests(self.script, self.tests, self.text, succeeded=succeeded)
        if self.nonzero:
            self._find_culprit(sign)
        if sign in (Sign.FAIL, Sign.CRASH):
            self.failed.update(test for test in self.tests[-1:] if test not in self.succeeded)
        ran = self._calls_that_ran()
        verdict = self._verdict(sign, ran) if self.tests else None
        outcome = self.outcome
        if outcome is Outcome.OK and verdict is Verdict.FAILED:
            outcome = Outcome.FAILED
        elif outcome is Outcome.FAILED and verdict is not Verdict.FAILED and self._is_benign():
            outcome = Outcome.BENIGN
        if len(ran) < len(self.script.calls) or self.failed:
            asked = effects_of(self._done(call) for call in ran)
        return Result(outcome, verdict, asked)

    def _hear_complaints(self) -> None:
        if ":" not in self.text and "Failed to " not in self.text:
            return
        calls = [call for call in self.script.calls if call not in self.succeeded]
        for call in calls:
            if lines := complaints_of(call, self.text, self.from_shell):
                self.complaints[call] = lines
        # Of several calls to one program, a complaint is about those whose arguments it names.
        named = {
            call: [line for line in lines if any(mentions(line, call, word) for word in _operands(call))]
            for call, lines in self.complaints.items()
        }
        claimed = {line for lines in named.values() for line in lines}
        for call, lines in list(self.complaints.items()):
            if named[call] or (not claimed.issuperset(lines) and not self._names_other_file(call, lines)):
                self.failed.add(call)
            else:
                del self.complaints[call]

    def _names_other_file(self, call: Call, lines: list[str]) -> bool:
        """A log that `cat` shows may hold an error of some other `cat`."""
        return bool(call.views) and not self.nonzero and all("No such file" in line for line in lines)

    def _find_culprit(self, sign: Sign | None) -> None:
        candidates = self.script.blamable
        blamed = [call for call in candidates if call in self.failed]
        if not blamed and sign is Sign.FAIL:
            blamed = [call for call in candidates if call.kind is CommandKind.TEST]
        if not blamed:
            blamed = [call for call in candidates if self._fails_unnamed(call)]
            if sign is Sign.PASS and blamed:
                # All before the tests that passed succeeded.
                tests = [index for index, call in enumerate(blamed) if call.kind is CommandKind.TEST]
                blamed = blamed[tests[0] + 1 :] or blamed[-1:] if tests else blamed
            if self.recorded and not shows_trouble(self.text) and blamed and _answers(blamed[-1]):
                blamed = [call for call in blamed if _answers(call)]
        blamed = blamed or [call for call in candidates if call.views or call.changes] or candidates[-1:]
        if blamed:
            self.culprit, self.certain = blamed[0], len(blamed) == 1
            self.failed.add(blamed[0])

    def _fails_unnamed(self, call: Call) -> bool:
        """Whether it can fail without a complaint that we would have recognised."""
        if call.name in QUIET or call.kind is CommandKind.READ or call.name in ("ls", "find", "apply_patch"):
            return call.silenced
        return call.name != "git" or not (call.discards or call.changes)

    def _calls_that_ran(self) -> list[Call]:
        calls = self.script.calls
        if self.nonzero is not False and any(map(is_syntax_error, self.from_shell)) and not self.complaints:
            return []
        stopped: set[Call] = set()
        ran = []
        for call in calls:
            if call not in self.succeeded and (
                any(need in self.failed or need in stopped for need in call.needs)
                or (call.unless and self.failed.isdisjoint(call.unless) and call is not self.culprit)
            ):
                stopped.add(call)
            else:
                ran.append(call)
        return ran

    def _verdict(self, sign: Sign | None, ran: list[Call]) -> Verdict:
        if sign is Sign.FAIL:
            return Verdict.FAILED
        started = [test for test in self.tests if test in ran]
        if sign is Sign.EMPTY or self.outcome is Outcome.INTERRUPTED:
            return Verdict.UNKNOWN
        if self.culprit in started and (
            self.certain or (sign is not Sign.PASS and self._only_tests_blamable())
        ):
            return Verdict.UNKNOWN if self.exit_code in _BROKEN_PIPES else Verdict.FAILED
        if sign is Sign.PASS:
            return Verdict.PASSED
        if started and (sign is Sign.CRASH or any(test in self.complaints for test in started)):
            return Verdict.FAILED
        return Verdict.PASSED if self.succeeded.issuperset(self.tests) else Verdict.UNKNOWN

    def _only_tests_blamable(self) -> bool:
        return all(call in self.tests or not self._fails_unnamed(call) for call in self.script.blamable)

    def _is_benign(self) -> bool:
        call = self.culprit
        if call is None or self.from_shell:
            return False
        if self.exit_code in _BROKEN_PIPES:
            return any(other.name == "head" for other in self.script.calls)
        if _asks_for_help(call):
            return self.exit_code not in (126, 127) and (not self.recorded or "usage" in self.text.lower())
        if self.complaints or not _answers(call):
            return False
        if self.exit_code not in (None, 1) and not (self.exit_code == 123 and call.elsewhere):
            return False
        return not (_fed_by_unknown(self.script.calls) and shows_trouble(self.text))

    def _done(self, call: Call) -> Call:
        """The call with only those of its effects that came about."""
        if call not in self.failed:
            return call
        lines = self.complaints.get(call, [])
        paths = [view.path for view in call.views] + [change.path for change in call.changes]
        missed = {path for path in paths if any(mentions(line, call, path) for line in lines)}
        # The shell opens a redirection before the program runs, and these go on to their other operands.
        refused = any(line.endswith(complaint) for line in lines for complaint in self.from_shell)
        opened = {
            path
            for path, _, _ in call.outputs
            if not refused and (self.recorded or call.name not in _ECHOING)
        }
        goes_on = (missed and call.name not in ("cp", "mv", "git")) or (
            call.kind is CommandKind.LINT and not lines
        )
        kept = (set(paths) - missed if goes_on else set()) | opened
        if call.name in _ECHOING and not lines:
            kept = set()
        return replace(
            call,
            views=[view for view in call.views if view.path in kept],
            changes=[
                replace(change, after=None) if change.path in opened else change
                for change in call.changes
                if change.path in kept
            ],
            discards=(),
            directory=None,
        )


_ECHOING = ("cat", "echo", "printf", "tee")


def _operands(call: Call) -> list[str]:
    return [word for word in call.argv[1:50] if word[:1] != "-"]


def _fed_by_unknown(calls: Sequence[Call]) -> bool:
    """Whether the output may come from a program that does more than show text."""
    return any(
        call.kind not in _PRINTING and call.name not in QUIET and call.name != "git" and not _answers(call)
        for call in calls
    )


def _answers(call: Call) -> bool:
    if call.name == "git":
        verb, arguments, _ = vcs.subcommand(call)
        flags = _GIT_ANSWERING.get(verb)
        return flags is not None and (not flags or not flags.isdisjoint(arguments))
    if call.name == "jq":
        return "-e" in call.argv
    return call.name in _ANSWERING or call.argv[:2] in _SUBCOMMAND_ANSWERS


def _asks_for_help(call: Call) -> bool:
    return "--help" in call.argv or call.argv[-1] in ("-h", "-help", "help")
