import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from otel_observe.experiments import (
    Agent,
    Fixture,
    RunError,
    Turn,
    observe,
    observe_session,
    observing,
    repeat,
    tally,
)
from otel_observe.model.errors import UsageError
from tests.experiments.parts import StandIn, write, write_skill


@pytest.fixture(autouse=True)
def nothing_is_left_behind(temporary, monkeypatch):
    monkeypatch.setattr(observing, "SETTLE_SECONDS", 0)
    before = psutil.Process().children(recursive=True)
    yield
    assert list(temporary.iterdir()) == []
    assert [each for each in psutil.Process().children(recursive=True) if each not in before] == []


def codex(stand_in, **options):
    return Agent("codex", program=stand_in.program, **options)


def test_a_missing_agent_is_named():
    with pytest.raises(UsageError, match="claude-code was not found: `claude` is not on PATH"):
        observe(Agent("claude-code", environ={"PATH": ""}), "Hello")


def test_a_program_that_cannot_start_is_named(tmp_path):
    program = write(tmp_path / "agent", "#!/no/such/interpreter\n")
    program.chmod(0o755)
    with pytest.raises(UsageError, match="agent could not be run: No such file"):
        observe(Agent("codex", program=program), "Hello")


def test_a_time_out_ends_processes_that_resist_or_left_the_group(tmp_path):
    stand_in = StandIn(tmp_path, "hangs")
    # A busy machine can take longer than a second to start it.
    while not stand_in.calls:
        with pytest.raises(RunError, match="codex was stopped at the time-out of 1 s"):
            observe(codex(stand_in, timeout=1), "Hello")
    assert [psutil.pid_exists(pid) for pid in stand_in.calls[0]["pids"]] == [False, False]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to the supervisor")
def test_a_server_does_not_outlive_a_run_that_went_well(tmp_path):
    stand_in = StandIn(tmp_path, "leaves a server")
    assert observe(codex(stand_in), "Hello").exit_code == 0
    assert not psutil.pid_exists(stand_in.calls[0]["pids"][1])


@pytest.mark.parametrize("name", ["codex", "antigravity"])
@pytest.mark.parametrize(
    ("mood", "message"),
    [
        ("writes two", r"cannot tell which transcript is this run's: \S+jsonl, \S+jsonl"),
        ("writes none", "wrote no transcript of this turn under"),
        ("fails", "exited with code 1: not logged in"),
    ],
)
def test_a_run_without_one_transcript_is_an_error(tmp_path, name, mood, message):
    with pytest.raises(RunError, match=message):
        observe(Agent(name, program=StandIn(tmp_path, mood).program), "Hello")


def test_a_run_that_the_model_never_answered_is_an_error(tmp_path):
    with pytest.raises(RunError, match="holds no reply"):
        observe(codex(StandIn(tmp_path, "says nothing")), "Hello")


def test_a_turn_that_adds_nothing_is_not_taken_for_the_one_before(tmp_path):
    with pytest.raises(RunError, match="turn 2: codex wrote no transcript") as raised:
        observe_session(codex(StandIn(tmp_path, "well", "writes none")), ["One", "Two"])
    assert [turn.prompt for turn in raised.value.turns] == ["One"]


@pytest.mark.parametrize(("name", "files"), [("codex", 2), ("antigravity", 1)])
def test_older_and_other_sessions_are_told_apart(tmp_path, name, files):
    agent = Agent(name, program=StandIn(tmp_path, "well", "has company").program)
    earlier = observe(agent, "Hello")

    final = observe_session(agent, ["Hello", "Again"]).final

    assert final.session_id != earlier.session_id and final.session_id in final.transcripts[0]
    assert len(final.transcripts) == files
    found = final.conversation.trace("Hello") + final.conversation.trace("Again")
    assert [each.file for each in found if each.location == "human-prompt"] == [final.transcripts[0]] * 2
    assert final.conversation.trace("Another") == []


def test_telemetry_and_approvals_are_not_passed_on(tmp_path):
    stand_in = StandIn(tmp_path)
    withheld = ["OTEL_EXPORTER_OTLP_ENDPOINT", "COPILOT_OTEL_ENABLED", "COPILOT_ALLOW_ALL", "GIT_DIR"]
    environ = {"HOME": os.environ["HOME"], "KEPT": "1"} | dict.fromkeys(withheld, "1")

    observe(codex(stand_in, environ=environ), "Hello")
    observe(codex(stand_in, environ=environ, approve_all=True), "Hello")

    careful, approving = stand_in.calls
    assert careful["environ"].keys() & {*withheld, "KEPT"} == {"KEPT"}
    assert ["dangerously" in " ".join(call["arguments"]) for call in (careful, approving)] == [False, True]


def test_hooks_run_in_the_project_before_their_turn(tmp_path):
    stand_in = StandIn(tmp_path)
    turns = [Turn("One", "touch one"), Turn("Two", lambda project: (project / "two").touch())]
    session = observe_session(codex(stand_in), turns)
    assert [call["files"] for call in stand_in.calls] == [["README.md", "one"], ["README.md", "one", "two"]]
    assert [turn.counts["commands"] for turn in session.turns] == [3, 6]
    assert session.final.metrics["agent_retry_rate"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("hook", "said"), [("echo no; exit 3", "code 3: no"), (lambda _: 1 / 0, "ZeroDivision")]
)
def test_a_failed_hook_fails_the_run_before_it_is_paid_for(tmp_path, hook, said):
    stand_in = StandIn(tmp_path)
    with pytest.raises(RunError, match=said):
        observe_session(codex(stand_in), [Turn("One", hook)])
    assert stand_in.calls == []


def test_a_run_waits_for_the_one_in_progress(tmp_path, caplog):
    agent, order, is_inside = codex(StandIn(tmp_path)), [], threading.Event()

    def hold(_project):
        is_inside.set()
        while "Waiting for another" not in caplog.text and "second" not in order:
            threading.Event().wait(0.02)
        order.append("first")

    with ThreadPoolExecutor() as pool:
        first = pool.submit(observe_session, agent, [Turn("One", hold)])
        assert is_inside.wait(30)
        observe_session(agent, [Turn("Two", lambda _: order.append("second"))])
        first.result()
    assert order == ["first", "second"]


def test_a_failed_run_is_data_and_each_has_a_new_fixture(tmp_path):
    stand_in = StandIn(tmp_path, "well", "fails")
    turn = Turn("Hello", "test ! -e used && touch used")

    result = repeat(codex(stand_in), [turn], times=3, archive=tmp_path / "runs")

    assert (len(result.runs), list(result.failures)) == (2, [2])
    assert (tmp_path / "runs/run-02/turn-1.stderr").read_text() == "not logged in\n"
    assert all(Path(run.final.transcripts[0]).is_relative_to(tmp_path / "runs") for run in result.runs)
    with pytest.raises(UsageError, match="new or empty folder"):
        repeat(codex(stand_in), [turn], times=1, archive=tmp_path / "runs")


def test_tally_gives_wilson_intervals():
    rates = tally(range(10), lambda run: "loaded" if run < 8 else "not")
    assert [(label, rate.count, rate.total) for label, rate in rates.items()] == [
        ("loaded", 8, 10),
        ("not", 2, 10),
    ]
    assert rates["loaded"].interval == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert tally([], bool) == {}


def test_what_cannot_work_is_refused_at_the_start(tmp_path):
    stand_in, skill = StandIn(tmp_path), write_skill(tmp_path / "rules", "Body")
    antigravity = Agent("antigravity", program=stand_in.program)
    for agent, turns, fixture, message in [
        (codex(stand_in), [], None, "at least one turn"),
        (codex(stand_in), [" "], None, "a prompt must be text"),
        (codex(stand_in), ["Hello"], Fixture(user_skills=[skill]), "needs isolated"),
        (antigravity, ["Hello"], Fixture(skills=[skill]), "only with approve_all"),
    ]:
        with pytest.raises(UsageError, match=message):
            observe_session(agent, turns, fixture)
    assert stand_in.calls == []
