"""The "*** Begin Patch" format of Codex, Copilot and OpenCode."""

import re
from itertools import takewhile

from otel_observe.model.changes import Change, fingerprint, swap

_HEADER = re.compile(
    r"^[ \t]?\*\*\* (Add File|Update File|Delete File|Move to|End Patch):?(.*)\n?", re.MULTILINE
)


def parse_patch(text: str) -> list[Change]:
    """One change for each file. A move is a deletion and a write."""
    pieces = _HEADER.split(text.replace("\r\n", "\n"))
    changes: list[Change] = []
    previous = ""
    for action, name, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        path = name.strip()
        if not path or action == "End Patch":
            previous = ""
            continue
        if action == "Add File":
            content = "".join(f"{line[1:]}\n" for line in body.split("\n") if line[:1] == "+")
            changes.append(Change(path, created=True, after=fingerprint(content)))
        elif action == "Delete File":
            changes.append(Change(path, deleted=True))
        elif action == "Update File":
            changes.append(Change(path, swaps=_swaps(body)))
        elif previous == "Update File":
            old = changes.pop()
            if old.path != path:
                changes.append(Change(old.path, deleted=True))
            changes.append(Change(path, swaps=old.swaps + _swaps(body)))
        previous = action
    return changes


def _swaps(body: str) -> tuple[tuple[str, str], ...]:
    """Context is left out, since the patch that takes a hunk back may quote other lines around it."""
    swaps = []
    for hunk in f"\n{body}".split("\n@@"):
        lines = hunk.split("\n")[1:]
        removed = [line[1:] for line in lines if line[:1] == "-"]
        added = [line[1:] for line in lines if line[:1] == "+"]
        if removed != added:
            # Lines that go from one place and come at another are a move, so those keep the line above.
            above = [] if removed and added else list(takewhile(lambda line: line[:1] == " ", lines))[-1:]
            swaps.append(swap("\n".join(above + removed), "\n".join(above + added)))
    return tuple(swaps)
