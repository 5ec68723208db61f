"""Files for experiments, and a stand-in agent for the faults that a real one cannot be made to have."""

import json
import subprocess
import sys
from pathlib import Path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_skill(folder, body):
    return write(
        folder / "SKILL.md", f"---\nname: {folder.name}\ndescription: For totals.\n---\n{body}\n"
    ).parent


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


class StandIn:
    """A program that does what the next of `moods` says. See stand_in.py."""

    def __init__(self, folder, *moods):
        self.log = folder / "calls.jsonl"
        self.moods = write(folder / "moods.json", json.dumps(moods))
        source = Path(__file__).with_name("stand_in.py")
        self.program = write(
            folder / "agent", f'#!/bin/sh\nexec "{sys.executable}" -IS "{source}" "{folder}" "$@"\n'
        )
        self.program.chmod(0o755)

    @property
    def calls(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()] if self.log.exists() else []
