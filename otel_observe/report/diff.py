"""The recommended lines as one patch for `git apply`. It reads the repo's instruction files and writes nothing."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from otel_observe.model.report import Report
from otel_observe.model.text import visible

CONTEXT_LINES = 3
MAX_BYTES = 4 << 20
_NO_NEWLINE = b"\n\\ No newline at end of file\n"
# A line's advice comes before its evidence, and after the name of the area that it is for.
_ADVICE = re.compile(r"(?:In `[^`]*`: )?((?:`[^`]*`|[^;:])*)")


class Patch(NamedTuple):
    # Bytes, as the lines around a change must be those of the file, whatever its encoding.
    data: bytes
    # Each line that is not in it, with the reason.
    left_out: list[str]


class _Unpatchable(Exception):
    pass


def render_diff(report: Report, root: Path, repo: str) -> Patch:
    """`root` is a checkout of `repo`."""
    files: dict[str, tuple[bytes | None, list[str]]] = {}
    left_out = []
    for hotspot in report.hotspots:
        for advice in hotspot.recommendations:
            if not (advice.file and advice.line):
                continue
            try:
                if hotspot.repo != repo:
                    raise _Unpatchable(f"it is for the repo {hotspot.repo}, and {root} is {repo}")
                path, line = _locate(root.resolve(), advice.file), visible(advice.line)
                content, lines = files.get(path) or (_read(root / path), [])
                _refuse_repeat(line, (content or b"").decode(errors="replace"))
                files[path] = content, list(dict.fromkeys([*lines, line]))
            except _Unpatchable as reason:
                left_out.append(f"Left out a line for {advice.file}: {reason}.")
    parts = (
        part for path, (content, lines) in sorted(files.items()) for part in _file_patch(path, content, lines)
    )
    return Patch(b"".join(parts), left_out)


def _locate(root: Path, name: str) -> str:
    """Links are followed, since git patches no file through one, and AGENTS.md is often a link to CLAUDE.md."""
    if PureWindowsPath(name).anchor or ".." in re.split(r"[/\\]", name) or "\0" in name:
        raise _Unpatchable("the path leads outside the repo")
    real = Path(os.path.realpath(root / name))
    if not real.is_relative_to(root):
        raise _Unpatchable("a link leads outside the repo")
    path = real.relative_to(root).as_posix()
    if ".git" in PurePosixPath(path.lower()).parts:
        raise _Unpatchable("the path is git's own")
    if not os.path.isdir(real.parent):  # noqa: PTH112 (takes a name of any length)
        raise _Unpatchable(f"its folder is not in {root}")
    return path


def _read(path: Path) -> bytes | None:
    if not os.path.lexists(path):
        return None
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise _Unpatchable(f"it is not a plain file of up to {MAX_BYTES >> 20} MB")
        content = path.read_bytes()
    except OSError as error:
        raise _Unpatchable(f"it cannot be read: {error.strerror}") from None
    if b"\0" in content:
        raise _Unpatchable("it is binary or UTF-16")
    return content


def _refuse_repeat(line: str, text: str) -> None:
    found = _ADVICE.match(line)
    advice = found[1] if found else line
    command = re.search(r"`([^`]+)`", advice)
    # `make test` is not named by `make test-billing`.
    if command and re.search(rf"(?<![\w/.-]){re.escape(command[1])}(?![\w/-]|[.:]\w)", text):
        raise _Unpatchable(f"it already names {command[0]}")
    if advice and advice in text:
        raise _Unpatchable("it already says so")


def _file_patch(path: str, content: bytes | None, additions: Sequence[str]) -> Iterator[bytes]:
    old_name, new_name = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    yield b"diff --git %s %s\n" % (old_name, new_name)
    yield b"new file mode 100644\n--- /dev/null\n" if content is None else b"--- %s\n" % old_name
    yield b"+++ %s\n" % new_name
    lines = re.findall(rb"[^\n]*\n|[^\n]+", content or b"")
    newline = b"\r\n" if lines and lines[0].endswith(b"\r\n") else b"\n"
    old = lines[-CONTEXT_LINES:]
    added = [f"- {line}".encode() + newline for line in additions]
    if old and old[-1].strip() and not old[-1].startswith(b"- "):
        added.insert(0, newline)
    start = len(lines) - len(old) + 1
    yield b"@@ -%d,%d +%d,%d @@\n" % (start if old else 0, len(old), start, len(old) + len(added))
    for line in old:
        yield b" " + line if line.endswith(b"\n") else b"-" + line + _NO_NEWLINE + b"+" + line + newline
    yield from (b"+" + line for line in added)


def _quoted(name: str) -> bytes:
    """As git quotes a name, with octal escapes."""
    raw = os.fsencode(name)
    if re.fullmatch(rb"[\w./+@-]+", raw):
        return raw
    return b'"%s"' % re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], raw)
