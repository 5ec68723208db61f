"""What a checkout on this machine says about its repository. Reads a few files and runs nothing."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

_MARKERS = (".git", ".hg", ".jj")
_REMOTE = re.compile(r'(?m)^\s*\[remote "([^"]+)"\][^[]*?^\s*url\s*=\s*"?([^"\n]+)')


class Checkout(NamedTuple):
    root: Path
    name: str


def name_from_remote(remote: str) -> str:
    """The last segment of a remote's address; empty where there is none to trust."""
    address = re.split(r"[?#;]", remote.strip())[0].rstrip("/\\").removesuffix("/.git")
    name = re.split(r"[/\\:]", address)[-1].removesuffix(".git")
    return name if name.strip(".") and "@" not in name else ""


@lru_cache(maxsize=4096)
def find_checkout(folder: str) -> Checkout | None:
    """The checkout that holds `folder`, which may since have been deleted."""
    path = Path(folder)
    # A network path would be asked of another machine.
    if not path.is_absolute() or folder.startswith(("//", "\\\\")):
        return None
    for candidate in (path, *path.parents):
        if any(os.path.lexists(candidate / marker) for marker in _MARKERS):
            return Checkout(candidate, _name_of(candidate))
    return None


def _name_of(root: Path) -> str:
    git = root / ".git"
    if pointer := _read(git).removeprefix("gitdir:").strip():
        # A worktree points to a folder of its own inside the main checkout's.
        git = root / pointer
        git = git.parent.parent if git.parent.name == "worktrees" else git
        git = Path(os.path.normpath(git))
    remotes = dict(_REMOTE.findall(_read(git / "config")))
    remote = remotes.get("origin") or next(iter(remotes.values()), "")
    main = git.parent if git.name.startswith(".") else git
    return name_from_remote(remote) or main.name.removesuffix(".git") or root.name


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    except (OSError, ValueError):
        return ""
