import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from otel_observe.hooks import control, record, store, switch
from otel_observe.hooks.stores import read_store
from tests.support.cli import run
from tests.support.hooks import fire, write


def records():
    problems = []
    found = read_store(Path(store.path()), problems)
    assert problems == []
    return found


def test_nothing_is_made_until_recording_is_on(project, home):
    assert record("start") is False
    assert fire(project, "true", OTEL_OBSERVE_HOOKS="0").returncode == 0
    for words in ([], ["status"], ["off"], ["tail"], ["clear"], ["analyze"]):
        run("hooks", *words)
    assert list(home.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("4h", 14_400),
        ("90m", 5400),
        (" 1H30m ", 5400),
        ("2", 7200),
        ("forever", None),
        ("never", None),
        ("Always", None),
    ],
)
def test_durations(text, seconds):
    assert control.parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["0", "0m", "1.5h", "30s", "1d", "30m1h", "", "²", "9" * 5000])
def test_a_bad_duration_is_refused_and_switches_nothing_on(text):
    assert "is not a duration" in run("hooks", "on", text, exit_code=2).stderr
    assert switch.read() is None


def test_a_long_duration_is_capped_with_a_notice_and_then_expires(project, monkeypatch):
    assert "capped at 24h" in run("hooks", "on", "48").stderr
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 86_000)
    assert record("start")
    monkeypatch.setattr(time, "time", lambda: now + 86_401)
    assert not record("start")
    assert "expired" in run("hooks", "status").stdout


def test_project_scope_covers_subfolders_and_no_neighbour(project):
    run("hooks", "on", "--project")
    assert record("start", project=project / "src")
    assert not record("start", project=f"{project}-two")


def test_switching_and_clearing_are_recorded_and_leave_no_query_behind(project):
    run("hooks", "on", "forever")
    record("hit", query="a private question")
    run("hooks", "off")
    assert not record("start")
    assert [each.event for each in records()] == ["enabled", "hit", "disabled"]
    assert run("hooks", "clear").stdout == "Removed 3 records.\n"
    assert [(each.event, each.fields) for each in records()] == [("cleared", {"count": "3"})]
    assert all(b"private" not in file.read_bytes() for file in Path(switch.folder()).iterdir())


def test_the_store_is_private_and_can_be_moved(project, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_OBSERVE_HOOKS_DIR", str(tmp_path / "moved"))
    run("hooks", "on")
    modes = {
        path.name: path.stat().st_mode & 0o777
        for path in (tmp_path / "moved", *(tmp_path / "moved").iterdir())
    }
    assert modes == {"moved": 0o700, "hooks.db": 0o600, "switch": 0o600}


def test_only_session_and_folder_are_taken_from_a_payload(project, recording):
    payload = {"session_id": "s9", "cwd": str(project / "src"), "tool_input": {"content": "private"}}
    assert record("skip", reason="no_match", payload=payload, content="private")
    (only,) = records()
    assert (only.session, only.project) == ("s9", str(project))
    assert only.fields == {"reason": "no_match", "dropped": "content"}


def test_redaction_drops_the_query_and_its_terms(project, recording, monkeypatch):
    record("hit", query="run cart tests", terms=["cart", "tests"], candidates=12)
    monkeypatch.setenv("OTEL_OBSERVE_HOOKS_REDACT", "1")
    record("hit", query="run cart tests", terms=["cart", "tests"], candidates=12)
    assert [each.fields for each in records()] == [
        {"candidates": "12", "query": "run cart tests", "terms": "cart,tests"},
        {"candidates": "12"},
    ]


def test_a_python_hook_is_named_and_versioned_by_its_own_file(project, recording):
    script = write(project / "hooks/check.py", "from otel_observe.hooks import record\nrecord('start')")
    subprocess.run([sys.executable, script], check=True)
    write(project / "hooks/VERSION", "1.2.0\n")
    subprocess.run([sys.executable, script], check=True)
    first, second = records()
    assert (first.component, first.version[:4], second.version) == ("hooks/check.py", "crc-", "1.2.0")


def test_records_older_than_60_days_go_at_the_next_write(project, recording):
    for days in (61, 59):
        store.write(
            {
                "source": "hook",
                "component": str(days),
                "event": "start",
                "time_ns": time.time_ns() - days * 86_400 * 10**9,
            }
        )
    record("start", component="now")
    assert [each.component for each in records()] == ["59", "now"]


def test_a_damaged_store_breaks_no_hook_and_clear_mends_it(project, recording):
    write(Path(store.path()), "not a database" * 100)
    assert record("start") is False
    done = fire(project, "sh", "-c", "echo out; exit 2")
    assert (done.returncode, done.stdout, done.stderr) == (2, "out\n", "")
    assert "not a database" in run("hooks", "tail", exit_code=1).stderr
    run("hooks", "clear")
    assert record("start")


def test_a_newer_store_is_left_alone(project, recording):
    record("start")
    with closing(sqlite3.connect(store.path())) as db:
        db.execute("PRAGMA user_version = 99")
    assert record("start") is False
    assert "newer otel-observe" in run("hooks", "clear", exit_code=1).stderr


def test_tail_shows_the_last_records_as_text(project, recording):
    for name in ("one", "two\x1b[2J", "three\udcff"):
        record("start", component=name, version="1")
    lines = run("hooks", "tail", "2").stdout.splitlines()
    assert [line.split()[1:4] for line in lines] == [
        ["two\\x1b[2J", "start", "v1"],
        ["three?", "start", "v1"],
    ]


def test_20_processes_writing_100_records_each_lose_none(project, recording):
    code = """import sys; from otel_observe.hooks import record
sys.stdin.read()
for number in range(100): record("start", component=f"{sys.argv[1]}/{number}")"""
    writers = [
        subprocess.Popen([sys.executable, "-c", code, str(each)], stdin=subprocess.PIPE) for each in range(20)
    ]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 20
    assert sorted(each.component for each in records()) == sorted(
        f"{a}/{b}" for a in range(20) for b in range(100)
    )
