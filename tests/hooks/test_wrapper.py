import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from otel_observe.hooks import store
from otel_observe.hooks.payload import session_in
from otel_observe.hooks.stores import read_store
from tests.support.cli import run
from tests.support.hooks import WRAPPER, fire, write

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs sh and signals")


@pytest.fixture(params=["1", "0"], ids=["recording", "off"])
def either(request, monkeypatch, project):
    monkeypatch.setenv("OTEL_OBSERVE_HOOKS", request.param)


def wrap(*words, **options):
    return subprocess.run([*WRAPPER, "--", *words], capture_output=True, timeout=60, **options)


def records():
    return read_store(Path(store.path()), [])


def test_bytes_arguments_and_the_exit_code_pass_through(either):
    data = bytes(range(256)) * 4000
    done = wrap("sh", "-c", 'cat; printf "%s|" "$@" >&2; exit 7', "sh", "--help", "a b", "", input=data)
    assert (done.returncode, done.stdout == data, done.stderr) == (7, True, b"--help|a b||")


def test_a_hook_that_reads_nothing_ends_at_once(either):
    with subprocess.Popen([*WRAPPER, "--", "true"], stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 0
    assert wrap("true", input=b"x" * 1_000_000).returncode == 0


def test_the_environment_and_sigpipe_are_the_callers(either, home):
    environ = {name: os.environ[name] for name in ("PATH", "HOME", "OTEL_OBSERVE_HOOKS")}
    seen = wrap("env", env=environ, input=b"").stdout.decode().splitlines()
    if sys.platform == "linux":
        assert dict(line.split("=", 1) for line in seen) == environ
    assert wrap("sh", "-c", "yes | head -1", input=b"").stderr == b""


@pytest.mark.parametrize(("handler", "code"), [("trap 'exit 9' TERM;", 9), ("", -signal.SIGTERM)])
def test_a_signal_reaches_the_hook(either, handler, code):
    script = f"{handler} echo ready; while :; do sleep 0.05; done"
    command = [*WRAPPER, "--", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(60) == code


def test_what_cannot_start_exits_as_in_a_shell(either, project):
    assert wrap("no-such-program", input=b"").returncode == 127
    script = write(project / "plain", "echo no shebang")
    assert wrap("./plain", input=b"").returncode == 126
    script.chmod(0o755)
    assert wrap("./plain", input=b"").stdout == b"no shebang\n"


def test_outcomes_are_recorded_without_input_or_arguments(project):
    write(project / "guard.sh", 'exit "$1"')
    for code in (0, 2, 3):
        fire(project, "sh", "guard.sh", code, "private-argument")
    fire(project, sys.executable, "gone.py")
    ends = [each for each in records() if each.event != "start"]
    assert [(each.component, each.event, each.exit_code, each.session) for each in ends] == [
        ("guard.sh", "ok", 0, "s1"),
        ("guard.sh", "block", 2, "s1"),
        ("guard.sh", "fail", 3, "s1"),
        ("gone.py", "fail", 2, "s1"),
    ]
    assert all(each.duration_ms > 0 and each.version for each in ends)
    assert b"private" not in Path(store.path()).read_bytes()


def test_a_socket_or_file_is_looked_at_and_left_whole(project, recording):
    payload = b'{"session_id": "s7"}'
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(payload)
        wrap("true", stdin=theirs)
        assert theirs.recv(100) == payload
    with write(project / "payload", payload.decode()).open("rb") as file:
        assert wrap("cat", stdin=file).stdout == payload
    assert {each.session for each in records()} == {"s7"}


def test_a_session_id_inside_tool_input_is_not_taken():
    assert session_in(b'{"tool_input": {"session_id": "private"}}') == ""
    assert session_in(b'{"prompt": "\\"session_id\\": \\"x\\"", "session_id": "s1"}') == "s1"


@pytest.mark.parametrize("options", [["--name", "lint", "--"], ["--name=lint"]])
def test_a_hook_can_be_given_a_name(project, recording, options):
    subprocess.run([*WRAPPER, *options, "sh", "-c", "true"], input=b"", check=True)
    assert {each.component for each in records()} == {"lint"}


@pytest.mark.parametrize(
    "code",
    ["import otel_observe.hooks", "from otel_observe.cli.hooks_run import run_hook; run_hook(['true'])"],
)
def test_a_hook_loads_nothing_heavy(project, recording, code):
    root = str(Path(store.__file__).parents[2])
    script = f"import sys; sys.path.insert(0, {root!r}); {code}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-S", "-c", script], input="{}", capture_output=True, text=True
    ).stdout
    assert "otel_observe.hooks" in loaded.split()
    assert {"click", "enum", "json", "pathlib", "re", "typing"}.isdisjoint(loaded.split())
    assert len(records()) == (2 if "run_hook" in code else 0)


def test_a_hook_that_starts_by_setting_a_variable_still_runs(either):
    done = wrap("MODE=strict", "sh", "-c", "echo $MODE; exit 2", input=b"")
    assert (done.returncode, done.stdout) == (2, b"strict\n")


def test_the_line_to_paste_runs_none_of_the_projects_modules(project, monkeypatch):
    write(project / "select.py", "print('shadowed')")
    monkeypatch.setenv("PATH", os.defpath)
    line = next(line for line in run("hooks", "on").stdout.splitlines() if line.endswith("run --"))
    assert subprocess.run(f"{line} cat", shell=True, input=b"{}", capture_output=True).stdout == b"{}"
