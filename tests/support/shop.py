"""A small history with a fix half-way: tests in `services/billing` fail until `FIXED`; `web/ui` is healthy."""

import os
import subprocess

from tests.support.transcripts import at, read_of, run_of, write_of, write_trace

DAY = 86_400
FIXED = at(10 * DAY - 3600)


def write_session(folder, name, day, events, **header):
    timed = [{"ts": at(day * DAY + 10 * position), **event} for position, event in enumerate(events)]
    write_trace(folder / f"{name}.jsonl", timed, **header)


def struggle(folder):
    failure = run_of("pytest", 2, output="ModuleNotFoundError: No module named 'billing_pb2'")
    return [
        write_of(f"{folder}/app.py"),
        *[failure] * 5,
        run_of("make test-billing", output="3 passed in 1s"),
    ]


def write_shop(folder):
    for day in range(20):
        smooth = [write_of("services/billing/app.py"), run_of("make test-billing", output="3 passed in 1s")]
        write_session(folder, f"billing{day}", day, struggle("services/billing") if day < 10 else smooth)
        ui = [
            read_of("web/ui/page.py"),
            write_of("web/ui/page.py"),
            run_of("pytest web", output="1 passed in 1s"),
        ]
        write_session(folder, f"ui{day}", day, ui)
    return folder


def git(root, *arguments, data=None, **variables):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | variables
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=root, env=environ, input=data, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().strip()


def make_checkout(parent):
    """A repository called shop, which holds the history."""
    root = parent / "shop"
    (root / "services/billing").mkdir(parents=True)
    git(root, "init", "-q")
    write_shop(root / ".agent-traces")
    return root
