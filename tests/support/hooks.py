"""Projects that register hooks, and the real wrapper to run them."""

import json
import os
import shlex
import subprocess
import sys

WRAPPER = (sys.executable, "-m", "otel_observe", "hooks", "run")


def wrapped(command):
    return f"{shlex.join(WRAPPER)} -- {command}"


def register(project, *commands, event="PreToolUse", file=".claude/settings.json"):
    """Each command is a line, or a whole entry."""
    entries = [each if isinstance(each, dict) else {"type": "command", "command": each} for each in commands]
    write(project / file, json.dumps({"hooks": {event: [{"hooks": entries}]}}))
    return project


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def fire(project, *words, session="s1", options=(), **variables):
    """Run a wrapped hook as an agent does, with recording forced on."""
    environ = os.environ | {"OTEL_OBSERVE_HOOKS": "1", "CLAUDE_PROJECT_DIR": str(project)} | variables
    payload = json.dumps({"session_id": session, "tool_input": {"command": "private-input"}})
    command = [*WRAPPER, *options, "--", *map(str, words)]
    return subprocess.run(command, input=payload, env=environ, cwd=project, capture_output=True, text=True)


def troubled_project(project, home):
    """`guard.sh` has run thrice: passing, blocking and failing. `silent.sh` has not."""
    write(project / "guard.sh", 'exit "$1"')
    write(project / "silent.sh")
    register(project, wrapped("sh guard.sh"), wrapped("sh silent.sh"))
    for code in (0, 2, 1):
        assert fire(project, "sh", "guard.sh", code, HOME=str(home)).returncode == code
    return project
