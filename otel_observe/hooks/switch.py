"""Whether recording is on. The state is a small file of its own, so a hook that finds none opens no database."""

import os
import sys
import time

from otel_observe.hooks.places import belongs, read_start

FORCE, FOLDER, REDACT = "OTEL_OBSERVE_HOOKS", "OTEL_OBSERVE_HOOKS_DIR", "OTEL_OBSERVE_HOOKS_REDACT"
FORMAT_VERSION = b"1"


class Switch:
    def __init__(self, expires: int = 0, project: str = "") -> None:
        # Seconds since 1970, or 0 for never.
        self.expires = expires
        # Empty for every project.
        self.project = project

    @property
    def has_expired(self) -> bool:
        return 0 < self.expires <= time.time()


def is_set(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() not in ("", "0", "false", "no", "off")


def folder() -> str:
    """Not under XDG_STATE_HOME: an agent started from a desktop need not have the variables of a shell."""
    if chosen := os.environ.get(FOLDER):
        return os.path.abspath(os.path.expanduser(chosen))
    base = {"win32": "~/AppData/Local", "darwin": "~/Library/Application Support"}
    return os.path.normpath(
        os.path.expanduser(base.get(sys.platform, "~/.local/state") + "/otel-observe/hooks")
    )


def _path() -> str:
    return os.path.join(folder(), "switch")


def read() -> Switch | None:
    """A state that cannot be read means off."""
    parts = read_start(_path(), 16_384).split(b"\n", 2)
    if len(parts) < 3 or parts[0] != FORMAT_VERSION or not parts[1].isdigit() or len(parts[1]) > 11:
        return None
    return Switch(int(parts[1]), os.fsdecode(parts[2]))


def write(switch: Switch) -> None:
    os.makedirs(folder(), mode=0o700, exist_ok=True)
    draft = f"{_path()}.{os.getpid()}"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(b"%s\n%d\n%s" % (FORMAT_VERSION, switch.expires, os.fsencode(switch.project)))
    os.replace(draft, _path())


def remove() -> None:
    if os.path.lexists(_path()):
        os.remove(_path())


def active() -> Switch | None:
    if is_set(FORCE):
        return Switch()
    switch = read()
    return None if switch is None or switch.has_expired else switch


def covers(switch: Switch, project: str) -> bool:
    return not switch.project or belongs(project, switch.project)
