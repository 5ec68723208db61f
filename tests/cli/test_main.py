import multiprocessing
import os
import signal
import subprocess
import sys

import pytest

from otel_observe.cli.main import COMMANDS
from tests.support.cli import run
from tests.support.processor import clean_environ

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and folders")

# Stops with its workers started, and says so.
STALLED_REPORT = """
import multiprocessing, signal, sys, time
from concurrent.futures import Future
from otel_observe.__main__ import main
from otel_observe.cli import report_sources
from otel_observe.sources import reading

def stall(_future):
    print(len(multiprocessing.active_children()), flush=True)
    time.sleep(60)

signal.signal(signal.SIGINT, signal.default_int_handler)
multiprocessing.set_start_method(sys.argv.pop(1))
reading.BYTES_A_WORKER = reading.BYTES_A_TASK = 1
report_sources.usable_cores = lambda: 2
Future.result = stall
main()
"""


def test_mistyped_command_gets_the_nearest_one():
    assert "Did you mean 'report'?" in run("reprot", exit_code=2).stderr
    assert "Did you mean" not in run("zzz", exit_code=2).stderr


@pytest.mark.parametrize(("typed", "expected"), [("", list(COMMANDS)), ("--v", ["--version"])])
def test_completing_a_command_imports_none(monkeypatch, typed, expected):
    monkeypatch.delattr("otel_observe.cli.main.import_module")
    env = {"_X_COMPLETE": "bash_complete", "COMP_WORDS": f"x {typed}", "COMP_CWORD": "1"}
    assert run(prog_name="x", env=env).stdout.split() == [f"plain,{word}" for word in expected]


@posix_only
def test_deleted_current_folder_is_named_as_the_cause(tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    assert "current folder was deleted" in run("report", exit_code=1).stderr


@posix_only
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
@pytest.mark.parametrize("is_killed", [False, True])
def test_workers_end_quietly_with_an_interrupted_or_killed_report(home, demo_history, method, is_killed):
    command = [sys.executable, "-c", STALLED_REPORT, method, "report", "--trace-dir", str(demo_history)]
    with subprocess.Popen(
        command, env=clean_environ(home), cwd=home, stdout=-1, stderr=-1, start_new_session=True
    ) as process:
        assert int(process.stdout.readline()) > 0
        if is_killed:
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)
        try:
            # The pipes close only when every worker has gone.
            errors = process.communicate(timeout=30)[1]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    if not is_killed:
        assert (process.returncode, errors) == (130, b"Interrupted.\n")
