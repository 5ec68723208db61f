import shutil

from tests.readers.formats import FIXTURES, Read

FIRST, SECOND = (FIXTURES / "mini-swe-agent" / f"{name}.traj.json" for name in ("v1", "v2"))


def test_only_a_single_block_runs_and_the_closing_command_has_no_code():
    read = Read(FIRST)
    assert read.outcomes == [("failed", 2), ("ok", 0), ("unknown", None)]
    assert (read.files("written"), {step.repo for step in read.steps}) == (["src/cart.py"], {"shop"})


def test_version_2_tells_a_time_out_from_a_command_that_never_ran():
    assert Read(SECOND).outcomes == [("failed", 2), ("interrupted", None), ("rejected", None)]


def test_the_last_run_is_discovered_and_the_next_is_another_session(tmp_path):
    traces = set()
    for run in (FIRST, SECOND):
        shutil.copy(run, tmp_path / "last_mini_run.traj.json")
        traces |= Read(environ={"MSWEA_GLOBAL_CONFIG_DIR": str(tmp_path)}).traces
    assert len(traces) == 2
