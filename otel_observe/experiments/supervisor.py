"""A program of its own, which runs one command and sees to it that nothing it started lives on.

It reads the job as one line of JSON, and answers with one line: the exit code, `timeout` or a fault. When its input
closes, which also happens if its parent is killed, it ends every process that the command started.
"""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil

TIMEOUT = "timeout"
# For an agent to finish its transcript after it is asked to stop.
GRACE_SECONDS = 2
_PR_SET_CHILD_SUBREAPER = 36


def _answer(agent: "subprocess.Popen[bytes]", seconds: float) -> None:
    try:
        answer = str(agent.wait(seconds))
    except subprocess.TimeoutExpired:
        answer = TIMEOUT
    with contextlib.suppress(OSError):
        os.write(sys.stdout.fileno(), f"{answer}\n".encode())


def _end_all(group: int) -> None:
    """Agents run commands in groups of their own, so the agent's group is not enough."""
    known: set[psutil.Process] = set()
    for is_forced in (False, True, True, True):
        known.update(psutil.Process().children(recursive=True))
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(group, signal.SIGKILL if is_forced else signal.SIGTERM)
        for process in known:
            with contextlib.suppress(psutil.Error):
                process.kill() if is_forced else process.terminate()
        known = set(psutil.wait_procs(known, GRACE_SECONDS)[1])
        if is_forced and not known and not psutil.Process().children():
            return


def main() -> None:
    job = json.loads(sys.stdin.readline())
    if sys.platform == "linux":
        # Orphans, such as a server started with `&`, then stay our descendants.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        with Path(job["stdout"]).open("wb") as stdout, Path(job["stderr"]).open("wb") as stderr:
            agent = subprocess.Popen(
                job["command"],
                shell=isinstance(job["command"], str),
                cwd=job["folder"],
                env=job["environ"],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
    except (OSError, ValueError) as error:
        os.write(sys.stdout.fileno(), f"{getattr(error, 'strerror', None) or error}\n".encode())
        return
    try:
        threading.Thread(target=_answer, args=(agent, job["seconds"]), daemon=True).start()
        sys.stdin.read()
    finally:
        _end_all(agent.pid)


if __name__ == "__main__":
    main()
