from otel_observe.model.steps import Timing
from tests.readers.formats import FIXTURES, Read

RUN = FIXTURES / "swe-agent" / "acme__shop-12.traj"


def test_commands_have_no_outcome_and_no_recorded_time():
    read = Read(RUN)
    assert read.outcomes == [("unknown", None)] * 2
    assert {(step.timing, step.repo) for step in read.steps} == {(Timing.FILE, "shop")}


def test_editor_actions_are_reads_and_edits_by_their_wording():
    read = Read(RUN)
    assert read.files("read") == ["src/cart.py", "docs/guide.md"]
    assert read.files("written") == ["src/cart.py", "src/tax.py", "src/tax.py"]
    assert (read.files("unwritten"), read.files("reverted")) == (["src/cart.py"], ["src/tax.py"])


def test_two_runs_of_one_instance_are_two_sessions(tmp_path):
    (tmp_path / RUN.name).write_text(RUN.read_text().replace("0.25", "0.31"))
    assert len(Read(RUN, tmp_path).traces) == 2
