"""What `hooks run` adds to a hook, in CPU time, against a bare Python start. Exits 1 above 3 times that.

    python benchmarks/hooks.py [--runs 200]

It installs the project into a fresh virtual environment, as an editable install slows every Python start.
"""

import argparse
import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path
from statistics import median

LIMIT = 3
PAYLOAD = json.dumps({"session_id": "benchmark", "tool_input": {"command": "x" * 2000}}).encode()


def install(folder):
    """With no dependencies: the wrapper must not need any."""
    venv.create(folder, with_pip=True)
    pip = [folder / "bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    # Its start-up file is in no environment made by pipx, uv or Python 3.12, and would flatter the ratio.
    subprocess.run([*pip, "uninstall", "--yes", "setuptools"], check=True, stderr=subprocess.DEVNULL)
    subprocess.run([*pip, "install", "--no-deps", Path(__file__).parents[1]], check=True)
    return folder / "bin"


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command, environ, folder):
    """CPU and wall milliseconds, with the payload on a socket as Claude Code gives it."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(PAYLOAD)
        cpu, wall = cpu_seconds(), time.perf_counter()
        subprocess.run(command, stdin=theirs, env=environ, cwd=folder, check=True)
        return (cpu_seconds() - cpu) * 1000, (time.perf_counter() - wall) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary)
        programs, project = install(home / "venv"), home / "shop"
        project.mkdir()
        (project / "hook.sh").write_text("exit 0\n")
        off = {"PATH": os.defpath, "HOME": str(home), "LANG": "C.UTF-8", "CLAUDE_PROJECT_DIR": str(project)}
        hook = ["sh", "hook.sh"]
        wrapped = [programs / "otel-observe", "hooks", "run", "--", *hook]
        cases = {
            "python -c pass": ([programs / "python", "-c", "pass"], off),
            "the hook alone": (hook, off),
            "wrapped, off": (wrapped, off),
            "wrapped, recording": (
                wrapped,
                off | {"OTEL_OBSERVE_HOOKS": "1", "OTEL_OBSERVE_HOOKS_DIR": temporary},
            ),
        }
        # In turns, so that a busy moment hits every case alike.
        rounds = [[measure(*case, project) for case in cases.values()] for _ in range(runs)]
        if not (home / "hooks.db").exists():
            sys.exit("nothing was recorded")
    cpu, wall = ([median(each[at][kind] for each in rounds) for at in range(len(cases))] for kind in (0, 1))
    ratios = [(each - cpu[1]) / cpu[0] for each in cpu]
    for at, name in enumerate(cases):
        overhead = f"  overhead {ratios[at]:.2f} x a Python start" if at > 1 else ""
        print(f"{name:<20}{cpu[at]:6.1f} ms CPU {wall[at]:6.1f} ms wall{overhead}")
    sys.exit(max(ratios) > LIMIT)


if __name__ == "__main__":
    main()
