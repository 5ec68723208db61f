"""Errors that the shell or a line's own programs printed, as opposed to text that they only showed."""

import re

from otel_observe.shell.calls import Call, names
from otel_observe.shell.output import compiled, lines_with

_SHELL = (
    r"(?:(?:/[\w/]+/)?-?(?:bash|zsh|sh|dash)|\(eval\)|/\S+\.sh)"
    r"(?::(?: eval:| -c:)?(?: line)? ?\d*:?| -c:)"
)
_FAULTS = (
    r"(?i)no such file|not found|no matches found|permission denied|not permitted|is a directory|not a directory"
    r"|can(?:no|')t |couldn't|could not|invalid|unrecognized|unknown|illegal|unterminated|unmatched|unexpected"
    r"|error|bad |missing|requires|undefined|read-only|no space|extra char|expected|not empty|not allowed"
    r"|trailing|unbalanced|not balanced|no input|same file|too many|usage|does not exist|not recognized"
)
# The shell gives up the whole line, or what is left of it.
_SYNTAX = r"syntax error|parse error|unmatched|unexpected EOF|Unterminated quoted|bad substitution"
_CMDLETS = {
    "cat": "Get-Content",
    "head": "Get-Content",
    "tail": "Get-Content",
    "rm": "Remove-Item",
    "cp": "Copy-Item",
    "mv": "Move-Item",
    "cd": "Set-Location",
    "grep": "Select-String",
}
_SPEAKERS = names(
    "cat head tail nl sed awk jq grep egrep rg rm cp mv touch tee ls find diff cmp wc mkdir perl"
)
_GIT = r"fatal: |error: (?:pathspec|unknown|Your local|patch failed|the following|corrupt)|usage: git"
_TROUBLE = (
    r"(?m)^(?:Traceback \(most|\w*(?:Error|Exception)\b|(?:error|ERROR|fatal|FATAL|panic)\b|npm (?:ERR!|error)"
    r"|make(?:\[\d+\])?: \*\*\*|[^\s:]{1,200}:\d+:\d+: |[^\s:]{1,200}(?::\d+)?: error|Found \d+ errors?)"
)


def shell_complaints(text: str) -> list[str]:
    """What the shell itself said, without its name."""
    found = []
    for needle in ("sh:", "(eval):"):
        if needle in text:
            for _, line in lines_with(text, needle):
                if (
                    (start := compiled(_SHELL).match(line))
                    and "warning" not in line
                    and "job control" not in line
                ):
                    found.append(line[start.end() :].strip())
    return [line for line in found if compiled(_FAULTS).search(line)]


def is_syntax_error(complaint: str) -> bool:
    return compiled(_SYNTAX).search(complaint) is not None


def complaints_of(call: Call, text: str, from_shell: list[str]) -> list[str]:
    """The lines of the excerpt in which this call, or the shell on its behalf, reports an error."""
    name = call.name
    found = [line for line in from_shell if _concerns(call, line)]
    if name == "git":
        for needle in ("\nfatal: ", "\nerror: ", "\nusage: git"):
            found += [line for _, line in lines_with(text, needle) if compiled(_GIT).match(line)]
    elif name in ("apply_patch", "applypatch"):
        for needle in ("\nFailed to ", "\nInvalid patch", "\napply_patch verification failed"):
            found += [line for _, line in lines_with(text, needle)]
    elif name in _SPEAKERS or name == "cd":
        for speaker in (f"{name}: ", f"{_CMDLETS.get(name)} : ", f"{_CMDLETS.get(name)}: ")[
            : 1 + 2 * (name in _CMDLETS)
        ]:
            if speaker in text:
                found += [line for _, line in lines_with(text, speaker) if _is_complaint(line, speaker)]
        if name == "rg":
            found += [line for _, line in lines_with(text, "\nregex parse error")]
    return found


def _is_complaint(line: str, speaker: str) -> bool:
    before = line.partition(speaker)[0]
    return (not before or before in ("/bin/", "/usr/bin/")) and compiled(_FAULTS).search(line) is not None


def _concerns(call: Call, complaint: str) -> bool:
    parts = {part.strip() for part in complaint.split(":")}
    if call.name == "cd" and "cd" in parts:
        return call.argv[-1] in parts or "can't cd" in complaint
    if call.words[0] in parts or call.argv[0] in parts:
        return True
    return any(path.endswith(part) for path, _, _ in call.outputs for part in parts if part) or any(
        word.replace("\1", "") in parts for word in call.argv if "\1" in word
    )


def mentions(complaint: str, call: Call, path: str) -> bool:
    """Whether the complaint names this path, which the call may have spelled relative to its directory."""
    words = re.split(r"""[\s:'"\u2018\u2019`]+""", complaint.replace("\\", "/"))
    spelled = [word for word in call.argv[1:] if word and path.endswith(word.lstrip("./"))] or [path]
    return any(word in words or (" " in word and word in complaint) for word in spelled)


def shows_trouble(text: str) -> bool:
    """Whether some program that we know nothing about seems to have failed."""
    return compiled(_TROUBLE).search(text) is not None
