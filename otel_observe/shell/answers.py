"""Programs whose non-zero exit is an answer, not a fault."""

from otel_observe.shell import vcs
from otel_observe.shell.calls import Call, names

# Their exit 1 means "no".
_ANSWERING = names(
    "grep egrep fgrep zgrep rg ag ack ugrep ast-grep findstr diff cmp test which where whereis type command "
    "hash pgrep pkill pidof lsof ps printenv"
)
# Git's subcommands of that kind, with the flags that make them so.
_GIT_ANSWERING = {
    **dict.fromkeys(("grep", "check-ignore", "merge-base", "config"), frozenset[str]()),
    **dict.fromkeys(("diff", "diff-index", "diff-files"), names("--exit-code --quiet --no-index")),
    **dict.fromkeys(("rev-parse", "show-ref", "symbolic-ref"), names("-q --quiet")),
}
_OTHERS = (["npm", "outdated"], ["pnpm", "outdated"], ["jq", "-e"], ["pip", "show"])


def answers(call: Call) -> bool:
    if call.name == "git":
        verb, arguments, _ = vcs.subcommand(call)
        flags = _GIT_ANSWERING.get(verb)
        return flags is not None and (not flags or not flags.isdisjoint(arguments))
    return call.name in _ANSWERING or call.argv[:2] in _OTHERS


def asks_for_help(call: Call) -> bool:
    """Many programs exit with 1 or 2 after printing their usage."""
    if call.name in _ANSWERING:
        return call.argv[1:] == ["--help"]
    return "--help" in call.argv or call.argv[1:][-1:] in (["-h"], ["-help"])
